"""Learning curves over seeds, and the figures read from them."""

from collections.abc import Collection
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

Array = NDArray[np.float64]

METRIC_NAMES = {
    "f1_weighted": "weighted F1",
    "f1_macro": "macro F1",
    "accuracy": "accuracy",
    "brier": "Brier score",
    "log_loss": "log loss",
    "ece": "ECE",
    "auroc": "AUROC",
    "auprc": "AUPRC",
}
LOSSES = ("ece", "brier", "log_loss")
ROUNDING = 1e-12
FEW_SEEDS = 5
"""Fewer say too little about their own spread to draw an interval from, or to plan by."""


def direction(metric: str) -> int:
    """1 where more is better, -1 where less is."""
    return -1 if metric in LOSSES else 1


def margin(values: Array) -> Array:
    """Half the width of the 95% t interval of the mean, NaN for one seed: [seeds, ...] -> [...]."""
    seeds = len(values)
    if seeds < 2:
        return np.full(values.shape[1:], nan)
    return np.asarray(stdtrit(seeds - 1, 0.975) * values.std(0, ddof=1) / sqrt(seeds))


@dataclass(frozen=True)
class Interval:
    """A mean over seeds and its 95% t interval. With one seed, all but the mean are NaN."""

    mean: float
    margin: float

    @classmethod
    def over(cls, values: Array) -> "Interval":
        return cls(float(values.mean()), float(margin(values)))

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin


@dataclass(frozen=True)
class Curve:
    """One series, with the same seeds at every point."""

    labels: Array
    """[points]"""
    values: dict[str, Array]
    """[seeds, points] for each metric and each column of seconds."""

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, seeds: Collection[int]) -> "Curve":
        """The rounds of one series that all of `seeds` have finished."""
        rows = rows[rows["seed"].isin(seeds)]
        rows = rows[rows["round"].map(rows["round"].value_counts()) == len(seeds)]
        numbers = rows.sort_values(["seed", "round"]).select_dtypes("number")
        columns = numbers.to_numpy(float).T.reshape(numbers.shape[1], len(seeds), -1)
        values = dict(zip(numbers.columns, columns, strict=True))
        return cls(values.pop("n_labels").mean(0), values)

    def at(self, metric: str, counts: Array) -> Array:
        """Each seed's value at these label counts, linear between measured ones: [seeds, counts]."""
        return np.array([np.interp(counts, self.labels, seed) for seed in self.values[metric]])

    def labels_to_reach(self, target: float, metric: str, limit: float) -> float | None:
        """Where the mean curve is first as good as `target`, or None if not within `limit` labels."""
        counts = np.append(self.labels[self.labels < limit], limit)
        lead = direction(metric) * (self.at(metric, counts).mean(0) - target)
        reached = np.flatnonzero(lead >= -ROUNDING)
        if not reached.size:
            return None
        crossing = slice(max(reached[0] - 1, 0), reached[0] + 1)
        return float(np.interp(0, lead[crossing], counts[crossing]))
