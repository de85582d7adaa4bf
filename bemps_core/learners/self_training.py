"""Learning from the unlabelled rows.

The head labels the pool, and a linear discriminant is fitted to those labels. With thousands of rows it sees in which
directions a class varies within itself, which a few labels cannot show. The result is the mean of the two.
"""

import torch
from torch import Tensor

from bemps_core.learners.head import Head, Rows, product

_STEPS = 2
_SHARPNESS = 2.0
_RIDGE = 0.3


def self_train(heads: list[Head], pool: Rows, scatter: Tensor, shares: Tensor) -> list[Head]:
    """Each head by itself, but in the same passes over the pool. `scatter` is pool.denseᵀ pool.dense."""
    rows, count = pool.dense, len(heads)
    # A pool with fewer rows than columns would only be learnt by heart.
    ridge = ((_RIDGE + (rows.shape[1] / len(rows)) ** 2) / shares.clamp_min(1e-4)).diag()
    total = torch.linalg.cholesky(scatter + ridge)
    side_by_side = Head(*(torch.cat(parts, -1) for parts in zip(*(vars(head).values() for head in heads), strict=True)))
    current = logits = side_by_side.logits(pool).unflatten(1, (count, -1))  # [rows, heads, classes]
    for _ in range(_STEPS):
        probs = (_SHARPNESS * current).softmax(2).clamp_min(1e-12)
        sizes = probs.sum(0)[..., None]
        means = (probs.flatten(1).T @ rows).unflatten(0, (count, -1)) / sizes  # [heads, classes, width]
        # The scatter within classes is the total less Σ size · mean meanᵀ, so Woodbury's identity inverts it.
        solved = torch.cholesky_solve(means.flatten(0, 1).T, total).T.reshape_as(means)
        dense = torch.linalg.solve(torch.eye(sizes.shape[1]) - solved @ (sizes * means).mT, solved)
        intercept = -(means * dense).sum(2) / 2
        scores = product(rows, dense.flatten(0, 1).T).view_as(logits) + intercept
        # Its labels were guesses, so its own confidence means nothing: it gets the head's spread.
        scales = _spread(logits) / _spread(scores).clamp_min(1e-12)
        current = (logits + scales[:, None] * scores) / 2
    return [
        Head(head.dense + scales[k] * dense[k].T, head.ngrams, head.intercept + scales[k] * intercept[k]).scaled(0.5)
        for k, head in enumerate(heads)
    ]


def _spread(logits: Tensor) -> Tensor:
    return (logits - logits.mean(2, keepdim=True)).square().mean((0, 2)).sqrt()
