"""The confidence above which a model's predictions can be promised an accuracy."""

from collections.abc import Iterable
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bemps_core.errors import UserError, counted
from bemps_core.evaluation.audit import Array, Audit, columns, fit_logistic

LEVELS = tuple(number / 1000 for number in (*range(500, 1000, 10), 995, 999))
"""The accuracies that can be promised. Any other is raised to the next of these."""

_Z = 1.2816
"""For a one-sided bound that holds 90% of the time."""
_PRECISION = 0.1 * np.eye(3)
_FEWEST = 10
"""Of the sample's rows must be above a threshold."""
_AUDITS = (50, 100, 150, 200, 300, 400, 600, 800, 1000, 1500, 2000)


class Promise(NamedTuple):
    min_accuracy: float
    threshold: float | None
    """The least confidence of a row that needs no review; None if no row can be promised that accuracy."""
    share: float
    """Of all rows, those that reach it."""
    audit: int | None
    """If there is no threshold, how many more random rows like those so far would give one; 0 if too few to tell."""

    def decisions(self, confidences: ArrayLike) -> NDArray[np.str_]:
        least = np.inf if self.threshold is None else self.threshold
        return np.where(np.asarray(confidences).round(6) >= least, "auto", "review")

    def in_words(self, auto: int, rows: int) -> str:
        """What it means, now that so many of the model's predictions are marked auto."""
        wanted = f"{100 * self.min_accuracy:g}%"
        if self.threshold is not None:
            return (
                f"Marked {auto:,} of the model's {counted(rows, 'prediction')} as auto: those with a confidence of "
                f"{self.threshold:g} or more. With 90% confidence, at least {wanted} of such rows agree with the "
                "labellers."
            )
        if self.audit is None:
            way = "It would take a better model, and not only more random rows."
        elif self.audit:
            way = f"It would take about {self.audit:,} more random rows: use bemps next --audit {self.audit}."
        else:
            way = "Too few random rows have been answered to tell how good the model is: use bemps next --audit N."
        return f"No prediction can be promised an accuracy of {wanted} yet, so all are marked review. {way}"


def level_of(min_accuracy: float) -> float:
    if not (isinstance(min_accuracy, Real) and LEVELS[0] <= min_accuracy <= LEVELS[-1]):
        raise UserError(f"--min-accuracy must be from {LEVELS[0]} to {LEVELS[-1]}, such as 0.95 for 95%.")
    return next(level for level in LEVELS if level >= round(min_accuracy, 9))


def promises(audit: Audit, levels: Iterable[float] = LEVELS) -> list[Promise]:
    """Each with the lowest threshold at which the accuracy's lower bound reaches it."""
    if sum(check.label is not None for check in audit.sample) < _FEWEST:
        return [Promise(level, None, 0.0, 0) for level in levels]
    thresholds = np.array(audit.quantiles[::-1])
    # Frequent rows would outweigh the rest, so a threshold must keep out any that is not known to be right.
    least = max((check.confidence for check in audit.frequent if check.label != check.predicted), default=-1)
    is_allowed = (thresholds > least) & (np.diff(thresholds, append=-1) < 0)  # Equal confidences go together.
    bounds = {more: np.where(is_allowed, _lower_bounds(audit, more), 0) for more in (0, *_AUDITS)}

    def promise(level: float) -> Promise:
        if not len(kept := np.flatnonzero(bounds[0] >= level)):
            return Promise(level, None, 0.0, next((more for more in _AUDITS if any(bounds[more] >= level)), None))
        threshold, rest = float(thresholds[kept[-1]]), 1 - sum(check.weight for check in audit.frequent)
        frequent = sum(check.weight for check in audit.frequent if check.confidence >= threshold)
        return Promise(level, threshold, float(rest * (kept[-1] + 1) / len(thresholds) + frequent), None)

    return [promise(level) for level in levels]


def _lower_bounds(audit: Audit, more: int) -> Array:
    """For the surest 1, 2, ... quantiles of the rows, on their accuracy, if the sample had `more` rows like its own.

    The log odds of being right are fitted as a cubic in the confidence's rank, which can be level where only the
    labellers' mistakes are left, and then fall steeply. One smooth curve uses every row, and gives a lucky run of rows
    no chance to set the threshold. The bound is by the delta method. An unanswered row counts as wrong.
    """

    def inputs(confidences: Array) -> Array:
        below = (quantiles.searchsorted(confidences) + quantiles.searchsorted(confidences, "right")) / 2
        surer = 1 - below / len(quantiles)
        return np.stack([np.ones(len(surer)), surer - 1 / 2, surer**3 - 1 / 4], 1)

    quantiles, (confidences, right, weights) = np.array(audit.quantiles), columns(audit.sample, if_unanswered=0)
    weights = weights * (1 + more / weights.sum())
    fitted, curvature = fit_logistic(inputs(confidences), right, weights, np.zeros(3), _PRECISION)
    rows, counts = inputs(quantiles[::-1]), np.arange(1, len(quantiles) + 1)
    chance = 1 / (1 + np.exp((-rows @ fitted).clip(-30, 30)))
    accuracy = chance.cumsum() / counts
    gradient = (rows.T * chance * (1 - chance)).cumsum(1) / counts / (accuracy * (1 - accuracy))  # Of its log odds.
    error = np.sqrt((gradient * np.linalg.solve(curvature, gradient)).sum(0))
    above = (confidences >= quantiles[::-1, None]) @ weights
    return np.where(above >= _FEWEST, 1 / (1 + (1 / accuracy - 1) * np.exp(_Z * error)), 0)
