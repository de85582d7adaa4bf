"""Building a batch one row at a time."""

import math
from collections.abc import Generator

import torch
from torch import Tensor

from bemps_core.acquisition.pool import Picks, Pool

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
