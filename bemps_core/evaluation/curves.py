"""Simulations' learning curves: sorting them into panels and series, and cutting unequal runs to what they share."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import nan, sqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from bemps_core.errors import UserError
from bemps_core.evaluation.metrics import METRIC_NAMES, direction

STAGES = ("train", "score", "select", "evaluate")
ROUND_KEY = ["strategy", "seed", "round"]
Array = NDArray[np.float64]

ROUNDING = 1e-12
POINTS = 5
"""The rounds that the paper's test reads."""
FEW_SEEDS = 5
"""Fewer say too little about their own spread to draw an interval from, or to plan by."""
Progress = dict[int, Array]
"""The label counts that each seed of a series has measured."""


@dataclass(frozen=True)
class Results:
    """The curves of one data set under one set of settings."""

    dataset: str
    data_hash: str
    """Equal for two simulations only if their pools and test sets are."""
    settings: dict[str, Any]
    """The settings that shape a curve, such as `learner` and `batch_size`; not strategies, seeds or rounds."""
    curves: pd.DataFrame
    """The rows of `curves.parquet`, which has a `seconds_<stage>` column for each of `STAGES`."""
    pool_rows: int
    test_rows: int
    classes: list[str]
    metric: str = "f1_weighted"
    """The column of `curves` that leads the report."""
    all_labels: dict[str, float] | None = None
    """The metrics of the learner trained on the whole pool, or on a random `sample` of so many rows."""
    variant: str | None = None
    """A config file's name for these settings, such as "3 epochs"."""
    sources: dict[str, str] = field(default_factory=dict)
    """For each strategy, a hash of its code if it is a plug-in."""
    notes: list[str] = field(default_factory=list)
    """What was done to the data on the way in, such as holding out a test set."""
    departures: list[str] = field(default_factory=list)
    """Where the run differs from the paper that it reruns."""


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


@dataclass(frozen=True)
class Group:
    """What goes into one panel: for each series, its rows of the curves and where they came from."""

    rows: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, Results] = field(default_factory=dict)


def group(results: Sequence[Results]) -> dict[str, Group]:
    """Panels by title. Their series are strategies, or settings when only one strategy was run."""
    merged = merge([one for one in results if len(one.curves)])
    if not merged:
        raise UserError("No round has finished, so there is nothing to compare. Run a simulation first.")
    ablation = len({name for one in merged for name in one.curves["strategy"].unique()}) == 1
    names = {one.data_hash: one.dataset for one in reversed(merged)}
    hashes = list(dict.fromkeys(one.data_hash for one in merged))
    datasets = dict(zip(hashes, numbered([names[key] for key in hashes]), strict=True))
    groups: dict[str, Group] = {}
    for one, variant in zip(merged, variant_names(merged), strict=True):
        dataset = datasets[one.data_hash]
        title = f"{dataset}, {variant}" if variant and not ablation else dataset
        panel = groups.setdefault(title, Group())
        for strategy, rows in one.curves.groupby("strategy", sort=False, observed=True):
            name = variant if variant and ablation else strategy
            panel.rows[name], panel.sources[name] = rows, one
    return groups


def merge(results: Sequence[Results]) -> list[Results]:
    """One `Results` for each data set and set of settings."""
    keys = [(one.data_hash, one.settings) for one in results]
    parts: dict[int, list[Results]] = {}
    for key, one in zip(keys, results, strict=True):
        parts.setdefault(keys.index(key), []).append(one)
    return [
        replace(
            same[0],
            curves=merge_curves(same),
            all_labels=next((one.all_labels for one in same if one.all_labels), None),
            variant=next((one.variant for one in same if one.variant), None),
            notes=list(dict.fromkeys(note for one in same for note in one.notes)),
            departures=list(dict.fromkeys(line for one in same for line in one.departures)),
        )
        for same in parts.values()
    ]


