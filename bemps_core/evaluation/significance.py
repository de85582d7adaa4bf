"""Whether one series is ahead of another: the rule behind every claim of a report, and the paper's own test."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from math import comb, nan, sqrt

import numpy as np
from scipy.special import stdtrit

from bemps_core.evaluation.curves import POINTS, ROUNDING, Array

RISK = 0.025
"""How often a report may put any series ahead of its equal: half of 5%, as many look again after adding seeds."""
POWER = 0.8
MOST_SEEDS = 100
CRITICAL_T = 2.776


@dataclass(frozen=True)
class Lead:
    """How far one series' area is ahead of another's, with the interval of a t test that is paired by seed."""

    by_seed: dict[int, float]
    test_rows: int
    risk: float
    """This pair's part of `RISK`."""

    def __str__(self) -> str:
        return f"{abs(self.mean):.3f} ± {self.margin:.3f}"

    @cached_property
    def mean(self) -> float:
        return sum(self.by_seed.values()) / len(self.by_seed)

    @cached_property
    def deviation(self) -> float:
        # A metric moves in steps of a test row, so a few seeds can agree exactly by chance.
        return max(float(np.std(list(self.by_seed.values()), ddof=1)), 1 / self.test_rows)

    @cached_property
    def margin(self) -> float:
        """NaN for one seed."""
        seeds = len(self.by_seed)
        return float(stdtrit(seeds - 1, 1 - self.risk / 2) * self.deviation / seeds**0.5) if seeds > 1 else nan

    @property
    def is_clear(self) -> bool:
        return self.mean > 0 and self.mean > self.margin

    def seeds_needed(self) -> int | None:
        """The seeds that would show a gap of this size with the probability `POWER`; None if over `MOST_SEEDS`."""
        seeds = np.arange(len(self.by_seed) + 1, MOST_SEEDS + 1)
        t = stdtrit(seeds - 1, 1 - self.risk / 2) + stdtrit(seeds - 1, POWER)
        enough = seeds[t * self.deviation / np.sqrt(seeds) < abs(self.mean)]
        return int(enough[0]) if enough.size else None


Leads = dict[tuple[str, str], Lead]
"""The first series' lead over the second, for both orders of each pair."""


def panel_leads(areas: Mapping[str, Array], seeds: Sequence[int], test_rows: int, panels: int) -> Leads:
    """The leads in one of a report's `panels`. `areas` holds [seeds] for each series, where more is better.

    The pairs share the risk equally (Bonferroni). Several panels share half of it, and leave half to their average.
    """
    risk = RISK if panels == 1 else RISK / 2 / panels
    names = [name for name, values in areas.items() if np.isfinite(values).all()]
    return {
        (a, b): Lead(dict(zip(seeds, areas[a] - areas[b], strict=True)), test_rows, risk / comb(len(names), 2))
        for a, b in permutations(names, 2)
    }


def average_leads(panels: Sequence[Leads]) -> Leads:
    """Each pair's lead over all the panels that hold it."""
    if len(panels) == 1:
        return panels[0]
    pairs = dict.fromkeys(pair for leads in panels for pair in leads)
    return {pair: _average([p[pair] for p in panels if pair in p], RISK / 2 / (len(pairs) // 2)) for pair in pairs}


def _average(leads: Sequence[Lead], risk: float) -> Lead:
    # Panels on the same data share a seed's luck, so a seed counts once however many panels it ran in.
    gaps = defaultdict(list)
    for lead in leads:
        for seed, gap in lead.by_seed.items():
            gaps[seed].append(gap)
    by_seed = {seed: sum(some) / len(some) for seed, some in gaps.items()}
    return Lead(by_seed, max(lead.test_rows for lead in leads), risk)


def winner(leads: Leads) -> str | None:
    """The series that is clearly ahead of every other, if there is one."""
    names = {name for name, _ in leads}
    clear = {pair for pair, lead in leads.items() if lead.is_clear}
    return next((name for name in names if all((name, other) in clear for other in names - {name})), None)


def spaced_rounds(rounds: int) -> list[int]:
    """The five rounds after round 0 that are nearest to evenly spaced; none if there are fewer."""
    return [round(k * rounds / POINTS) for k in range(1, POINTS + 1)] if rounds >= POINTS else []


def beats(first: Array, second: Array) -> bool:
    """Whether t = √5 · mean / sd of the difference of two mean curves exceeds 2.776: [points] each."""
    difference = (first - second)[spaced_rounds(len(first) - 1)]
    # Multiplied out, so that a constant lead (sd = 0) wins and equal curves do not.
    return bool(sqrt(POINTS) * difference.mean() > max(CRITICAL_T * difference.std(ddof=1), ROUNDING))


@dataclass(frozen=True)
class Matrix:
    """For each (row, column) pair of series, the number of panels in which it was tested and the row won.

    This is the matrix of Tan, Du and Buntine (2021), section 4. Its test takes five points of one mean curve for
    independent samples, and so often finds a win between equals. It is there to be set beside the paper's figures;
    `Lead` decides what a report may claim.
    """

    wins: Counter[tuple[str, str]]
    tests: Counter[tuple[str, str]]

    @classmethod
    def over(cls, panels: Sequence[Mapping[str, Array]]) -> "Matrix":
        """Sum over panels, each of which maps a series to its mean curve, where more is better."""
        matrix = cls(Counter(), Counter())
        for curves in panels:
            testable = [name for name, c in curves.items() if len(c) > POINTS and np.isfinite(c).all()]
            for row, column in permutations(testable, 2):
                matrix.tests[row, column] += 1
                matrix.wins[row, column] += beats(curves[row], curves[column])
        return matrix

    @property
    def totals(self) -> dict[str, int]:
        """The wins of each tested series, most first."""
        totals: Counter[str] = Counter()
        for (row, _), wins in self.wins.items():
            totals[row] += wins
        return dict(totals.most_common())
