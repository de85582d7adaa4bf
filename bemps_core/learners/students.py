"""Learning from a machine's suggestions. Each source gets a student: a model that is trained to answer as it does.

What the students say of a row is among its features, so new rows need no suggestion. A learner then takes from each
student what the people's labels show it to be worth.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

from bemps_core.features.base import Arrays, Featurized, Featurizer, Floats, Texts, Vectors, part, under
from bemps_core.learners.estimators import estimator_arrays, probabilities_from, round_thresholds, trees_of
from bemps_core.learners.probe.logistic import Head, balance, fit_many

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS, _FOLDS = 10_000, 4
_PRIOR_VARIANCE, _NGRAM_SHARE = 2.0, 0.4
_TREES, _SMOOTHING = 100, 0.02


@dataclass(frozen=True)
class Student:
    model: Arrays
    """A head for texts, and trees for a table. It scores only the classes that its source has named."""
    to_classes: Floats
    """From those scores to a logit for every class: [scores, classes]."""

    @property
    def is_linear(self) -> bool:
        return "dense" in self.model

    def logits(self, rows: Vectors) -> Floats:
        if self.is_linear:
            return np.asarray(Head.load(self.model).logits(rows).numpy() @ self.to_classes)
        return np.asarray(_log(probabilities_from(self.model, rows.dense)) @ self.to_classes)


@dataclass(frozen=True)
class WithStudents(Featurizer):
    base: Featurizer
    students: list[Student]
    encoder: Any = None

    @classmethod
    def around(cls, base: Featurizer, arrays: Arrays) -> Featurizer:
        """With the students that these arrays have, if they have any."""
        parts = takewhile(bool, (part(arrays, f"student{number}") for number in count()))
        students = [Student(model, model.pop("to_classes")) for model in parts]
        return cls(base, students, base.encoder) if students else base

    def arrays(self) -> Arrays:
        arrays = self.base.arrays()
        for number, student in enumerate(self.students):
            arrays |= under(f"student{number}", student.model | {"to_classes": student.to_classes})
        return arrays

    def transform(self, rows: "pd.DataFrame") -> Vectors:
        vectors = self.base.transform(rows)
        assert isinstance(vectors, Vectors)
        return _with_logits(vectors, [student.logits(vectors) for student in self.students])

    def with_weights(self, weights: Floats) -> tuple[Self, Floats]:
        """The students' weights are multiplied in along with the head's."""
        if not self.students[0].is_linear:
            return self, weights
        parts = [weights, *(student.model["dense"] for student in self.students)]
        base, joined = self.base.with_weights(np.hstack(parts))
        own, *theirs = np.hsplit(joined, np.cumsum([one.shape[1] for one in parts[:-1]]))
        students = [
            replace(one, model=one.model | {"dense": dense}) for one, dense in zip(self.students, theirs, strict=True)
        ]
        return replace(self, base=base, students=students), own


def with_students(found: Featurized, suggestions: NDArray[np.bool_]) -> Featurized:
    """`suggestions` marks the classes that each source names for each row of the pool: [sources, rows, classes].
    Where it marks them all, the source saw the row and was silent.

    A row of the pool gets the logits of a student that did not see it. Otherwise a source would seem worth more, and
    the model more accurate, than they are on new rows.
    """
    pool, test = found.pool, found.test
    if isinstance(pool, Texts):  # Its learner has a student for each of its encoders.
        return found._replace(pool=replace(pool, marks=suggestions.tobytes()))
    assert isinstance(pool, Vectors)
    assert isinstance(test, Vectors)
    if not (sources := [named for named in suggestions if (named.any(1) & ~named.all(1)).any()]):
        return found
    students, logits = zip(*(_teach(pool, named) for named in sources), strict=True)
    return found._replace(
        featurizer=WithStudents(found.featurizer, list(students), found.featurizer.encoder),
        pool=_with_logits(pool, logits),
        test=_with_logits(test, [student.logits(test) for student in students]),
    )


def _with_logits(rows: Vectors, logits: Sequence[Floats]) -> Vectors:
    return replace(rows, students=np.hstack(logits, dtype=np.float32))


def _teach(pool: Vectors, named: NDArray[np.bool_]) -> tuple[Student, Floats]:
    """One source's student, and its logits for the pool."""
    generator, classes = np.random.default_rng(0), named.shape[1]
    answers = (named * generator.uniform(1, 2, named.shape)).argmax(1)
    answers[is_silent := named.all(1)] = classes
    # A rule that finds one class says something by its silence too.
    is_taught = named.any(1) & (~is_silent | (named[~is_silent].any(0).sum() == 1))
    rows = generator.permutation(np.flatnonzero(is_taught))[:_MOST_ROWS]
    outcomes, targets = np.unique(answers[rows], return_inverse=True)

    model, held_out = (_fit_head if pool.prior else _fit_trees)(pool, rows, torch.from_numpy(targets))
    scale = _learnability(torch.from_numpy(held_out), torch.from_numpy(targets))
    to_classes = (np.eye(len(outcomes)) - 1 / len(outcomes)) @ np.eye(classes + 1, classes)[outcomes]
    student = Student(model, (scale * to_classes).astype(np.float32))
    logits = student.logits(pool)
    logits[rows] = held_out @ student.to_classes
    return student, logits


def _fit_head(pool: Vectors, rows: NDArray[np.int64], targets: Tensor) -> tuple[Arrays, Floats]:
    """The mean of a cross-validation's heads, and the held-out scores."""
    assert pool.prior
    folds, taught = torch.arange(len(rows)) % _FOLDS == torch.arange(_FOLDS)[:, None], pool[rows]
    shares = (1 - _NGRAM_SHARE) / int(pool.prior.blocks.max() + 1), _NGRAM_SHARE
    heads = fit_many(taught, targets, balance(targets) * ~folds, *(_PRIOR_VARIANCE * share for share in shares))
    held_out = torch.stack([head.logits(taught) * held[:, None] for head, held in zip(heads, folds, strict=True)])
    return Head.mean(heads).arrays(), held_out.sum(0).numpy()


def _fit_trees(pool: Vectors, rows: NDArray[np.int64], targets: Tensor) -> tuple[Arrays, Floats]:
    """A forest, and its out-of-bag scores. The rules and old systems of a table are seldom linear."""
    from sklearn.ensemble import RandomForestClassifier

    taught = pool.dense[rows]
    forest = RandomForestClassifier(_TREES, min_samples_leaf=3, max_samples=-(-len(rows) // 2), random_state=0)
    trees = forest.fit(taught, targets.numpy()).estimators_
    votes = np.zeros((len(rows), forest.n_classes_))
    for tree, seen in zip(trees, forest.estimators_samples_, strict=True):
        votes += tree.predict_proba(taught) * ~np.isin(np.arange(len(rows)), seen)[:, None]
    round_thresholds(trees_of(forest), taught)
    model = estimator_arrays(forest, taught)
    assert model
    return model, _log(votes / votes.sum(1, keepdims=True).clip(1e-9))


def _learnability(held_out: Tensor, targets: Tensor) -> float:
    """The factor by which the scores predict the source best. It is about 0 for one that answers at random."""
    weights = balance(targets)

    def loss(scale: float) -> float:
        return float(weights @ cross_entropy(scale * held_out, targets, reduction="none"))

    return float(minimize_scalar(loss, bounds=(0, 3), options={"xatol": 1e-3}).x)


def _log(probs: NDArray[Any]) -> Floats:
    return np.asarray(np.log(probs + _SMOOTHING), np.float32)
