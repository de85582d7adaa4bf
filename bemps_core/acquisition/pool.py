"""What a strategy is given, and what it gives back."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bemps_core.acquisition.arrays import as_floats, as_probs, as_rows, finite
from bemps_core.acquisition.strategies import Options
from bemps_core.errors import UserError


class Picks(NamedTuple):
    rows: Tensor
    scores: Tensor
    """The strategy's own score of each row, or NaN where it has none."""


@dataclass(frozen=True)
class Pool:
    """Every row of the pool, labelled or not, as tensors on one device. It holds no label."""

    size: int
    given: dict[str, Tensor]
    """Whichever of `probs` and `features` the strategy needs."""
    taken: Tensor
    """The rows that are labelled or out for labelling."""
    candidates: Tensor
    """All the other rows, in order: those that may be picked."""
    estimation: Tensor
    """The rows of the estimation pool, X."""
    seed: int = 0
    options: Options = field(default_factory=Options)

    @property
    def probs(self) -> Tensor:
        """[members, rows, classes], not contiguous"""
        return self._read("probs")

    @cached_property
    def features(self) -> Tensor:
        """[rows, width]"""
        return finite(self._read("features"), "features")

    @cached_property
    def mean(self) -> Tensor:
        """The members' mean probabilities: [rows, classes]."""
        return self.probs[0] if len(self.probs) == 1 else self.probs.mT.mean(0).mT

    def generator(self) -> np.random.Generator:
        """A random stream that is new in each round, so that no row is unlucky in all of them.

        It is NumPy's, so that a seed draws the same on every device.
        """
        return np.random.default_rng([self.seed, 3, len(self.taken)])

    def sample(self, most: int) -> Tensor:
        """The candidates in order, or so many of them at random if there are more."""
        if len(self.candidates) <= most:
            return self.candidates
        return self.candidates[self.generator().choice(len(self.candidates), most, replace=False)].sort().values

    def top(self, scores: Any, n: int) -> Picks:
        """The `n` candidates with the largest scores, given one for each row; ties go to the earlier row."""
        scores = torch.as_tensor(scores, device=self.candidates.device).detach()
        if scores.shape != (self.size,) or scores.amax().isnan():
            raise UserError(f"pool.top needs a score, and not NaN, for each of the pool's {self.size} rows.")
        rows = self.candidates[scores[self.candidates].argsort(descending=True, stable=True)[:n]]
        return Picks(rows, scores[rows])

    def _read(self, name: str) -> Tensor:
        if name not in self.given:
            raise UserError(f'The strategy reads pool.{name}, so name it in @bemps_core.needs("{name}", ...).')
        return self.given[name]


def largest(scores: Tensor, n: int) -> Tensor:
    """The positions of the `n` largest scores, in order of position; ties go to the earlier one."""
    return scores.argsort(descending=True, stable=True)[:n].sort().values


def make_pool(
    probs: Any = None,
    features: Any = None,
    *,
    size: int | None = None,
    labelled: Any = None,
    pending: Any = None,
    reserved: Any = None,
    estimation: Any = None,
    seed: int = 0,
    options: Options | None = None,
) -> Pool:
    """Check a caller's arrays. `reserved` rows are never picked, but do not count as labelled."""
    options = options or Options()
    probs = None if probs is None else as_probs(probs)
    features = None if features is None else as_floats(features, "features")
    if size is None:
        if probs is None and features is None:
            raise UserError("Pass probs or features, so that the pool's size is known.")
        size = len(features) if probs is None else probs.shape[1]
    arrays = {name: array for name, array in (("probs", probs), ("features", features)) if array is not None}
    device = next((array.device for array in arrays.values()), torch.device("cpu"))
    if features is not None and (features.ndim != 2 or len(features) != size):
        raise UserError(f"features must be [{size} rows, width], but has the shape {list(features.shape)}.")

    def rows(values: Any, name: str) -> Tensor:
        return as_rows([] if values is None else values, size, name, device)

    taken = torch.cat([rows(labelled, "labelled"), rows(pending, "pending")]).unique()
    free = np.ones(size, bool)
    free[taken.cpu().numpy()] = free[rows(reserved, "reserved").cpu().numpy()] = False
    if estimation is None:
        # Drawn from the whole pool and the seed alone, so X stays the same from round to round.
        count = min(size, options.estimation_size)
        estimation = np.random.default_rng([seed, 0]).choice(size, count, replace=False)
    points = rows(estimation, "estimation")
    if size and not len(points):
        raise UserError("estimation must hold at least one row index.")
    given = {name: array.to(device) for name, array in arrays.items()}
    return Pool(size, given, taken, torch.from_numpy(np.flatnonzero(free)).to(device), points, seed, options)


Scores = Generator[Tensor, int, None]
"""Yields a score for every row, is sent the row that was picked, and yields the updated scores."""


def pick_greedily(pool: Pool, n: int, scores: Scores) -> Picks:
    """Take the best free candidate `n` times; ties go to the earlier row."""
    current = next(scores)
    barred = torch.ones_like(current, dtype=torch.bool)
    barred[pool.candidates] = False
    rows: list[int] = []
    values = []
    for _ in range(n):
        if rows:
            current = scores.send(rows[-1])
        rows.append(int(current.masked_fill(barred, -math.inf).argmax()))
        values.append(float(current[rows[-1]]))
        barred[rows[-1]] = True
    return Picks(torch.tensor(rows, device=current.device), current.new_tensor(values))
