"""The seeds and label counts on which series can be compared when their runs are unequal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bemps_core.evaluation.curves import Array
from bemps_core.evaluation.pairwise import POINTS

Progress = dict[int, Array]
"""The label counts that each seed of a series has measured."""


@dataclass(frozen=True)
class Overlap:
    seeds: list[int]
    rounds: int
    """After the first shared count."""


def progress(rows: pd.DataFrame) -> Progress:
    seeds, labels = rows["seed"].to_numpy(), rows["n_labels"].to_numpy(float)
    return {int(seed): np.sort(labels[seeds == seed]) for seed in np.unique(seeds)}


def shared_counts(labels: Sequence[Array]) -> Array:
    """The counts of the most widely spaced curve, within the range that all the curves cover."""
    start, end = max(counts[0] for counts in labels), min(counts[-1] for counts in labels)
    within: list[Array] = [counts[(counts >= start) & (counts <= end)] for counts in labels]
    return min(within, key=len)


def overlap(series: Sequence[Progress]) -> Overlap | None:
    """The shared seeds that keep the most measurements when all are cut to the shortest of them."""
    seeds = sorted(set.intersection(*(set(one) for one in series)))
    rounds = {seed: len(shared_counts([one[seed] for one in series])) - 1 for seed in seeds}
    options = [Overlap([s for s in seeds if rounds[s] >= n], n) for n in set(rounds.values()) if n >= 0]
    return max(options, key=lambda o: (len(o.seeds) * o.rounds, len(o.seeds)), default=None)


def comparable(series: Mapping[str, Progress]) -> tuple[list[str], Overlap]:
    """The series to compare, without any that would leave the others nothing to compare or to test."""
    runs = Counter(seed for one in series.values() for seed in one)

    def promise(name: str) -> tuple[int, int, float]:
        """Long enough to test, on a seed that many have run, and then the more labels the better."""
        longest = max(series[name].values(), key=len)
        return min(len(longest) - 1, POINTS), max(runs[seed] for seed in series[name]), longest[-1]

    kept: list[str] = []
    best = Overlap([], 0)
    for name in sorted(series, key=promise, reverse=True):
        joint = overlap([series[other] for other in [*kept, name]])
        if joint and joint.rounds >= min(best.rounds, POINTS if len(kept) > 1 else 1):
            kept, best = [*kept, name], joint
    return [name for name in series if name in kept], best
