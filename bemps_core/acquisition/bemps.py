"""BEMPS batches (Tan, Du and Buntine 2021, Algorithms 2 and 3): ΔQ vectors, then a way to pick by them."""

from typing import NamedTuple

import torch
from torch import Tensor

from bemps_core.acquisition import rules
from bemps_core.acquisition.gain import gain_chunks, has_few_members, mse_factors
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Picks, Pool, largest

_WIDTH = 32
"""ΔQ vectors without a closed form are clustered on this many leading directions."""
_SAMPLE = 512
"""The rows from which those directions are found."""


class Gains(NamedTuple):
    totals: Tensor
    """Σ_x' ΔQ(x, x') for each row: [rows]."""
    vectors: Tensor
    """Short vectors with the distances of the rows' ΔQ vectors: [rows, width]."""


def mse_gains(pool: Pool) -> Gains:
    points = pool.probs[:, pool.estimation]
    if not has_few_members(pool.probs, points):
        return _projected(pool, points, "mse")
    weights, spreads = mse_factors(pool.probs, points)
    # With V = QR, the rows of A Rᵀ are exactly as far apart as the rows of A Vᵀ.
    root = torch.linalg.qr(spreads, mode="r").R
    return Gains((weights @ spreads.sum(0)).clamp_min_(0), weights @ root.T)


def log_gains(pool: Pool) -> Gains:
    return rule_gains("log", pool)


def beta_gains(pool: Pool) -> Gains:
    return rule_gains(rules.beta_family(pool.options.score_alpha, pool.options.score_beta), pool)


def mocu_gains(pool: Pool) -> Gains:
    return rule_gains(rules.accuracy, pool)


def wmocu_gains(pool: Pool) -> Gains:
    return _projected(pool, rules.with_confidence(pool.probs[:, pool.estimation]), rules.weighted_regret)


def rule_gains(rule: str | rules.Rule, pool: Pool) -> Gains:
    return _projected(pool, pool.probs[:, pool.estimation], rule)


def _projected(pool: Pool, points: Tensor, rule: str | rules.Rule) -> Gains:
    probs, points = pool.probs.float(), points.float()
    basis = torch.eye(points.shape[1], device=probs.device)
    if len(basis) > _WIDTH:
        generator = pool.generator()
        rows = generator.choice(probs.shape[1], min(_SAMPLE, probs.shape[1]), replace=False)
        sample = torch.cat(list(gain_chunks(probs[:, torch.from_numpy(rows)], points, rule)))
        sample /= sample.amax().clamp_min(1e-30)
        # A randomised range finder (Halko, Martinsson and Tropp 2011).
        basis = torch.from_numpy(generator.standard_normal((len(basis), _WIDTH))).to(sample)
        for _ in range(2):
            basis = torch.linalg.qr(sample.T @ (sample @ basis)).Q
    # A column of ones gives the exact totals from the same product.
    readout = torch.cat([torch.ones_like(basis[:, :1]), basis], 1)
    projected = torch.cat([chunk @ readout for chunk in gain_chunks(probs, points, rule)])
    return Gains(projected[:, 0], projected[:, 1:])


def pick_top(pool: Pool, n: int, gains: Gains) -> Picks:
    return pool.top(gains.totals, n)


def pick_diverse(pool: Pool, n: int, gains: Gains) -> Picks:
    """Cluster the vectors of the best candidates, and take the row nearest each centre."""
    if n == 1:
        return pick_top(pool, n, gains)
    keep = max(n, round(pool.options.top_fraction * len(pool.candidates)))
    best = pool.candidates[largest(gains.totals[pool.candidates], keep)]
    rows = best[representatives(gains.vectors[best], n, pool.generator())]
    rows = rows[gains.totals[rows].argsort(descending=True, stable=True)]
    return Picks(rows, gains.totals[rows])
