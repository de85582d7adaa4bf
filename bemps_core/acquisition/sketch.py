"""Short vectors in place of ΔQ vectors that have no closed form.

The matrix of gains has few directions that matter. So a sample of its rows gives those directions, and usually
also a way to work out a row from its gains at a few of the estimation points.
"""

import torch
from torch import Tensor

from bemps_core.acquisition.delta_q import Rule, gain_chunks
from bemps_core.acquisition.pool import Pool, largest
from bemps_core.acquisition.surrogate import approximate

_WIDTH = 32
_SAMPLE = 640
_LANDMARKS = 128
_TOLERANCE = 0.01
"""The landmarks are used only if they give the totals of rows that they were not fitted on this closely."""
_MANY_CLASSES, _RANK_TOLERANCE = 12, 0.12
"""From so many the surrogate is tried. Errors of this share of the totals' spread swap 4% of the top half."""
_FEW_MEMBERS = 20
_BEST = 256
"""The candidates with the largest totals are always computed in full, so that their ranking is exact."""


def sketch(pool: Pool, points: Tensor, rule: str | Rule) -> Tensor:
    """Each row's total gain over `points`, then its coordinates on the leading directions: [rows, 1 + width]."""
    probs, points = pool.probs.float(), points.float()

    def project(rows: Tensor, columns: Tensor, readout: Tensor) -> Tensor:
        projected, start = rows.new_empty(rows.shape[1], readout.shape[1]), 0
        for chunk in gain_chunks(rows, columns, rule):
            torch.matmul(chunk, readout, out=projected[start : (start := start + len(chunk))])
        return projected

    generator, size = pool.generator(), probs.shape[1]
    has_many_classes = probs.shape[2] >= _MANY_CLASSES and len(probs) <= _FEW_MEMBERS and size >= _SAMPLE
    sampled = torch.from_numpy(
        generator.choice(size, min(_SAMPLE // 8 if has_many_classes else _SAMPLE, size), replace=False)
    )
    sample = torch.cat(list(gain_chunks(probs[:, sampled], points, rule)))
    totals = sample.sum(1)
    sample /= sample.amax().clamp_min(1e-30)
    basis = torch.eye(points.shape[1], device=probs.device)
    if len(basis) > _WIDTH:
        # A randomised range finder (Halko, Martinsson and Tropp 2011).
        basis = torch.from_numpy(generator.standard_normal((len(basis), _WIDTH))).to(sample)
        for _ in range(2):
            basis = torch.linalg.qr(sample.T @ (sample @ basis)).Q
    readout = torch.cat([torch.ones_like(basis[:, :1]), basis], 1)

    sketched = None
    if has_many_classes:
        sketched = approximate(probs, points, rule, readout, generator)
        errors = (sketched[sampled, 0] - totals).abs()
        sketched = sketched if errors.median() <= _RANK_TOLERANCE * (totals - totals.median()).abs().median() else None
    elif size >= 4 * _SAMPLE and points.shape[1] >= 2 * _LANDMARKS:
        # The points at which the sample gains most hold most of every vector.
        landmarks = largest(sample.sum(0), _LANDMARKS)
        if (shortcut := _regress(sample[:, landmarks], sample @ readout)) is not None:
            sketched = project(probs, points[:, landmarks], shortcut)
    if sketched is None or len(pool.candidates) <= _BEST:
        return project(probs, points, readout)
    sketched[:, 0].clamp_min_(0)
    best = pool.candidates[largest(sketched[pool.candidates, 0], _BEST)]
    sketched[best] = project(probs[:, best], points, readout)
    return sketched


def _regress(known: Tensor, wanted: Tensor) -> Tensor | None:
    """A linear map from `known` to `wanted`, whose first column is the total, if one is good enough."""
    # Each row is scaled by its total, so that small gains are fitted as closely as large ones.
    scale = wanted[:, :1].double().clamp_min(1e-6)
    x, y, checked = known / scale, wanted / scale, len(known) // 5
    gram = x[checked:].T @ x[checked:]
    gram.diagonal().add_(1e-9 * gram.trace() + 1e-30)
    fitted: Tensor = torch.linalg.solve(gram, x[checked:].T @ y[checked:])
    errors = (x[:checked] @ fitted[:, 0] - y[:checked, 0]).abs()
    return fitted.to(known) if errors.quantile(0.95) <= _TOLERANCE else None
