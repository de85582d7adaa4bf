"""Strategies that spread a batch over the rows' features, and the random baseline."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from bemps_core.acquisition.arrays import finite, in_chunks
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Picks, Pool, Scores, largest, pick_greedily
from bemps_core.acquisition.uncertainty import closeness

_PROPOSALS = 16
Score = Callable[[Tensor, Tensor, int], Tensor]
"""From rows, their distances and the number picked so far. It rises with the distance, and is linear in that number."""

_CHUNK_ROWS = {"cpu": 1024, "cuda": 65_536}
_AXES = 48


def random(pool: Pool, n: int) -> Picks:
    """The next free rows of one shuffle of the pool, so every batch size passes through the same labels."""
    return _unscored(pool.top(np.random.default_rng([pool.seed, 1]).random(pool.size), n).rows)


def embedding_kmeans(pool: Pool, n: int) -> Picks:
    return _unscored(representatives(pool.features, pool.candidates, n, pool.generator()))


def alps(pool: Pool, n: int) -> Picks:
    """`features` holds each row's surprisal at some of its tokens."""
    return _unscored(representatives(normalize(pool.features), pool.candidates, n, pool.generator()))


def dmbal(pool: Pool, n: int) -> Picks:
    scores = in_chunks(closeness, pool.mean)
    keep = min(len(pool.candidates), max(n, round(pool.options.dmbal_factor * n)))
    unsure = pool.candidates[largest(scores.index_select(0, pool.candidates), keep)]
    rows = unsure[representatives(pool.features_of(unsure), torch.arange(keep).to(unsure), n, pool.generator())]
    return Picks(rows, 1 + scores[rows].double())


def badge(pool: Pool, n: int) -> Picks:
    """k-means++ seeding on the gradients (p̄ − onehot) ⊗ features, whose inner product factorises.

    A row's distance to the batch only falls. So rows are proposed by distances that are out of date, and accepted
    by the share that is left of them, which gives the same draw without a pass over the pool.
    """
    features, generator = pool.features, pool.generator()
    residuals = (pool.mean - one_hot(pool.mean.argmax(1), pool.mean.shape[1])).to(features)
    norms: Tensor = residuals.square().sum(1) * torch.linalg.vector_norm(features, dim=1).square()
    finite(4 * norms, "The square of features")
    batch = pool.top(norms, 1).rows

    def squared(rows: Tensor | slice) -> Tensor:
        inner: Tensor = (residuals[rows] @ residuals[batch].T) * (features[rows] @ features[batch].T)
        return (norms[rows, None] + norms[batch] - 2 * inner).amin(1).clamp_min(0).double()

    bounds, proposals = torch.zeros_like(norms).double(), _PROPOSALS
    bounds[pool.candidates] = squared(slice(None))[pool.candidates]
    while len(batch) < n:
        bounds[batch] = 0
        if (total := bounds.cumsum(0))[-1] == 0:  # All that is left is like a row of the batch.
            batch = torch.cat([batch, pool.candidates[~torch.isin(pool.candidates, batch)][: n - len(batch)]])
            break
        spots, chances = torch.from_numpy(generator.random((2, proposals))).to(bounds)
        rows = torch.searchsorted(total, spots * total[-1], right=True).clamp_max_(pool.size - 1)
        actual = torch.minimum(squared(rows), bounds[rows])
        accepted, bounds[rows] = rows[chances * bounds[rows] < actual][:1], actual
        batch, proposals = torch.cat([batch, accepted]), _PROPOSALS if len(accepted) else min(2 * proposals, 2**14)
    return Picks(batch, norms[batch].sqrt())


def core_set(pool: Pool, n: int) -> Picks:
    return _pick_farthest(pool, n, lambda rows, nearest, picked: nearest)