def merge_curves(same: Sequence[Results]) -> pd.DataFrame:
    """Each round of each run once. Copies of a run must agree as far as both go."""
    for a, b in combinations(same, 2):
        if changed := [name for name, source in a.sources.items() if b.sources.get(name, source) != source]:
            raise UserError(f"The code of {changed[0]} differs between runs on {a.dataset!r}. Leave one run out.")
    rows = pd.concat([one.curves for one in same], ignore_index=True)
    copies = rows.groupby(ROUND_KEY, observed=True)[rows.columns.intersection(["n_labels", *METRIC_NAMES])]
    differ = (copies.max() - copies.min() > 1e-9).any(axis=1)
    if differ.any():
        strategy, seed, first = differ.idxmax()
        raise UserError(
            f"Seed {seed} of {strategy!r} on {same[0].dataset!r} was run twice with the same settings, and "
            f"the results differ in round {first}. Leave one run out, or give them different seeds."
        )
    return rows.drop_duplicates(ROUND_KEY)


def variant_names(merged: Sequence[Results]) -> list[str]:
    """What tells each set of settings from the others on its data set; empty if nothing needs to."""
    unnamed = differing(merged, lambda one: one.data_hash)
    named = differing([one for one in merged if one.variant], lambda one: (one.data_hash, one.variant))
    names = []
    for one in merged:
        keys = [key for key in (named if one.variant else unnamed) if key in one.settings]
        parts = [f"{key.replace('_', ' ')} {setting_text(one.settings[key])}" for key in keys]
        names.append(", ".join([one.variant, *parts] if one.variant else parts))
    for data_hash in {one.data_hash for one in merged}:
        places = [i for i, one in enumerate(merged) if one.data_hash == data_hash]
        for place, name in zip(places, numbered([names[i] for i in places]), strict=True):
            names[place] = name
    return names


def differing(merged: Sequence[Results], scope: Callable[[Results], Hashable]) -> list[str]:
    """The settings that differ between any two results of one scope."""
    pairs = [(a.settings, b.settings) for a, b in combinations(merged, 2) if scope(a) == scope(b)]
    return sorted({key for a, b in pairs for key in a | b if a.get(key, ...) != b.get(key, ...)})


def setting_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with (1), (2) and so on after those that repeat."""
    counts = Counter(names)
    return [f"{name} ({names[: i + 1].count(name)})" if counts[name] > 1 else name for i, name in enumerate(names)]


def progress(rows: pd.DataFrame) -> Progress:
    seeds, labels = rows["seed"].to_numpy(), rows["n_labels"].to_numpy(float)
    return {int(seed): np.sort(labels[seeds == seed]) for seed in np.unique(seeds)}


def shared_counts(labels: Sequence[Array]) -> Array:
    """The counts of the most widely spaced curve, within the range that all the curves cover."""
    start, end = max(counts[0] for counts in labels), min(counts[-1] for counts in labels)
    within: list[Array] = [counts[(counts >= start) & (counts <= end)] for counts in labels]
    return min(within, key=len)


def overlap(series: Sequence[Progress]) -> tuple[list[int], int]:
    """The shared seeds that keep the most measurements when cut to the shortest, and its rounds; -1 if none do."""
    seeds = sorted(set.intersection(*map(set, series)))
    rounds = {seed: len(shared_counts([one[seed] for one in series])) - 1 for seed in seeds}
    options = [([seed for seed in seeds if rounds[seed] >= n], n) for n in set(rounds.values()) if n >= 0]
    return max(options, key=lambda option: (len(option[0]) * option[1], len(option[0])), default=([], -1))


def comparable(series: Mapping[str, Progress]) -> list[str]:
    """The series to compare, without any that would leave the others nothing to compare or to test."""
    runs = Counter(seed for one in series.values() for seed in one)

    def promise(name: str) -> tuple[int, int, float]:
        """Long enough to test, on a seed that many have run, and then the more labels the better."""
        longest = max(series[name].values(), key=len)
        return min(len(longest) - 1, POINTS), max(runs[seed] for seed in series[name]), longest[-1]

    kept, needed = list[str](), 0
    for name in sorted(series, key=promise, reverse=True):
        if (rounds := overlap([series[other] for other in [*kept, name]])[1]) >= needed:
            kept, needed = [*kept, name], min(rounds, POINTS if kept else 1)
    return [name for name in series if name in kept]
