"""A linear head on frozen features, with its prior taken from the labels, the class names and the pool."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bemps_core.features.base import Arrays, Featurizer, Floats, TextPrior, Vectors, pool_sample
from bemps_core.learners.base import (
    Fitted,
    Labels,
    Learner,
    Scores,
    class_ceilings,
    member_generator,
    under_ceilings,
)
from bemps_core.learners.probe.logistic import Head, Problem, balance
from bemps_core.learners.probe.refinements import layer_weights, self_train, temperature

_NGRAM_SHARE = 0.25
"""Of the prior variance. The evidence cannot choose it: rows share so few n-grams that they pass for noise."""
_FOLDS = 4
_STRATEGY_WIDTH = 384


@dataclass(frozen=True)
class FittedProbe(Fitted):
    head: Head
    columns: NDArray[np.intp]
    scales: Floats
    """Strategies pay for each feature, so they get the columns that carry most of the head's prior variance."""
    ceilings: Floats | None
    """Format 1 has none."""

    def predict_proba(self, features: Vectors) -> Floats:
        return self.score(features, embed=False).probs

    def embed(self, features: Vectors) -> Floats:
        return features.dense.take(self.columns, 1) * self.scales

    def score(self, features: Any, embed: bool) -> Scores:
        probs = self.head.logits(features).softmax(1).numpy()
        return Scores(under_ceilings(probs, self.ceilings), probs, self.embed(features) if embed else None)

    def arrays(self) -> Arrays:
        arrays: Arrays = self.head.arrays() | {"columns": self.columns, "scales": self.scales}
        return arrays | ({} if self.ceilings is None else {"ceilings": self.ceilings})


@dataclass(frozen=True, kw_only=True)
class Probe(Learner):
    prior_variance: float = 20.0
    without: tuple[str, ...] = ()
    """The ingredients that are switched off."""

    learns_features: ClassVar[bool] = True
    reads_students: ClassVar[bool] = True

    def fit(self, features: Vectors, labels: Labels, seed: int, member: int) -> FittedProbe:
        generator, has_students = member_generator(seed, labels, member), features.students is not None
        ceilings = class_ceilings(labels, has_suggestions=has_students)
        if member:
            labels, _ = labels.split(generator)
        # Shuffled, so that any first few are a random sample, and so is every fourth.
        labels = labels.take(generator.permutation(len(labels)))
        prior, targets = features.prior, torch.from_numpy(labels.targets)
        known, sample = features[labels.rows], features[pool_sample(len(features))]

        shares = self._shares(prior, known, targets, labels.classes)
        ngram_share = 0.0 if "ngrams" in self.without or not known.ngrams.nnz else _NGRAM_SHARE
        names = torch.zeros(len(shares), labels.classes)
        if prior and "names" not in self.without:
            names = torch.from_numpy(prior.names)
        problem = Problem(known, targets, (1 - ngram_share) * shares, ngram_share, names, self.prior_variance)

        # The committee's members are only compared with each other, so they are spared the cross-validation.
        count = 0 if member or not labels or "calibration" in self.without else _FOLDS
        folds = [torch.arange(len(targets)) % _FOLDS == fold for fold in range(count)]
        heads = [problem.fit(held) for held in (None, *folds)]
        if prior and "self-training" not in self.without:
            for _ in range(2 if has_students else 1):  # The second pass undoes more of a source's slips.
                heads = self_train(heads, sample, torch.from_numpy(prior.covariance), shares)
        head, some = heads[0], sample[pool_sample(len(sample), 2000)]
        if folds:
            held_out = sum(one.logits(known) * held[:, None] for one, held in zip(heads[1:], folds, strict=True))
            head = head.scaled(temperature(torch.as_tensor(held_out), targets, head.logits(some), has_students))
        variances = (shares * some.tensor.square().sum(0)).numpy()
        columns = np.sort(np.argsort(-variances, kind="stable")[:_STRATEGY_WIDTH])
        return FittedProbe(head, columns, shares.sqrt().numpy()[columns], ceilings)

    def load(self, arrays: Arrays, seed: int, member: int) -> FittedProbe:
        return FittedProbe(Head.load(arrays), arrays["columns"], arrays["scales"], arrays.get("ceilings"))

    def for_folds(self) -> Self:
        return replace(self, members=1, without=(*self.without, "calibration"))

    def for_export(self, featurizer: Featurizer, members: list[Any]) -> tuple[Learner, Featurizer, list[Any]]:
        [fitted] = members
        featurizer, head = fitted.head.with_featurizer(featurizer)
        return self, featurizer, [replace(fitted, head=head)]

    def _shares(self, prior: TextPrior | None, known: Vectors, targets: Tensor, classes: int) -> Tensor:
        """For each column, its block's share of the prior variance: [width]."""
        if not prior:
            return torch.ones(known.dense.shape[1])
        blocks = torch.from_numpy(prior.blocks)
        count = int(blocks.max()) + 1
        if "layers" in self.without:
            return (blocks == count - 1).float()
        if "weighting" in self.without or not len(targets):
            return torch.full(blocks.shape, 1 / count)
        parts = [known.tensor[:, blocks == block] for block in range(count)]
        return layer_weights(parts, targets, balance(targets), classes)[blocks]
