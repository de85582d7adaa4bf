"""k-means in torch: greedy k-means++ seeding, Lloyd's iterations, and the rows nearest the centres.

Distances are laid out [centres, points], because reducing over the first dimension vectorises well.
"""

import math

import numpy as np
import torch
from torch import Tensor

from bemps_core.acquisition.arrays import chunk_rows

_MAX_ITERATIONS = 100
_FITTED = 65_536
"""More points than this would barely move the centres, so those are fitted on a sample."""
_TOLERANCE = 3e-3
"""Stop once an iteration lowers the inertia by less than this share."""


def representatives(points: Tensor, rows: Tensor, k: int, generator: np.random.Generator) -> Tensor:
    """`k` distinct ones of `rows`, whose `points` are nearest their k-means centres: [points, width], [rows] -> [k]."""
    fitted, chosen = max(_FITTED, 20 * k), list[int]()
    sample = rows[generator.choice(len(rows), fitted, replace=False)] if len(rows) > fitted else rows
    step = chunk_rows(points, 4 * (points.shape[1] + k))
    for centres in kmeans(points.index_select(0, sample), k, generator).double().split(max(1, 2**26 // len(rows))):
        distances = points.new_empty(len(centres), len(rows))
        for chunk, place in zip(rows.split(step), distances.split(step, 1), strict=True):
            # cdist uses a matrix product, which only double precision keeps true for close points.
            place.copy_(torch.cdist(centres, points.index_select(0, chunk).double()))
        # Two centres can share a nearest point, or coincide, so each takes its nearest one that is still free.
        for row in distances.cpu().numpy():
            row[chosen] = math.inf
            chosen.append(int(row.argmin()))
    return rows[chosen]


def kmeans(points: Tensor, k: int, generator: np.random.Generator) -> Tensor:
    """The centres: [points, width] -> [k, width]."""
    unit = points - (origin := points.mean(0))
    scale = torch.maximum(unit.amax(), -unit.amin()).clamp_min(1e-30)
    unit = unit.div_(scale).float()
    # With [x, 1, |x|²] here and [−2c, |c|², 1] for a centre, one product gives the squared distances.
    lifted = torch.cat([unit, torch.ones_like(unit[:, :1]), unit.square().sum(1, keepdim=True)], 1)
    columns = lifted.T.contiguous()
    centres = unit[_seeds(_as_centres(unit), columns, k, generator)]
    previous = math.inf
    for _ in range(_MAX_ITERATIONS):
        distances = _as_centres(centres) @ columns
        nearest = distances.amin(0)
        # 1 where a centre is a point's nearest and 0 elsewhere, without a slow argmin or a mask's cast.
        sums = distances.eq_(nearest) @ lifted[:, :-1]
        centres = torch.where(sums[:, -1:] > 0, sums[:, :-1] / sums[:, -1:], centres)
        inertia = float(nearest.sum())
        if previous - inertia <= _TOLERANCE * abs(inertia):
            break
        previous = inertia
    return centres.to(points) * scale + origin


def _as_centres(points: Tensor) -> Tensor:
    return torch.cat([-2 * points, points.square().sum(1, keepdim=True), torch.ones_like(points[:, :1])], 1)


def _seeds(rows: Tensor, columns: Tensor, k: int, generator: np.random.Generator) -> list[int]:
    """Each step draws a few points by squared distance, and keeps the one that lowers the inertia most."""
    size = len(rows)
    draws, chosen = generator.random((k - 1, 2 + int(math.log(k)))), [int(generator.integers(size))]
    nearest = (rows[chosen] @ columns)[0].cpu().numpy()
    for draw in draws:
        cumulative = np.maximum(nearest, 0, out=nearest).cumsum(dtype=np.float64)
        trials = np.minimum(cumulative.searchsorted(draw * cumulative[-1]), size - 1)
        outcomes = np.minimum((rows[trials] @ columns).cpu().numpy(), nearest)
        best = outcomes.sum(1).argmin()
        chosen.append(int(trials[best]))
        nearest = outcomes[best]
    return chosen
