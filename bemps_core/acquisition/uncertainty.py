"""Strategies that look only at how unsure the model is about each row."""

import math

import torch
from torch import Tensor

from bemps_core.acquisition.arrays import in_chunks
from bemps_core.acquisition.delta_q import entropy
from bemps_core.acquisition.pool import Picks, Pool, Scores, largest, pick_greedily

_CONFIGURATIONS = 256
"""`batch-bald` enumerates the batch's labels up to this many configurations, and then samples as many."""
_LEADERS = 64
"""The rows that it scores first for each pick, to learn what the others would have to beat."""
_SLACK = 1.25
"""How far the noise of sampling may have understated a row's last score."""


def max_entropy(pool: Pool, n: int) -> Picks:
    return pool.top(in_chunks(entropy, pool.mean), n)


def least_confidence(pool: Pool, n: int) -> Picks:
    return pool.top(1 - pool.mean.amax(1), n)


def margin(pool: Pool, n: int) -> Picks:
    rows, scores = pool.top(in_chunks(closeness, pool.mean), n)
    return Picks(rows, 1 + scores.double())


def closeness(probs: Tensor) -> Tensor:
    """The second likeliest class's probability less the first's: [rows, classes] -> [rows]."""
    # The zero stands in for the second class when there is only one.
    first, second = torch.nn.functional.pad(probs, (0, 1)).topk(2).values.T
    return torch.sub(second, first)


def bald(pool: Pool, n: int) -> Picks:
    """Mutual information between a row's label and the member."""
    return pool.top(in_chunks(lambda probs: entropy(probs.mT.mean(0).mT) - entropy(probs).mean(0), pool.probs), n)


def batch_bald(pool: Pool, n: int) -> Picks:
    return pick_greedily(pool, n, _conditional_information(pool))


def _conditional_information(pool: Pool) -> Scores:
    """I(y; member | the batch's labels), by which a row raises the batch's joint mutual information.

    A configuration of the batch's labels matters only through its chance and the members' weights given it.
    A row's information only falls as the batch grows, so it is worked out again only if it could still be the best.
    """
    probs, generator = pool.probs, pool.generator()
    members, _, classes = probs.shape
    member_entropy = entropy(probs)
    by_class = probs.permute(2, 0, 1).contiguous()
    chances, weights = probs.new_ones(1), probs.new_full((1, members), 1 / members)
    scores = probs.new_full((pool.size,), -math.inf).index_fill_(0, pool.candidates, math.inf)

    def update(rows: Tensor) -> None:
        for some in rows.split(max(1, 2**18 // (len(weights) * classes))):
            mixed = entropy((weights @ by_class.index_select(2, some)).movedim(0, -1))
            scores[some] = chances @ mixed - chances @ weights @ member_entropy[:, some]

    while True:
        leaders = largest(scores, min(_LEADERS, int((scores > -math.inf).sum())))
        update(leaders)
        update((_SLACK * scores > scores[leaders].amax()).nonzero()[:, 0])
        row = yield scores
        scores[row] = -math.inf

        joint = (weights[:, None] * probs[:, row].T).flatten(0, 1)
        chances = chances.repeat_interleave(classes) * joint.sum(1)
        keep = chances.nonzero()[:, 0]
        if len(keep) > _CONFIGURATIONS:
            # Systematic resampling: unbiased, with less noise than independent draws.
            spots = (torch.arange(_CONFIGURATIONS).to(chances) + generator.random()) / _CONFIGURATIONS
            drawn = torch.searchsorted(chances[keep].cumsum(0), spots).clamp_max(len(keep) - 1)
            keep, counts = keep[drawn].unique(return_counts=True)
            chances = counts.to(chances)
        else:
            chances = chances[keep]
        chances, weights = chances / chances.sum(), joint[keep] / joint[keep].sum(1, keepdim=True)
        # Weights this small change nothing, and arithmetic on denormal numbers is very slow.
        weights[weights < 1e-12] = 0
