"""Class-balanced logistic regression, solved in the span of the labelled rows.

A few hundred labels have far fewer dimensions than their features and n-grams do. Unlike scikit-learn's, this has a
column for every class and a prior on the intercept, so a class with no label keeps a small probability.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import one_hot

from bemps_core.features.base import Vectors

_THREADS = ThreadpoolController()
_BASIS = 2000
"""With more labels than this, the weights lie in the span of the first so many (Nyström's approximation)."""
_INTERCEPT_SHARE = 0.1
_TRUST_VARIANCE = 4.0
"""The prior variance of the one weight on the class names' scores. Its mean is 0, so names must earn any say."""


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

    def logits(self, rows: Vectors) -> Tensor:
        return product(rows.tensor, self.dense) + torch.from_numpy(rows.ngrams @ self.ngrams.numpy()) + self.intercept

    def scaled(self, factor: float) -> "Head":
        return Head(factor * self.dense, factor * self.ngrams, factor * self.intercept)


def balance(targets: Tensor) -> Tensor:
    """A weight for each label, of mean 1, with which every class counts alike."""
    weights = 1 / targets.bincount()[targets]
    return weights / weights.mean()


class Problem:
    """A column's weights have the prior N(t · names, C · share), where t is learnt with them.

    `shares` is [width] and `names` [width, classes].
    """

    def __init__(
        self, rows: Vectors, targets: Tensor, shares: Tensor, ngram_share: float, names: Tensor, prior_variance: float
    ) -> None:
        self.names, self.prior_variance = names, prior_variance
        self.onehot, self.weights = one_hot(targets, names.shape[1]).float(), balance(targets)
        basis = rows[:_BASIS]
        self.basis = Vectors((basis.tensor * shares).numpy(), basis.ngrams * np.float32(ngram_share))
        square = self._kernel(basis)
        square.diagonal().add_(1e-6 * square.trace())  # Repeated rows and narrow tables make it singular.
        self.root = torch.linalg.cholesky(square)
        self.design = torch.empty(len(targets), len(square))
        self.design[:_BASIS] = self.root
        for start in range(_BASIS, len(targets), _BASIS):
            more = slice(start, start + _BASIS)
            self.design[more] = torch.linalg.solve_triangular(self.root, self._kernel(rows[more]).T, upper=False).T
        self.hints = rows.tensor @ names

    def _kernel(self, rows: Vectors) -> Tensor:
        overlap = torch.from_numpy((rows.ngrams @ self.basis.ngrams.T).toarray())
        return (rows.tensor @ self.basis.tensor.T + overlap + _INTERCEPT_SHARE).double()

    def fit(self, held: Tensor | None = None) -> Head:
        """The head of all labels but those that the mask `held` marks."""
        coordinates, trust = self._solve(self.weights if held is None else self.weights * ~held)
        dual = torch.linalg.solve_triangular(self.root.T, coordinates.double(), upper=True).float()
        ngrams = torch.from_numpy(self.basis.ngrams.T @ dual.numpy())
        return Head(self.basis.tensor.T @ dual + trust * self.names, ngrams, _INTERCEPT_SHARE * dual.sum(0))

    def _solve(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        classes = self.onehot.shape[1]
        # Every label bears on the trust, so it moves in steps that give it a curvature like the other weights'.
        step = 3 / len(weights) ** 0.5

        def unpack(flat: NDArray[np.float64]) -> tuple[Tensor, Tensor]:
            values = torch.from_numpy(flat).float()
            return values[1:].view(-1, classes), step * values[0]

        def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            coordinates, trust = unpack(flat)
            log_probs = (product(self.design, coordinates) + trust * self.hints).log_softmax(1)
            errors = weights[:, None] * (log_probs.exp() - self.onehot)
            prior = coordinates.square().sum() / self.prior_variance + trust.square() / _TRUST_VARIANCE
            by_trust = step * (trust / _TRUST_VARIANCE + (errors * self.hints).sum())
            by_coordinates = coordinates / self.prior_variance + (errors.T @ self.design).T
            loss = prior / 2 - weights @ (self.onehot * log_probs).sum(1)
            return float(loss), torch.cat([by_trust[None], by_coordinates.flatten()]).double().numpy()

        start = np.zeros(1 + self.design.shape[1] * classes)
        options = {"maxiter": 200, "ftol": 1e-5, "maxcor": 5}
        # SciPy's threads would spin while torch's work, and the other way round.
        with _THREADS.limit(limits=1, user_api="blas"):
            return unpack(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x)
