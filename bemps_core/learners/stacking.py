"""A member and the students of a machine's suggestions, under a small head that weighs them (Wolpert 1992)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from bemps_core.features.base import Arrays, Floats, Vectors, part, under
from bemps_core.learners.base import Fitted, Labels
from bemps_core.learners.probe.logistic import Head, Problem

_FOLDS, _SMOOTHING = 4, 0.02


@dataclass(frozen=True)
class Stacked(Fitted):
    own: Any
    """The member that learnt from the labels alone."""
    head: Head

    @classmethod
    def around(cls, own: Fitted, arrays: Arrays) -> Fitted:
        """Under the head that these arrays have, if they have one."""
        return cls(own, Head.load(head)) if (head := part(arrays, "stacked")) else own

    def predict_proba(self, features: Vectors) -> Floats:
        return self.head.logits(_inputs(self.own.predict_proba(features), features)).softmax(1).numpy()

    def arrays(self) -> Arrays:
        own: Arrays = self.own.arrays()
        return own | under("stacked", self.head.arrays())

    def without_rows(self) -> Self:
        return replace(self, own=self.own.without_rows())


def stack(own: Fitted, fit: Callable[[Labels], Fitted], features: Vectors, labels: Labels) -> Stacked:
    """`fit` makes a member like `own` from some of the labels, so that the head sees what it is worth on the rest."""
    known, probs = features[labels.rows], np.zeros((len(labels), labels.classes), np.float32)
    folds = labels.targets.argsort(kind="stable").argsort() % _FOLDS
    for held in (folds == fold for fold in np.unique(folds)):
        probs[held] = fit(labels.take(~held)).predict_proba(known[held])
    targets, identity = torch.from_numpy(labels.targets), torch.eye(labels.classes)
    problem = Problem(_inputs(probs, known), targets, torch.zeros(labels.classes), 0, identity, 0.1, is_stacked=True)
    return Stacked(own, problem.fit())


def _inputs(probs: Floats, rows: Vectors) -> Vectors:
    return replace(Vectors.of(np.log(probs + np.float32(_SMOOTHING))), students=rows.students)
