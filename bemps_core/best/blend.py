"""The mean of the logits of a head on each of several encoders, and of a network that is fine-tuned under them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from bemps_core.best.tuning import Lesson, Readout, fine_tune
from bemps_core.encoders.networks import Device
from bemps_core.encoders.transformer import Encoder, Tuned
from bemps_core.features.base import Arrays, Featurizer, Floats, Texts, Tokens, Vectors, part, pool_sample, under
from bemps_core.features.text import TextFeaturizer
from bemps_core.learners.base import Fitted, Labels, Learner, class_ceilings, under_ceilings
from bemps_core.learners.probe import Probe
from bemps_core.learners.probe.logistic import Head
from bemps_core.learners.students import WithStudents, with_students
from bemps_core.progress import log

_MOST_ROWS, _MOST_CHARACTERS = 5000, 2_000_000
"""How much of the pool is read, besides the labelled rows."""
_CHECKED_ROWS, _LEAST_AGREEMENT = 300, 0.5
_NETWORKS_SHARE = 0.5


@dataclass(frozen=True)
class FittedBlend(Fitted):
    heads: list[tuple[Featurizer, Head]]
    network: tuple[Encoder, Readout] | None
    ceilings: Floats

    def predict_proba(self, features: Texts) -> Floats:
        if not len(features):
            return np.zeros((0, len(self.ceilings)), np.float32)
        logits = torch.stack([head.logits(_vectors(featurizer, features.texts)) for featurizer, head in self.heads])
        blended = logits.mean(0)
        if self.network:
            encoder, readout = self.network
            blended = blended.lerp(readout(_embeddings(encoder, features.texts)), _NETWORKS_SHARE)
        return under_ceilings(blended.softmax(1).numpy(), self.ceilings)

    def arrays(self) -> Arrays:
        arrays: Arrays = {"ceilings": self.ceilings}
        for number, (featurizer, head) in enumerate(self.heads):
            arrays |= under(f"featurizer{number}", featurizer.arrays()) | under(f"head{number}", head.arrays())
        if self.network and (tuned := self.network[0].tuned):
            readout = {name: values.numpy() for name, values in self.network[1]._asdict().items()}
            arrays |= under("tuned", tuned.weights) | under("readout", readout)
        return arrays


@dataclass(frozen=True, kw_only=True)
class Blend(Learner):
    encoders: Sequence[Encoder] = field(default=(), compare=False)
    """Where this machine has them. The last is the one that is fine-tuned."""
    encoder_keys: Sequence[str] = ()
    """What they are."""
    device: Device = field(default_factory=Device)
    tuning_tokens: int = 200_000
    prior_variance: float = 20.0
    without: Sequence[str] = ()

    reads: ClassVar[Literal["texts"]] = "texts"
    reads_students: ClassVar[bool] = True

    @property
    def own_encoders(self) -> Sequence[Encoder]:
        return self.encoders

    def fit(self, features: Texts, labels: Labels, seed: int, member: int) -> FittedBlend:
        """It reads the labelled rows and a sample of the pool, which is the same for any labels."""
        rows = np.concatenate([sample := _sample(features), np.setdiff1d(labels.rows, sample)])
        known = replace(labels, rows=pd.Index(rows).get_indexer(labels.rows))
        probe, texts = Probe(prior_variance=self.prior_variance, without=tuple(self.without)), features[rows].texts
        heads, logits = [], []
        for encoder in self.encoders:
            featurizer, vectors = _featurized(encoder, features)
            vectors = (
                vectors.extended(_vectors(featurizer, texts[len(sample) :])) if len(rows) > len(sample) else vectors
            )
            head = probe.fit(vectors, known, seed, member).head
            heads.append((featurizer, head))
            logits.append(head.logits(vectors))
        ceilings = class_ceilings(labels, has_suggestions=features.suggestions is not None)
        return FittedBlend(heads, self._network(texts, torch.stack(logits).mean(0), known, seed), ceilings)

    def _network(
        self, texts: Sequence[str], teacher: Tensor, labels: Labels, seed: int
    ) -> tuple[Encoder, Readout] | None:
        if not self.tuning_tokens:
            return None
        base = _mean_pooled(self.encoders[-1])
        lesson = Lesson(Tokens.of(base.tokenise(texts)), teacher, labels)
        if not (steps := lesson.steps(self.tuning_tokens)):
            log.info("The texts are too long for fine-tuning to help within tuning_tokens, so it is left out.")
            return None
        start = Readout.of_class_means(_embeddings(base, texts), teacher)
        if tuned := fine_tune(base, self.device, start, lesson, steps, seed):
            encoder, checked = replace(base, tuned=Tuned(tuned[0])), pool_sample(len(texts), _CHECKED_ROWS)
            embeddings = _embeddings(encoder, texts[checked])
            # The heads are calibrated, and the network has learnt to be surer than they are.
            readout = tuned[1].as_sure_as(embeddings, teacher[checked])
            if (readout(embeddings).argmax(1) == teacher[checked].argmax(1)).float().mean() >= _LEAST_AGREEMENT:
                return encoder, readout
        log.warning("Fine-tuning went wrong, so the model is made of its heads alone.")
        return None

    def load(self, arrays: Arrays, seed: int, member: int) -> FittedBlend:
        heads = []
        for number, encoder in enumerate(self.encoders):
            stored = part(arrays, f"featurizer{number}")
            featurizer = WithStudents.around(TextFeaturizer.load(encoder, stored), stored)
            heads.append((featurizer, Head.load(part(arrays, f"head{number}"))))
        network = None
        if tuned := part(arrays, "tuned"):
            readout = Readout(**{name: torch.from_numpy(one) for name, one in part(arrays, "readout").items()})
            network = replace(_mean_pooled(self.encoders[-1]), tuned=Tuned(tuned)), readout
        return FittedBlend(heads, network, arrays["ceilings"])

    def for_folds(self) -> Self:
        """A network for each fold would take hours."""
        return replace(self, tuning_tokens=0)

    def for_export(self, featurizer: Featurizer, members: list[Any]) -> tuple[Learner, Featurizer, list[Any]]:
        [fitted] = members
        return self, featurizer, [replace(fitted, heads=[head.with_featurizer(own) for own, head in fitted.heads])]


def _sample(pool: Texts) -> NDArray[np.int64]:
    """Evenly spaced rows, fewer if the texts are long. A source that speaks of only some rows adds those."""
    typical = np.mean([len(text) for text in pool[pool_sample(len(pool), _CHECKED_ROWS)].texts])
    most = max(_CHECKED_ROWS, min(_MOST_ROWS, int(_MOST_CHARACTERS / typical)))

    def spaced(rows: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.int64)]

    sources = () if pool.suggestions is None else pool.suggestions
    suggested = [np.flatnonzero(named.any(1)) for named in sources]
    few = [spaced(rows, most // 2) for rows in suggested if 0 < 2 * len(rows) < len(pool)]
    return np.unique(np.concatenate([spaced(np.arange(len(pool)), most), *few]))


@lru_cache(maxsize=4)
def _featurized(encoder: Encoder, pool: Texts) -> tuple[Featurizer, Vectors]:
    """Every round and every fold starts from this."""
    rows = pd.DataFrame({"text": list(pool[sample := _sample(pool)].texts)})
    found = TextFeaturizer.fit(encoder, rows, rows[:0], pool.classes)
    if pool.suggestions is not None:
        found = with_students(found, pool.suggestions[:, sample])
    assert isinstance(found.pool, Vectors)
    return found.featurizer, found.pool


def _vectors(featurizer: Featurizer, texts: Sequence[str]) -> Vectors:
    vectors = featurizer.transform(pd.DataFrame({"text": list(texts)}))
    assert isinstance(vectors, Vectors)
    return vectors


def _mean_pooled(encoder: Encoder) -> Encoder:
    """Fine-tuning reads the mean of the tokens, whatever the model's authors specify."""
    is_plain = encoder.model.specification.is_plain_mean
    return encoder if is_plain else replace(encoder, model=replace(encoder.model, as_specified=False))


def _embeddings(encoder: Encoder, texts: Sequence[str]) -> Tensor:
    return torch.tensor(encoder.layers(texts)[-1]).float()
