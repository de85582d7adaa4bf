"""BEMPS batches (Tan, Du and Buntine 2021, Algorithms 2 and 3): ΔQ vectors, then a way to pick by them."""

from typing import NamedTuple

import torch
from torch import Tensor

from bemps_core.acquisition.delta_q import (
    Rule,
    accuracy,
    beta_family,
    has_few_members,
    mse_factors,
    weighted_regret,
    with_confidence,
)
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Picks, Pool, largest
from bemps_core.acquisition.sketch import sketch


class Gains(NamedTuple):
    totals: Tensor
    """Σ_x' ΔQ(x, x') for each row: [rows]."""
    vectors: Tensor
    """Short vectors with the distances of the rows' ΔQ vectors: [rows, width]."""


def mse_gains(pool: Pool) -> Gains:
    points = pool.probs[:, pool.estimation]
    if not has_few_members(pool.probs, points):
        return _sketched(pool, points, "mse")
    weights, spreads = mse_factors(pool.probs, points)
    # With V = QR, the rows of A Rᵀ are exactly as far apart as the rows of A Vᵀ.
    root = torch.linalg.qr(spreads, mode="r").R
    return Gains((weights @ spreads.sum(0)).clamp_min_(0), weights @ root.T)


def log_gains(pool: Pool) -> Gains:
    return rule_gains("log", pool)


def beta_gains(pool: Pool) -> Gains:
    return rule_gains(beta_family(pool.options.score_alpha, pool.options.score_beta), pool)


def mocu_gains(pool: Pool) -> Gains:
    return rule_gains(accuracy, pool)


def wmocu_gains(pool: Pool) -> Gains:
    return _sketched(pool, with_confidence(pool.probs[:, pool.estimation]), weighted_regret)


def rule_gains(rule: str | Rule, pool: Pool) -> Gains:
    return _sketched(pool, pool.probs[:, pool.estimation], rule)


def _sketched(pool: Pool, points: Tensor, rule: str | Rule) -> Gains:
    sketched = sketch(pool, points, rule)
    return Gains(sketched[:, 0], sketched[:, 1:])


def pick_top(pool: Pool, n: int, gains: Gains) -> Picks:
    return pool.top(gains.totals, n)


def pick_diverse(pool: Pool, n: int, gains: Gains) -> Picks:
    """Cluster the vectors of the best candidates, and take the row nearest each centre."""
    if n == 1:
        return pick_top(pool, n, gains)
    keep = max(n, round(pool.options.top_fraction * len(pool.candidates)))
    best = pool.candidates[largest(gains.totals[pool.candidates], keep)]
    rows = representatives(gains.vectors, best, n, pool.generator())
    rows = rows[gains.totals[rows].argsort(descending=True, stable=True)]
    return Picks(rows, gains.totals[rows])
