"""Each class's share of some rows, from a model's predictions for all of them and people's labels for a sample."""

from collections.abc import Mapping, Sequence

import numpy as np

from bemps_core.evaluation.audit import Check, effective_weights
from bemps_core.evaluation.intervals import Z

_DRAWS = 2000


def corrected_shares(
    predicted: Mapping[int, float], sample: Sequence[Check], counted_on: float = np.inf
) -> dict[int, tuple[float, float, float]]:
    """Each class's share, and the ends of its 95% interval. The `predicted` shares sum to 1.

    A class has the rows that are rightly given to it and those that are wrongly given to others, and the sample shows
    the rate of each. The interval draws both rates from their posteriors under Jeffreys's prior, and allows for the
    unanswered rows being of any class, and for the `predicted` shares being `counted_on` only so many random rows.
    """
    places, claimed = {number: place for place, number in enumerate(predicted)}, np.array(list(predicted.values()))
    counts, unanswered = np.zeros((len(places), len(places))), np.zeros(len(places))  # [predicted, label], [predicted]
    for check, weight in zip(sample, effective_weights(sample), strict=True):
        if check.label is None:
            unanswered[places[check.predicted]] += weight
        else:
            counts[places[check.predicted], places[check.label]] += weight
    right, given = counts.diagonal(), counts.sum(1) + unanswered
    missed, others = counts.sum(0) - right, given.sum() - given

    def quantile(level: float, right: np.ndarray, missed: np.ndarray) -> np.ndarray:
        generator, shape = np.random.default_rng(0), (_DRAWS, len(places))
        precision = generator.beta(right + 0.5, given - right + 0.5, shape)
        missing = generator.beta(missed + 0.5, others - missed + 0.5, shape)
        return np.asarray(np.quantile(claimed * precision + (1 - claimed) * missing, level, axis=0))

    rates = counts + np.eye(len(places)) / 2  # A prediction that the sample lacks is taken to be right.
    shares = claimed @ (rates := rates / rates.sum(1, keepdims=True))
    lows = np.minimum(shares, quantile(0.025, right, missed))
    highs = np.maximum(shares, quantile(0.975, right + unanswered, missed + unanswered.sum() - unanswered))
    error = Z * np.sqrt((claimed @ rates**2 - shares**2).clip(0) / counted_on)
    lows, highs = (shares - np.hypot(shares - lows, error)).clip(0), shares + np.hypot(highs - shares, error)
    return dict(zip(places, zip(shares.tolist(), lows.tolist(), highs.tolist(), strict=True), strict=True))
