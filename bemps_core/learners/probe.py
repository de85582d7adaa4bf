"""A linear head on frozen features, with its prior taken from the labels, the class names and the pool."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from bemps_core.learners.base import Arrays, Labels, Learner, Split, model_generator
from bemps_core.learners.calibration import temperature
from bemps_core.learners.ceilings import class_ceilings, under_ceilings
from bemps_core.learners.evidence import block_shares
from bemps_core.learners.head import Head, Rows, pool_sample
from bemps_core.learners.logistic import Problem, balance
from bemps_core.learners.self_training import self_train

_NGRAM_SHARE = 0.25
"""Of the prior variance. The evidence cannot choose it: rows share so few n-grams that they pass for noise."""
_FOLDS = 4
_STRATEGY_WIDTH = 384


@dataclass(frozen=True, kw_only=True)
class Probe(Learner):
    prior_variance: float = 20.0
    without: tuple[str, ...] = ()
    """The ingredients that are switched off."""

    learns_features: ClassVar[bool] = True

    def train(self, inputs: Arrays, labels: Labels, extra: Labels, seed: int, model: int) -> Arrays:
        generator, ceilings = model_generator(seed, labels, model), class_ceilings(labels)
        if model:
            labels, _ = labels.split(generator)
        # Shuffled, so that any first few are a random sample, and so is every fourth.
        labels = labels.take(generator.permutation(len(labels)))
        pool, targets = Rows.of(inputs, "pool"), torch.from_numpy(labels.targets)
        known, sample = pool[labels.rows], pool[pool_sample(len(pool.dense))]

        shares = self._shares(inputs, known, targets, labels.classes)
        ngram_share = 0.0 if "ngrams" in self.without or not known.ngrams.nnz else _NGRAM_SHARE
        names = torch.zeros(len(shares), labels.classes)
        if "names" in inputs and "names" not in self.without:
            names = torch.from_numpy(inputs["names"])
        problem = Problem(known, targets, (1 - ngram_share) * shares, ngram_share, names, self.prior_variance)

        # Members are only compared with each other, so they are spared the cross-validation.
        count = 0 if model or "calibration" in self.without else _FOLDS
        folds = [torch.arange(len(targets)) % _FOLDS == fold for fold in range(count)]
        heads = [problem.fit(held) for held in (None, *folds)]
        if "scatter" in inputs and "self-training" not in self.without:
            heads = self_train(heads, sample, torch.from_numpy(inputs["scatter"]), shares)
        head, some = heads[0], sample[pool_sample(len(sample.dense), 2000)]
        if folds:
            held_out = sum(one.logits(known) * held[:, None] for one, held in zip(heads[1:], folds, strict=True))
            head = head.scaled(temperature(torch.as_tensor(held_out), targets, head.logits(some)))
        return head.arrays() | _strategy_columns(some.dense, shares) | {"ceilings": ceilings}

    def score(self, weights: Arrays, inputs: Arrays, split: Split, seed: int, model: int) -> Arrays:
        probs = Head.of(weights).logits(Rows.of(inputs, split)).softmax(1).numpy()
        scored = under_ceilings(probs, weights.get("ceilings"))
        if split == "pool":
            scored["features"] = inputs[split].take(weights["columns"], 1) * weights["scales"]
        return scored

    def _shares(self, inputs: Arrays, known: Rows, targets: Tensor, classes: int) -> Tensor:
        """For each column, its block's share of the prior variance: [width]."""
        if "blocks" not in inputs:
            return torch.ones(known.dense.shape[1])
        blocks = torch.from_numpy(inputs["blocks"])
        count = int(blocks.max()) + 1
        if "layers" in self.without:
            return (blocks == count - 1).float()
        if "weighting" in self.without:
            return torch.full(blocks.shape, 1 / count)
        parts = [known.dense[:, blocks == block] for block in range(count)]
        return block_shares(parts, targets, balance(targets), classes)[blocks]


def _strategy_columns(dense: Tensor, shares: Tensor) -> Arrays:
    """Strategies pay for each feature, so they get the columns that carry most of the head's prior variance."""
    variances = (shares * dense.square().sum(0)).numpy()
    columns = np.sort(np.argsort(-variances, kind="stable")[:_STRATEGY_WIDTH])
    return {"columns": columns, "scales": shares.sqrt().numpy()[columns]}
