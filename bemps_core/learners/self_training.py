"""Learning from the unlabelled rows.

The head labels the pool, and a linear discriminant is fitted to those labels. With thousands of rows it sees in which
directions a class varies within itself, which a few labels cannot show. The result is the mean of the two.
"""

import torch
from torch import Tensor

from bemps_core.learners.head import Head, product

_STEPS = 2
_SHARPNESS = 2.0
_RIDGE = 0.3


def self_train(head: Head, logits: Tensor, rows: Tensor, scatter: Tensor, shares: Tensor) -> Head:
    """`logits` are the head's on `rows` [rows, width], and `scatter` is rowsᵀ rows."""
    current = logits
    # A pool with fewer rows than columns would only be learnt by heart.
    ridge = ((_RIDGE + (rows.shape[1] / len(rows)) ** 2) / shares.clamp_min(1e-4)).diag()
    total = torch.linalg.cholesky(scatter + ridge)
    for _ in range(_STEPS):
        probs = (_SHARPNESS * current).softmax(1).clamp_min(1e-12)
        sizes = probs.sum(0)
        means = (probs.T @ rows).T / sizes
        # The scatter within classes is the total less Σ size · mean meanᵀ, so Woodbury's identity inverts it.
        solved = torch.cholesky_solve(means, total)
        dense = torch.linalg.solve(torch.eye(len(sizes)) - sizes[:, None] * (means.T @ solved), solved, left=False)
        intercept = -(means * dense).sum(0) / 2
        scores = product(rows, dense) + intercept
        # Its labels were guesses, so its own confidence means nothing: it gets the head's spread.
        scale = _spread(logits) / _spread(scores).clamp_min(1e-12)
        current = (logits + scale * scores) / 2
    return Head(head.dense + scale * dense, head.ngrams, head.intercept + scale * intercept).scaled(0.5)


def _spread(logits: Tensor) -> Tensor:
    return logits.var(1, correction=0).mean().sqrt()
