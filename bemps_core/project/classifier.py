"""A trained model that stands alone: all that it takes to classify new rows, in JSON and safetensors."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from bemps_core import progress
from bemps_core.data.features import read_inputs
from bemps_core.data.sources import Split
from bemps_core.devices import find_device
from bemps_core.encoding.frozen import Encoder
from bemps_core.encoding.models import Model, check_model, revision_of
from bemps_core.encoding.sentences import Sentences, with_weights
from bemps_core.encoding.table import scale_table
from bemps_core.encoding.views import padded
from bemps_core.errors import UserError
from bemps_core.learners.base import Arrays, Labels, Learner
from bemps_core.learners.finetune import Finetune
from bemps_core.learners.forest import FittedForest, Forest, ForestOfFormat1, stored_probabilities
from bemps_core.learners.pretrained_words import with_pretrained_words
from bemps_core.learners.table import LEARNERS
from bemps_core.phrases import one_line
from bemps_core.progress import log
from bemps_core.project.exported import CLASSIFIER, FORMAT, MANIFEST, model_risks, read_manifest
from bemps_core.receipts import is_ours
from bemps_core.trust import require_trust

_PIECE = 10_000
_OF_THIS_MACHINE = ("folder", "device", "classifier_source")


@dataclass(frozen=True)
class Classifier:
    classes: list[str]
    text: list[str]
    features: dict[str, Any]
    """The columns that it reads: texts to join, or a table's features with their types."""
    encoder: Encoder | None
    scaling: dict[str, Any]
    """How a table's columns become numbers."""
    fitted: Arrays
    """How an encoder's layers become features."""
    learner: Learner
    weights: list[Arrays]
    """Each model's. Until it is saved, a scikit-learn estimator has its labelled `rows` and `targets` instead."""
    seed: int

    def predict(self, split: Split) -> pd.DataFrame:
        """`prediction`, `confidence` and `p_<class>` for each row; all missing for a row with nothing to read."""
        return pd.concat(self.predict_in_pieces(split))

    def predict_in_pieces(self, split: Split) -> Iterator[pd.DataFrame]:
        notes: list[str] = []
        inputs = read_inputs(split, self.text, self.features, notes)
        for note in notes:
            log.info("%s", note)
        with progress.bar("Classifying", len(inputs)) as advance:
            for start in range(0, max(1, len(inputs)), _PIECE):
                rows = inputs[start : start + _PIECE]
                probs, is_readable = np.full((len(rows), len(self.classes)), np.nan), rows.notna().any(axis="columns")
                if is_readable.any():
                    probs[is_readable] = self.probabilities(rows[is_readable])
                yield prediction_columns(probs, self.classes).set_axis(rows.index)
                advance(len(rows))

    def probabilities(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        if self.encoder is None:
            inputs: Arrays = {"test": scale_table(self.scaling, rows)}
        elif self.learner.reads == "tokens":
            inputs = padded(self.encoder.tokenise(rows["text"].tolist()), "test")
        else:
            inputs = self.fitted | Sentences(self.encoder, rows["text"].tolist()).features(self.fitted).arrays("test")
        if isinstance(self.learner, Forest):
            [weights], vectors = self.weights, inputs["test"]
            return self._forest(vectors) if "rows" in weights else stored_probabilities(weights, vectors)
        models = zip(self.learner.classifier_models, self.weights, strict=True)
        scored = [self.learner.score(weights, inputs, "test", self.seed, model)["probs"] for model, weights in models]
        return np.asarray(np.mean(scored, 0))

    @cached_property
    def _forest(self) -> FittedForest:
        assert isinstance(self.learner, Forest)
        [known] = self.weights
        labels = Labels(np.arange(len(known["rows"])), known["targets"], len(self.classes))
        return self.learner.fit(known["rows"], labels, self.seed, 0)

    def _without_data(self) -> "Classifier":
        """With only what it takes to predict. docs/model.md lists what is left, and must be kept true."""
        if isinstance(self.learner, Forest):
            weights = [self._forest.arrays()] if "rows" in self.weights[0] else self.weights
            unused = {name: self.fitted[name][:0] for name in ("vocabulary", "idf") if name in self.fitted}
            return replace(self, learner=Forest(), weights=weights, fitted=self.fitted | unused)
        if self.encoder and isinstance(self.learner, Finetune):
            return replace(self, weights=with_pretrained_words(self.encoder.model.folder, self.weights))
        if self.encoder:
            [head] = self.weights
            fitted, dense = with_weights(self.fitted, head["dense"])
            return replace(self, fitted=fitted, weights=[head | {"dense": dense}])
        return self

    def save(self, folder: Path) -> None:
        self._without_data()._write(folder)

    def _write(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, arrays in [("fitted", self.fitted), *enumerate(self.weights)]:
            contiguous = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
            (folder / f"{name}.safetensors").write_bytes(save(contiguous))  # save_file lets only its owner read.
        learner = {key: value for key, value in asdict(self.learner).items() if key not in _OF_THIS_MACHINE}
        [kind] = [name for name, built in LEARNERS.items() if isinstance(self.learner, built)]
        facts = {name: getattr(self, name) for name in ("classes", "text", "features", "scaling", "seed")}
        facts |= {"format": FORMAT, "learner": [kind, learner], "encoder": None}
        if self.encoder:
            for file in self.encoder.model.files:
                copy = folder / "encoder" / file.relative_to(self.encoder.model.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
            facts["encoder"] = [
                asdict(replace(self.encoder.model, folder="encoder")),
                self.encoder.max_length,
                self.encoder.quantised,
            ]
        (folder / MANIFEST).write_text(json.dumps(facts, indent=1), "utf-8")

    @classmethod
    def load(cls, folder: Path, remember: bool = True) -> "Classifier":
        """`remember` keeps encoded rows in `BEMPS_HOME`, which a server has no use for."""
        facts = read_manifest(folder)
        (kind, options), device, pretrained = facts.pop("learner"), find_device(), str(folder / "encoder")
        if encoder := facts.pop("encoder"):
            check_model(Path(pretrained), pretrained)
            encoder = Encoder.choosing(
                Model(**encoder[0] | {"folder": pretrained}), encoder[1], device, encoder[2], remember
            )
        build = ForestOfFormat1 if (facts.pop("format"), kind) == (1, "forest") else LEARNERS[kind]
        learner = build(**options | ({"folder": pretrained, "device": device} if build is Finetune else {}))
        weights = [load_file(folder / f"{model}.safetensors") for model in range(len(learner.classifier_models))]
        fitted = load_file(folder / "fitted.safetensors")
        return cls(**facts, encoder=encoder, fitted=fitted, learner=learner, weights=weights)


def open_model(folder: Path) -> Classifier:
    """An exported model, which may be someone else's. The copy of the code that it carries is never run."""
    try:
        if not (is_own := is_ours(folder)):
            require_trust(folder, model_risks(folder))
        model = Classifier.load(folder / CLASSIFIER)
    except UserError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, SafetensorError) as error:
        raise UserError(f"The model in {folder} is damaged ({one_line(error)}). Export it again.") from error
    if is_own or not (encoder := model.encoder):
        return model
    # Or other weights under a well-known revision would fill the cache of encoded rows with their own.
    pretrained = replace(encoder.model, revision=revision_of(Path(encoder.model.folder)))
    return replace(model, encoder=replace(encoder, model=pretrained))


def prediction_columns(probs: NDArray[Any], classes: list[str]) -> pd.DataFrame:
    """A row of NaN gets no prediction."""
    confidence = probs.max(1).astype(np.float64).round(6)
    prediction = pd.Series(np.array(classes, object)[probs.argmax(1)], dtype="str").mask(np.isnan(confidence))
    columns = pd.DataFrame(probs.astype(np.float64).round(6), columns=[f"p_{name}" for name in classes])
    return pd.concat([pd.DataFrame({"prediction": prediction, "confidence": confidence}), columns], axis="columns")
