"""A linear head on frozen features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from bemps_core.learners.base import Arrays, Labels, Learner, Split, model_generator


@dataclass(frozen=True, kw_only=True)
class Probe(Learner):
    prior_variance: float = 10.0

    def train(self, inputs: Arrays, labels: Labels, extra: Labels, seed: int, model: int) -> Arrays:
        if model:
            labels, _ = labels.split(model_generator(seed, labels, model))
        return {"head": fit_head(inputs["pool"][labels.rows], labels, self.prior_variance)}

    def score(self, weights: Arrays, inputs: Arrays, split: Split, seed: int, model: int) -> Arrays:
        head = weights["head"]
        return {"probs": softmax(inputs[split] @ head[:-1] + head[-1], axis=1)}


def fit_head(features: NDArray[np.float32], labels: Labels, prior_variance: float) -> NDArray[np.float32]:
    """Class-balanced logistic regression: [labels, width] -> [width + 1, classes], the intercept last.

    Unlike scikit-learn's, it has a column for every class and a prior on the intercept, so a class with no
    label yet keeps a small probability, and one class is enough to start from.
    """
    design = np.column_stack([features, np.ones(len(features))])
    onehot = np.eye(labels.classes)[labels.targets]
    counts = onehot.sum(0)
    balance = len(labels) / (np.count_nonzero(counts) * counts[labels.targets, None])

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_probs = log_softmax(design @ flat.reshape(-1, labels.classes), axis=1)
        loss = flat @ flat / (2 * prior_variance) - (balance * onehot * log_probs).sum()
        return loss, flat / prior_variance + (design.T @ (balance * (np.exp(log_probs) - onehot))).ravel()

    start = np.zeros(design.shape[1] * labels.classes)
    fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 500})
    return np.asarray(fitted.x, np.float32).reshape(-1, labels.classes)
