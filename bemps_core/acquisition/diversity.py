"""Strategies that spread a batch over the rows' features, and the random baseline."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from bemps_core.acquisition.greedy import Scores, pick_greedily
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Picks, Pool, largest
from bemps_core.acquisition.uncertainty import closeness


def random(pool: Pool, n: int) -> Picks:
    """The next free rows of one shuffle of the pool, so every batch size passes through the same labels."""
    return _unscored(pool.top(np.random.default_rng([pool.seed, 1]).random(pool.size), n).rows)


def embedding_kmeans(pool: Pool, n: int) -> Picks:
    return _unscored(pool.candidates[representatives(pool.features[pool.candidates], n, pool.generator())])


def alps(pool: Pool, n: int) -> Picks:
    """`features` holds each row's surprisal at some of its tokens."""
    surprisal = normalize(pool.features[pool.candidates])
    return _unscored(pool.candidates[representatives(surprisal, n, pool.generator())])


def dmbal(pool: Pool, n: int) -> Picks:
    scores = closeness(pool.mean)
    keep = min(len(pool.candidates), max(n, round(pool.options.dmbal_factor * n)))
    unsure = pool.candidates[largest(scores[pool.candidates], keep)]
    rows = unsure[representatives(pool.features[unsure], n, pool.generator())]
    return Picks(rows, scores[rows])


def badge(pool: Pool, n: int) -> Picks:
    """k-means++ seeding on the gradients (p̄ − onehot) ⊗ features, whose inner product factorises."""
    residuals = (pool.mean - one_hot(pool.mean.argmax(1), pool.mean.shape[1])).to(pool.features)
    norms = residuals.square().sum(1) * pool.features.square().sum(1)

    def scores() -> Scores:
        generator = pool.generator()
        nearest = torch.full_like(norms, math.inf)
        row = yield norms
        while True:
            inner = (residuals @ residuals[row]) * (pool.features @ pool.features[row])
            nearest = torch.minimum(nearest, (norms + norms[row] - 2 * inner).clamp_min(0))
            # The largest weight over an exponential variate is a draw in proportion to the weights.
            variates = torch.from_numpy(generator.standard_exponential(len(norms))).to(norms)
            row = yield nearest / variates.clamp_min(1e-30)

    rows = pick_greedily(pool, n, scores()).rows
    return Picks(rows, norms[rows].sqrt())


def core_set(pool: Pool, n: int) -> Picks:
    return pick_greedily(pool, n, _distances_to_taken(pool))


def ranked_batch(pool: Pool, n: int) -> Picks:
    def scores() -> Scores:
        uncertainty = 1 - pool.mean.amax(1)
        unlabelled, size = len(pool.candidates), len(pool.candidates) + len(pool.taken)
        distances = _distances_to_taken(pool)
        nearest = next(distances)
        while True:
            alpha = unlabelled / size
            row = yield alpha * (1 - 1 / (1 + nearest)) + (1 - alpha) * uncertainty
            nearest, unlabelled = distances.send(row), unlabelled - 1

    return pick_greedily(pool, n, scores())


def _distances_to_taken(pool: Pool) -> Scores:
    """Each row's distance to the nearest labelled or picked one; while there is none, to the pool's mean."""
    # Centred, so that a large common offset does not swamp the distances in rounding.
    features = pool.features - pool.features.mean(0)
    norms = features.square().sum(1)

    def squared(rows: Tensor | list[int]) -> Tensor:
        return torch.addmm(norms[rows, None], features[rows], features.T, alpha=-2).amin(0) + norms

    nearest = torch.full_like(norms, math.inf)
    if len(pool.taken):
        for rows in pool.taken.split(128):
            nearest = torch.minimum(nearest, squared(rows))
    else:
        nearest = squared([(yield norms.sqrt())])
    while True:
        row = yield nearest.clamp_min(0).sqrt()
        nearest = torch.minimum(nearest, squared([row]))


def _unscored(rows: Tensor) -> Picks:
    return Picks(rows, torch.full(rows.shape, math.nan, device=rows.device))