def ranked_batch(pool: Pool, n: int) -> Picks:
    uncertainty = 1 - pool.mean.amax(1)

    def score(rows: Tensor, nearest: Tensor, picked: int) -> Tensor:
        alpha = (len(pool.candidates) - picked) / (len(pool.candidates) + len(pool.taken))
        return alpha * (1 - 1 / (1 + nearest)) + (1 - alpha) * uncertainty.index_select(0, rows)

    return _pick_farthest(pool, n, score)


def _unscored(rows: Tensor) -> Picks:
    return Picks(rows, torch.full(rows.shape, math.nan, device=rows.device))


def _pick_farthest(pool: Pool, n: int, score: Score) -> Picks:
    """While nothing is labelled, the first distance is to the pool's mean.

    A distance only falls. So a shortlist is enough, if its picks beat the most that any row outside it could score.
    """
    features, free = pool.features, pool.candidates
    taken = features[pool.taken] if len(pool.taken) else features.mean(0, keepdim=True)
    step, origin = _CHUNK_ROWS.get(features.device.type, _CHUNK_ROWS["cpu"]), taken.mean(0)
    nearest, is_exact = _overestimate(features, taken, step)[free], torch.zeros_like(free, dtype=torch.bool)

    def scores(places: Tensor) -> Scores:
        rows, near = free[places], nearest[places]
        # Centred, so that a large common offset does not swamp the distances in rounding.
        points = features[rows] - origin
        norms = points.square().sum(1)
        for picked in range(n):
            row = yield score(rows, near, picked)
            to_it = torch.addmv(norms + norms[row], points, points[row], alpha=-2).clamp_min_(0).sqrt_()
            near = torch.minimum(near, to_it) if picked or len(pool.taken) else to_it

    keep = min(40 * n, len(free)) if len(pool.taken) else len(free)
    while True:
        bounds = torch.maximum(score(free, nearest, 0), score(free, nearest, n - 1))
        places = largest(bounds, keep)
        if not is_exact[places].all():
            doubtful = largest(bounds, min(2 * keep, len(free)))
            for chunk in doubtful[~is_exact[doubtful]].split(step):
                nearest[chunk], is_exact[chunk] = _distances(features[free[chunk]] - origin, taken - origin), True
            continue
        picks = pick_greedily(replace(pool, candidates=torch.arange(keep).to(places)), n, scores(places))
        if keep == len(free) or picks.scores.min() > bounds[places].min():
            return Picks(free[places[picks.rows]], picks.scores)
        keep = min(4 * keep, len(free))


def _distances(rows: Tensor, others: Tensor) -> Tensor:
    squared = torch.addmm(others.square().sum(1, keepdim=True), others, rows.T, alpha=-2).amin(0)
    return (squared + rows.square().sum(1)).clamp_min_(0).sqrt_()


def _overestimate(features: Tensor, taken: Tensor, step: int) -> Tensor:
    """Each row's distance to the one of `taken` that looks nearest along their main axes."""
    centred = (taken - (origin := taken.mean(0))).float()
    axes = centred[:_AXES].T
    for _ in range(2):
        axes = torch.linalg.qr(centred.T @ (centred @ axes)).Q
    points = centred @ axes
    offsets = points.square().sum(1, keepdim=True) + 2 * points @ (origin.float() @ axes)[:, None]
    numbers, mask = torch.arange(len(taken)).to(points.device, torch.int32)[:, None], 2 ** len(taken).bit_length() - 1
    distances = []
    for chunk in features.split(step):
        # With each one's number in the last bits of its score, a minimum does the work of a far slower argmin.
        scored = torch.addmm(offsets, points, (chunk.float() @ axes).T, alpha=-2)
        guesses = scored.view(torch.int32).bitwise_and_(~mask).bitwise_or_(numbers).view(torch.float32).amin(0)
        guessed = taken.index_select(0, (guesses.view(torch.int32) & mask).clamp_max_(len(taken) - 1))
        distances.append(torch.linalg.vector_norm(guessed.sub_(chunk), dim=1))
    return torch.cat(distances) * (1 + 1e-4)
