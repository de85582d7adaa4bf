"""Class-balanced logistic regression, solved in the span of the labelled rows.

A few hundred labels have far fewer dimensions than their features and n-grams do. Unlike scikit-learn's, this has a
column for every class and a prior on the intercept, so a class with no label keeps a small probability.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import one_hot

from bemps_core.features.base import Arrays, Featurizer, Vectors

_THREADS = ThreadpoolController()
_BASIS = 2000
"""With more labels than this, the weights lie in the span of the first so many (Nyström's approximation)."""
_INTERCEPT_SHARE = 0.1
_NAMES_SPREAD = 2.0
"""Of the one weight on the class names' scores. Its mean is 0, so names must earn any say."""
_STUDENT_TRUST, _STUDENT_SPREAD = 0.75, 1.0
"""The students' weights start from this sum, so that suggestions alone give a model."""
_CONFUSION_VARIANCE = 1.5
"""Of the weights from all of a student's classes to one of the head's."""


def product(rows: Tensor, weights: Tensor) -> Tensor:
    """rows @ weights. With few classes it is three times as fast when each class's weights lie together."""
    return rows @ weights.T.contiguous().T


@dataclass(frozen=True)
class Head:
    dense: Tensor
    """[width, classes]"""
    ngrams: Tensor
    """[vocabulary, classes]"""
    intercept: Tensor
    """[classes]"""
    students: Tensor
    """[sources × classes, classes]"""

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        arrays = {"students": arrays["dense"][:0]} | arrays
        return cls(*(torch.from_numpy(arrays[field.name]) for field in fields(cls)))

    @classmethod
    def mean(cls, heads: list["Head"]) -> Self:
        return cls(*(torch.stack(parts).mean(0) for parts in zip(*map(cls.parts, heads), strict=True)))

    def parts(self) -> list[Tensor]:
        return list(vars(self).values())

    def arrays(self) -> Arrays:
        return {name: weights.numpy() for name, weights in vars(self).items()}

    def logits(self, rows: Vectors) -> Tensor:
        logits = product(rows.tensor, self.dense) + torch.from_numpy(rows.ngrams @ self.ngrams.numpy()) + self.intercept
        return logits + rows.student_logits @ self.students if len(self.students) else logits

    def with_featurizer(self, featurizer: Featurizer) -> tuple[Featurizer, "Head"]:
        """The two as they are exported; see `Featurizer.with_weights`."""
        featurizer, dense = featurizer.with_weights(self.dense.numpy())
        return featurizer, replace(self, dense=torch.from_numpy(dense))

    def scaled(self, factor: float) -> "Head":
        return Head(*(factor * part for part in self.parts()))


def balance(targets: Tensor) -> Tensor:
    """A weight for each label, of mean 1, with which every class counts alike."""
    weights = 1 / targets.bincount()[targets]
    return weights / weights.mean()


class Problem:
    """A column's weights have the prior N(t · names, C · share), where t is learnt with them.

    A student's logits are added in the same way, with a trust of their own, and its class-to-class weights can undo
    its source's usual confusions. `shares` is [width] and `names` [width, classes].

    If it `is_stacked`, the names' scores are another model's logits, which are trusted and balanced already.
    """

    def __init__(
        self,
        rows: Vectors,
        targets: Tensor,
        shares: Tensor,
        ngram_share: float,
        names: Tensor,
        prior_variance: float,
        is_stacked: bool = False,
    ) -> None:
        self.names, self.prior_variance, classes = names, prior_variance, names.shape[1]
        self.onehot = one_hot(targets, classes).float()
        self.weights = torch.ones(len(targets)) if is_stacked else balance(targets)
        basis = rows[:_BASIS]
        students = basis.student_logits * _CONFUSION_VARIANCE / classes / prior_variance
        self.basis = Vectors(
            (basis.tensor * shares).numpy(), basis.ngrams * np.float32(ngram_share), students=students.numpy()
        )
        square = self._kernel(basis)
        square.diagonal().add_(1e-6 * square.trace())  # Repeated rows and narrow tables make it singular.
        self.root = torch.linalg.cholesky(square)
        self.design = torch.empty(len(targets), len(square))
        self.design[:_BASIS] = self.root
        for start in range(_BASIS, len(targets), _BASIS):
            more = slice(start, start + _BASIS)
            self.design[more] = torch.linalg.solve_triangular(self.root, self._kernel(rows[more]).T, upper=False).T

        sources = students.shape[1] // classes
        self.hints = torch.stack([rows.tensor @ names, *rows.student_logits.split(classes, 1)[:sources]], 2)
        """The names' scores, and then each student's: [labels, classes, 1 + sources]."""
        first = (1.0, 0.5) if is_stacked else (0.0, _NAMES_SPREAD)
        priors = [first] + [(_STUDENT_TRUST / max(1, sources), _STUDENT_SPREAD)] * sources
        self.trust_mean, self.trust_spread = torch.tensor(priors).T

    def _kernel(self, rows: Vectors) -> Tensor:
        overlap = torch.from_numpy((rows.ngrams @ self.basis.ngrams.T).toarray())
        overlap += rows.student_logits @ self.basis.student_logits.T
        return (rows.tensor @ self.basis.tensor.T + overlap + _INTERCEPT_SHARE).double()

    def fit(self, held: Tensor | None = None) -> Head:
        """The head of all labels but those that the mask `held` marks."""
        coordinates, trust = self._solve(self.weights if held is None else self.weights * ~held)
        dual = torch.linalg.solve_triangular(self.root.T, coordinates.double(), upper=True).float()
        return Head(
            self.basis.tensor.T @ dual + trust[0] * self.names,
            torch.from_numpy(self.basis.ngrams.T @ dual.numpy()),
            _INTERCEPT_SHARE * dual.sum(0),
            self.basis.student_logits.T @ dual + torch.kron(trust[1:, None], torch.eye(dual.shape[1])),
        )

    def _solve(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        classes, count = self.hints.shape[1:]
        # Every label bears on a trust, so it moves in steps that give it a curvature like the other weights'.
        step = 1.5 * self.trust_spread / max(1, len(weights)) ** 0.5

        def unpack(values: Tensor) -> tuple[Tensor, Tensor]:
            return values[count:].view(len(self.root), classes), self.trust_mean + step * values[:count]

        def loss_and_gradient(values: Tensor) -> tuple[Tensor, Tensor]:
            coordinates, trust = unpack(values)
            log_probs = (product(self.design, coordinates) + self.hints @ trust).log_softmax(1)
            errors = weights[:, None] * (log_probs.exp() - self.onehot)
            moved = (trust - self.trust_mean) / self.trust_spread
            prior = coordinates.square().sum() / self.prior_variance + moved.square().sum()
            by_trust = step * (moved / self.trust_spread + errors.flatten() @ self.hints.flatten(0, 1))
            by_coordinates = coordinates / self.prior_variance + (errors.T @ self.design).T
            loss = prior / 2 - weights @ (self.onehot * log_probs).sum(1)
            return loss, torch.cat([by_trust, by_coordinates.flatten()])

        return unpack(_least(loss_and_gradient, count + len(self.root) * classes, 200))


def fit_many(rows: Vectors, targets: Tensor, weights: Tensor, variance: float, ngram_variance: float) -> list[Head]:
    """A plain head for each of the [heads, rows] `weights`. With thousands of rows it is solved for the columns."""
    onehot, width, by_ngram = one_hot(targets).float()[:, None], rows.dense.shape[1], rows.ngrams.T.tocsr()
    spreads = torch.tensor([variance] * width + [ngram_variance] * by_ngram.shape[0] + [variance]).sqrt()[:, None]

    def as_head(columns: Tensor) -> Head:
        return Head(columns[:width], columns[width:-1], columns[-1], columns[:0])

    def loss_and_gradient(values: Tensor) -> tuple[Tensor, Tensor]:
        side_by_side = as_head(values.view(len(spreads), -1) * spreads)
        log_probs = side_by_side.logits(rows).unflatten(1, (len(weights), -1)).log_softmax(2)
        errors = (weights.T[..., None] * (log_probs.exp() - onehot)).flatten(1)
        sums = [(errors.T @ rows.tensor).T, torch.from_numpy(by_ngram @ errors.numpy()), errors.sum(0)[None]]
        loss = values @ values / 2 - (weights.T * (onehot * log_probs).sum(2)).sum()
        return loss, values + (torch.cat(sums) * spreads).flatten()

    solved = _least(loss_and_gradient, len(spreads) * len(weights) * onehot.shape[2], 30)
    return list(map(as_head, (solved.view(len(spreads), -1) * spreads).chunk(len(weights), 1)))


def _least(loss_and_gradient: Callable[[Tensor], tuple[Tensor, Tensor]], size: int, steps: int) -> Tensor:
    def for_scipy(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        loss, gradient = loss_and_gradient(torch.from_numpy(values).float())
        return float(loss), gradient.double().numpy()

    options = {"maxiter": steps, "ftol": 1e-5, "maxcor": 5}
    # SciPy's threads would spin while torch's work, and the other way round.
    with _THREADS.limit(limits=1, user_api="blas"):
        found = minimize(for_scipy, np.zeros(size), jac=True, method="L-BFGS-B", options=options)
    return torch.from_numpy(found.x).float()
