"""Strategies that spread a batch over the rows' features, and the random baseline."""

import math
from collections.abc import Callable
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from bemps_core.acquisition.arrays import chunk_rows, finite, in_chunks
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Picks, Pool, Scores, largest, pick_greedily
from bemps_core.acquisition.uncertainty import closeness

SAMPLING = ("alps", "embedding-kmeans")
"""The strategies that choose from a random sample of `most_clustered` candidates."""


def most_clustered(n: int) -> int:
    return max(10_000, 20 * n)


def random(pool: Pool, n: int) -> Picks:
    """The next free rows of one shuffle of the pool, so every batch size passes through the same labels."""
    return _unscored(pool.top(np.random.default_rng([pool.seed, 1]).random(pool.size), n).rows)


def embedding_kmeans(pool: Pool, n: int) -> Picks:
    return _unscored(representatives(pool.features, pool.sample(most_clustered(n)), n, pool.generator()))


def alps(pool: Pool, n: int) -> Picks:
    """`features` holds each row's surprisal at some of its tokens."""
    return _unscored(representatives(normalize(pool.features), pool.sample(most_clustered(n)), n, pool.generator()))


def dmbal(pool: Pool, n: int) -> Picks:
    scores = in_chunks(closeness, pool.mean)
    keep = min(len(pool.candidates), max(n, round(pool.options.dmbal_factor * n)))
    unsure = pool.candidates[largest(scores.index_select(0, pool.candidates), keep)]
    rows = representatives(pool.features, unsure, n, pool.generator())
    return Picks(rows, 1 + scores[rows].double())


def badge(pool: Pool, n: int) -> Picks:
    """k-means++ seeding on the gradients (p̄ − onehot) ⊗ features, whose inner product factorises."""
    features, generator = pool.features, pool.generator()
    residuals = (pool.mean - one_hot(pool.mean.argmax(1), pool.mean.shape[1])).to(features)
    norms: Tensor = residuals.square().sum(1) * torch.linalg.vector_norm(features, dim=1).square()
    finite(4 * norms, "The square of features")

    def draws() -> Scores:
        row, nearest = (yield norms), torch.full_like(norms, math.inf)
        while True:
            squared = norms + norms[row] - 2 * (residuals @ residuals[row]) * (features @ features[row])
            nearest = torch.minimum(nearest, squared.clamp_min(0))
            # The largest of the weights over exponential noise is a draw in proportion to them.
            row = yield nearest.double() / torch.from_numpy(generator.standard_exponential(pool.size)).to(norms.device)

    rows = pick_greedily(pool, n, draws()).rows
    return Picks(rows, norms[rows].sqrt())


def core_set(pool: Pool, n: int) -> Picks:
    return pick_greedily(pool, n, _farthest(pool, lambda nearest, picked: nearest))


def ranked_batch(pool: Pool, n: int) -> Picks:
    uncertainty = 1 - pool.mean.amax(1)

    def score(nearest: Tensor, picked: int) -> Tensor:
        alpha = (len(pool.candidates) - picked) / (len(pool.candidates) + len(pool.taken))
        return alpha * (1 - 1 / (1 + nearest)) + (1 - alpha) * uncertainty

    return pick_greedily(pool, n, _farthest(pool, score))


def _farthest(pool: Pool, score: Callable[[Tensor, int], Tensor]) -> Scores:
    """Scores from each row's distance to the nearest labelled or picked one, and the number picked so far.

    While nothing is labelled, the first distance is to the pool's mean.
    """
    # Centred, so that a large common offset does not swamp the distances in rounding.
    points = pool.features - pool.features.mean(0)
    norms = torch.linalg.vector_norm(points, dim=1).square()

    def distance_to(rows: Tensor | list[int]) -> Tensor:
        others, squares = points[rows], norms[rows, None]
        chunks = points.split(chunk_rows(points, len(rows)))
        nearest = torch.cat([torch.addmm(squares, others, chunk.T, alpha=-2).amin(0) for chunk in chunks])
        return nearest.add_(norms).clamp_min_(0).sqrt_()

    nearest = distance_to(pool.taken) if len(pool.taken) else norms.sqrt()
    for picked in count():
        to_pick = distance_to([(yield score(nearest, picked))])
        nearest = torch.minimum(nearest, to_pick) if picked or len(pool.taken) else to_pick


def _unscored(rows: Tensor) -> Picks:
    return Picks(rows, torch.full(rows.shape, math.nan, device=rows.device))
