"""What a random sample says of a model: how often it is right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bemps_core.evaluation.intervals import wilson

Array = NDArray[np.float64]

_CALIBRATED, _PRECISION = np.array([0.0, 1.0]), np.diag([1.0, 4.0])
"""The prior on the intercept and the slope of the chance of being right, against the confidence, both as log odds."""
_NEWTON_STEPS = 12


class Check(NamedTuple):
    """A prediction beside a person's answer."""

    predicted: int
    confidence: float
    label: int | None
    """None if the person gave none."""
    weight: float = 1.0
    """The share of all rows that it stands for."""


@dataclass(frozen=True)
class Audit:
    sample: Sequence[Check]
    """Rows drawn at random, each predicted without its label."""
    quantiles: Sequence[float] = ()
    """Of the model's confidence, over all the rows that they were drawn from."""
    frequent: Sequence[Check] = ()
    """Rows that occur so often that each is checked by itself. The sample is of the others."""

    def accuracy(self) -> dict[str, Any] | None:
        """With a 95% interval that holds whatever the answers to the unanswered rows would have been."""
        if not (answered := [check for check in self.sample if check.label is not None]):
            return None
        low, high = (self._of(self.sample, if_unanswered)[end] for if_unanswered, end in enumerate(("low", "high")))
        value = min(max(self._of(answered, 0)["value"], low), high)
        rest = 1 - sum(check.weight for check in self.frequent)
        right = sum(check.weight for check in self.frequent if check.label == check.predicted)
        unknown = sum(check.weight for check in self.frequent if check.label is None)
        figures = {"value": right + (rest + unknown) * value, "low": right + rest * low}
        return figures | {"high": min(1.0, right + unknown + rest * high), "n": len(answered)}

    def _of(self, checks: Sequence[Check], if_unanswered: int) -> dict[str, Any]:
        """The sample's mean, corrected for how many of the model's sure and unsure rows it happens to hold.

        This is a regression estimator (Särndal, Swensson and Wretman 1992). The chance of being right is fitted to
        the confidence and averaged over all rows, so only what the confidence leaves unexplained is uncertain.
        """
        confidences, right, weights = columns(checks, if_unanswered)
        n, mean = weights.sum(), np.average(right, weights=weights)
        if not self.quantiles:
            return wilson(float(mean * n), float(n))
        inputs = _log_odds(confidences), _log_odds(np.array(self.quantiles))
        fitted, _ = fit_logistic(inputs[0], right, weights, _CALIBRATED, _PRECISION)
        here, everywhere = (1 / (1 + np.exp(-rows @ fitted)) for rows in inputs)
        value = np.clip(everywhere.mean() + mean - np.average(here, weights=weights), 0, 1)
        n /= 1 - everywhere.var() / (everywhere.mean() * (1 - everywhere.mean()))
        return wilson(float(value * n), float(n))


def columns(checks: Sequence[Check], if_unanswered: int) -> tuple[Array, Array, Array]:
    """The confidences, 1 where the prediction is right, and the weights."""
    right = [if_unanswered if check.label is None else check.label == check.predicted for check in checks]
    return np.array([check.confidence for check in checks]), np.array(right, float), effective_weights(checks)


def effective_weights(checks: Sequence[Check]) -> Array:
    """They sum to the number of equal rows that would say as much (Kish 1965)."""
    weights = np.array([check.weight for check in checks])
    return np.asarray(weights * weights.sum() / np.square(weights).sum()).round(9) if checks else weights


def fit_logistic(inputs: Array, right: Array, weights: Array, mean: Array, precision: Array) -> tuple[Array, Array]:
    """The likeliest coefficients under a Gaussian prior, by Newton's method, and the posterior's precision.

    `status` must start quickly, and so does without scikit-learn.
    """
    fitted = np.zeros(len(mean))
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-inputs @ fitted))
        curvature = (inputs.T * weights * chance * (1 - chance)) @ inputs + precision
        fitted += np.linalg.solve(curvature, inputs.T @ (weights * (right - chance)) - precision @ (fitted - mean))
    return fitted, curvature


def _log_odds(confidences: Array) -> Array:
    """With a column for the intercept: [rows, 2]."""
    clipped = confidences.clip(0.01, 0.995)
    return np.stack([np.ones(len(clipped)), np.log(clipped / (1 - clipped))], 1)


def stand_for(copies: NDArray[Any], total: float) -> Array:
    """The share of `total` rows that each row of a priority sample stands for (Duffield, Lund and Thorup 2007).

    A row's chance of being drawn grows with its copies, so all stand for as many, unless their own copies are more.
    """
    ordered = np.sort(copies)
    # What all stand for, if those up to each one stand for as many as it does.
    sums = ordered * np.arange(1, len(copies) + 1) + copies.sum() - ordered.cumsum()
    level = np.interp(total, [*sums, total * len(copies)], [*ordered, total])
    return np.asarray(np.maximum(copies, level) / total)
