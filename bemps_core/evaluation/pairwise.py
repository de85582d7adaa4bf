"""The pairwise comparison matrix of Tan, Du and Buntine (2021), section 4.

Its test takes five points of one mean curve for independent samples, and so often finds a win between equals.
It is there to be set beside the paper's figures; `leads` decides what a report may claim.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import sqrt

import numpy as np

from bemps_core.evaluation.curves import ROUNDING, Array

POINTS = 5
CRITICAL_T = 2.776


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
    """For each (row, column) pair of series, the number of panels in which it was tested and the row won."""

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

    def played(self, name: str) -> int:
        """The number of tests that a series took part in."""
        return sum(tests for (row, _), tests in self.tests.items() if row == name)
