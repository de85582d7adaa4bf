"""BEMPS batches (Tan, Du and Buntine 2021, Algorithms 2 and 3): ΔQ vectors, then a way to pick by them."""

from typing import NamedTuple

import torch
from torch import Tensor

from bemps_core.acquisition.delta_q import (
    Rule,
    accuracy,
    beta_family,
    gain_chunks,
    has_few_members,
    mse_factors,
    weighted_regret,
    with_confidence,
)
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Picks, Pool, largest

_MOST_TERMS = 2_400_000_000
"""The work of a round that has no closed form: a term for each candidate, estimation point and pair of classes."""
_LEAST_PAIRS = 32
"""Fewer pairs of classes count as so many, which keeps the vectors to 300 MB."""


class Gains(NamedTuple):
    rows: Tensor
    """The candidates that were scored, in order: [scored]."""
    totals: Tensor
    """Σ_x' ΔQ(x, x') for each of them: [scored]."""
    vectors: Tensor
    """Their ΔQ vectors, or shorter ones that are exactly as far apart: [scored, width]."""


def mse_gains(pool: Pool, least: int = 0) -> Gains:
    points = pool.probs[:, pool.estimation]
    if not has_few_members(pool.probs, points):
        return rule_gains("mse", pool, least)
    weights, spreads = mse_factors(pool.probs, points)
    # With V = QR, the rows of A Rᵀ are exactly as far apart as the rows of A Vᵀ.
    root, rows = torch.linalg.qr(spreads, mode="r").R, pool.candidates
    return Gains(rows, (weights @ spreads.sum(0)).clamp_min_(0)[rows], (weights @ root.T)[rows])


def log_gains(pool: Pool, least: int = 0) -> Gains:
    return rule_gains("log", pool, least)


def beta_gains(pool: Pool, least: int = 0) -> Gains:
    return rule_gains(beta_family(pool.options.score_alpha, pool.options.score_beta), pool, least)


def mocu_gains(pool: Pool, least: int = 0) -> Gains:
    return rule_gains(accuracy, pool, least)


def wmocu_gains(pool: Pool, least: int = 0) -> Gains:
    return _gains_at(with_confidence(pool.probs[:, pool.estimation]), weighted_regret, pool, least)


def rule_gains(rule: str | Rule, pool: Pool, least: int = 0) -> Gains:
    return _gains_at(pool.probs[:, pool.estimation], rule, pool, least)


def _gains_at(points: Tensor, rule: str | Rule, pool: Pool, least: int) -> Gains:
    """Algorithm 1 for every candidate, or for a sample of as many as the cap allows, and of `least` at least."""
    pairs = max(pool.probs.shape[2] ** 2, _LEAST_PAIRS)
    rows = pool.sample(max(_MOST_TERMS // (points.shape[1] * pairs), least, 1))
    probs, start = pool.probs[:, rows].float(), 0
    vectors = probs.new_empty(len(rows), points.shape[1])
    for chunk in gain_chunks(probs, points.float(), rule):
        vectors[start : (start := start + len(chunk))] = chunk
    return Gains(rows, vectors.sum(1), vectors)


def pick_top(pool: Pool, n: int, gains: Gains) -> Picks:
    return _ranked(gains, largest(gains.totals, n))


def pick_diverse(pool: Pool, n: int, gains: Gains) -> Picks:
    """Cluster the vectors of the best candidates, and take the row nearest each centre."""
    if n == 1:
        return pick_top(pool, n, gains)
    best = largest(gains.totals, max(n, round(pool.options.top_fraction * len(gains.rows))))
    return _ranked(gains, representatives(gains.vectors, best, n, pool.generator()))


def _ranked(gains: Gains, places: Tensor) -> Picks:
    places = places[gains.totals[places].argsort(descending=True, stable=True)]
    return Picks(gains.rows[places], gains.totals[places])
