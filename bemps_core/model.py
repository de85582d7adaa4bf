"""What predicts, and what is exported: a featurizer, its fitted members and the classes."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from bemps_core import progress
from bemps_core.data.inputs import read_inputs
from bemps_core.data.sources import Split
from bemps_core.drift.reference import Reference, Summary
from bemps_core.encoders.hub import Pretrained, check_model, revision_of
from bemps_core.encoders.networks import find_device
from bemps_core.encoders.transformer import Encoder
from bemps_core.errors import UserError, one_line
from bemps_core.evaluation.automation import Promise, level_of
from bemps_core.features.base import Featurizer, Floats
from bemps_core.features.table import TableFeaturizer
from bemps_core.learners.base import OF_THIS_MACHINE, Fitted, Learner, find_learner
from bemps_core.progress import log
from bemps_core.round.views import View
from bemps_core.storage.exported import CLASSIFIER, FORMAT, MANIFEST, model_risks, read_manifest
from bemps_core.storage.receipts import is_ours
from bemps_core.trust import require_trust

_CHUNK = 10_000
_SUMMARY = "summary.safetensors"


@dataclass(frozen=True, repr=False)
class Model:
    classes: list[str]
    text: list[str]
    features: dict[str, Any]
    """The columns that it reads: texts to join, or a table's features with their types."""
    featurizer: Featurizer
    learner: Learner
    members: list[Fitted]
    """The learner's `predictors`."""
    seed: int
    reference: Reference | None = None
    """What tells it that rows are unlike the pool. A model of format 1 has none, and nor has that of a tiny pool."""
    promises: Sequence[Promise] = ()
    """Its threshold for each accuracy. A model of format 1 has none."""

    def promise(self, min_accuracy: float) -> Promise:
        level = level_of(min_accuracy)
        if not self.promises:
            raise UserError("This model was exported without thresholds for --min-accuracy. Export it again.")
        return next(promise for promise in self.promises if promise.min_accuracy >= level)

    def probabilities(self, inputs: pd.DataFrame) -> Floats:
        """For rows as `read_inputs` gives them: [rows, classes], with NaN for a row that has nothing to read."""
        probs, is_readable = np.full((len(inputs), len(self.classes)), np.nan, "f"), inputs.notna().any(axis="columns")
        if is_readable.any():
            features = self.featurizer.transform(inputs[is_readable])
            probs[is_readable] = np.mean([member.predict_proba(features) for member in self.members], 0)
        return probs

    def probabilities_in_chunks(self, split: Split) -> Iterator[pd.DataFrame]:
        """For rows as their source has them, under their index. It then warns if they are unlike the pool."""
        inputs = read_inputs(split, self.text, self.features, notes := list[str]())
        for note in notes:
            log.info("%s", note)
        with progress.bar("Classifying", len(inputs)) as advance:
            for start in range(0, max(1, len(inputs)), _CHUNK):
                rows = inputs[start : start + _CHUNK]
                yield pd.DataFrame(self.probabilities(rows), rows.index)
                advance(len(rows))
        if self.reference and (unlike := self.reference.unlike(inputs)):  # Their encodings are in the cache by now.
            log.warning("%s", unlike.warning(are_added=False))

    def predictions(self, split: Split, min_accuracy: float | None = None) -> Iterator[pd.DataFrame]:
        """`prediction`, `confidence` and `p_<class>` for each row, chunk by chunk; and for an accuracy, `decision`."""
        promise, decided = None if min_accuracy is None else self.promise(min_accuracy), Counter[str]()
        for probs in self.probabilities_in_chunks(split):
            columns = prediction_columns(probs.to_numpy(), self.classes).set_axis(probs.index)
            if promise:
                columns.insert(2, "decision", promise.decisions(columns["confidence"]))
                decided.update(columns["decision"][columns["prediction"].notna()])
            yield columns
        if promise:
            log.info("%s", promise.in_words(decided["auto"], decided.total()))

    def write(self, folder: Path) -> None:
        """As JSON and safetensors, with nothing of the user's rows."""
        learner, featurizer, members = self.learner.for_export(self.featurizer, self.members)
        folder.mkdir(parents=True)
        for name, part in [("fitted", featurizer), *enumerate(members)]:
            contiguous = {key: np.ascontiguousarray(array) for key, array in part.arrays().items()}
            (folder / f"{name}.safetensors").write_bytes(save(contiguous))  # save_file lets only its owner read.
        if self.reference:
            (folder / _SUMMARY).write_bytes(save(self.reference.summary().arrays()))
        options = {key: value for key, value in asdict(learner).items() if key not in OF_THIS_MACHINE}
        facts = {name: getattr(self, name) for name in ("classes", "text", "features", "seed", "promises")}
        facts |= {"format": FORMAT, "learner": [learner.name, options], "encoder": None}
        if encoder := featurizer.encoder:
            # A learner's own encoders begin with the featurizer's.
            copies = [_copy(one, folder, n) for n, one in enumerate(learner.own_encoders or [encoder])]
            facts["encoder"], *facts["other_encoders"] = copies
        (folder / MANIFEST).write_text(json.dumps(facts, indent=1), "utf-8")

    @classmethod
    def read(cls, folder: Path, remember: bool = True, is_trusted: bool = True) -> Self:
        """`remember` keeps encoded rows in `BEMPS_HOME`, which a server has no use for."""
        facts, device, weights = read_manifest(folder), find_device(), folder / _encoder_folder(0)
        encoders = []
        for number, (model, length, quantised) in enumerate(
            filter(None, [facts["encoder"], *facts.get("other_encoders", ())])
        ):
            check_model(place := folder / _encoder_folder(number), str(place))
            pretrained = Pretrained(**model | {"folder": str(place)})
            if not is_trusted:  # Or other weights under a well-known revision would fill the cache with their own.
                pretrained = replace(pretrained, revision=revision_of(place))
            encoders.append(Encoder.choosing(pretrained, length, device, quantised, remember))
        encoder = encoders[0] if encoders else None
        name, options = facts["learner"]
        learner = find_learner(name, options).as_in_format(facts["format"])
        here = {"folder": str(weights), "device": device} | ({} if learner.plugin else {"encoders": encoders})
        learner = learner.with_values(here)
        if scaling := facts.get("scaling"):  # Where format 1 has it.
            featurizer: Featurizer = TableFeaturizer(scaling)
        else:
            featurizer = View(learner.reads, encoder).load(load_file(folder / "fitted.safetensors"))
        size = {"classes": np.array([len(facts["classes"])])}  # Format 1's forests lack it.
        members = [
            learner.load(size | load_file(folder / f"{number}.safetensors"), facts["seed"], member)
            for number, member in enumerate(learner.predictors)
        ]
        # Without the cache, comparing rows with the pool would encode them a second time.
        summary = Summary.load(encoder, load_file(path)) if remember and (path := folder / _SUMMARY).exists() else None
        promises = [Promise(*promise) for promise in facts.get("promises", ())]
        reads = facts["classes"], facts["text"], facts["features"]
        return cls(*reads, featurizer, learner, members, facts["seed"], summary, promises)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """An exported model, which may be someone else's. The copy of the code that it carries is never run."""
        try:
            if not (is_own := is_ours(folder)):
                require_trust(folder, model_risks(folder))
            return cls.read(folder / CLASSIFIER, is_trusted=is_own)
        except UserError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, SafetensorError) as error:
            raise UserError(f"The model in {folder} is damaged ({one_line(error)}). Export it again.") from error


def _encoder_folder(number: int) -> str:
    return f"encoder-{number + 1}" if number else "encoder"


def _copy(encoder: Encoder, folder: Path, number: int) -> list[Any]:
    """Gives what the manifest says of it."""
    for file in encoder.model.files:
        copy = folder / _encoder_folder(number) / file.relative_to(encoder.model.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return [asdict(replace(encoder.model, folder=_encoder_folder(number))), encoder.max_length, encoder.quantised]


def prediction_columns(probs: NDArray[Any], classes: list[str]) -> pd.DataFrame:
    """A row of NaN gets no prediction."""
    confidence = probs.max(1).astype(np.float64).round(6)
    prediction = pd.Series(np.array(classes, object)[probs.argmax(1)], dtype="str").mask(np.isnan(confidence))
    columns = pd.DataFrame(probs.astype(np.float64).round(6), columns=[f"p_{name}" for name in classes])
    return pd.concat([pd.DataFrame({"prediction": prediction, "confidence": confidence}), columns], axis="columns")
