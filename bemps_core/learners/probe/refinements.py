"""What makes a head better than plain logistic regression: layer weights, self-training and calibration."""

import math
from dataclasses import replace

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import one_hot

from bemps_core.features.base import Vectors
from bemps_core.learners.probe.logistic import Head, product

_WEIGHED_LABELS, _WEIGHING_STEPS = 600, 12
_STEPS, _SHARPNESS, _RIDGE = 2, 2.0, 0.3
"""Of self-training."""
_BOUNDS = (math.log(0.05), math.log(20))
_PRIOR_VARIANCE = 0.25
_HARDNESS_POWER, _POWER_WITH_STUDENTS = 0.7, 1.2
"""Fitted on validation rows; see docs/strategies.md."""


def layer_weights(blocks: list[Tensor], targets: Tensor, weights: Tensor, classes: int) -> Tensor:
    """Each block's share of the prior variance, from its labelled rows [labels, width]: [blocks], summing to 1.

    The labels, one-hot, are taken as a Gaussian process with the covariance Σ_b θ_b Z_b Z_bᵀ + θ_0 noise. Unlike
    cross-validation, this likelihood holds however the rows were chosen. MacKay's (1992) fixed point maximises it.
    """
    outputs = (one_hot(targets[:_WEIGHED_LABELS], classes) - 1 / classes) * classes**0.5
    kernels = torch.stack(
        [
            *(block[:_WEIGHED_LABELS] @ block[:_WEIGHED_LABELS].T for block in blocks),
            (1 / weights[:_WEIGHED_LABELS]).diag(),
        ]
    )
    flat = kernels.flatten(1)
    theta = even = torch.tensor([1 / len(blocks)] * len(blocks) + [0.5])
    for _ in range(_WEIGHING_STEPS):
        inverse = torch.cholesky_inverse(torch.linalg.cholesky((theta @ flat).view_as(kernels[0]) + 0.05))
        dual = inverse @ outputs
        explained = theta.square() * (flat @ (dual @ dual.T).flatten())
        freedom = theta * (flat @ inverse.flatten()) * (classes - 1)
        # One imagined observation at the even split keeps a handful of labels from ruling a block out.
        theta = (explained + even) / (freedom + 1)
    # Neighbouring depths stand in for each other, so the evidence spreads itself more than prediction wants.
    sharpened = theta[:-1].square()
    return sharpened / sharpened.sum()


def self_train(heads: list[Head], pool: Vectors, covariance: Tensor, shares: Tensor) -> list[Head]:
    """Each head by itself, but in the same passes over the pool.

    The head labels the pool, and a linear discriminant is fitted to those labels. With thousands of rows it sees in
    which directions a class varies within itself, which a few labels cannot show. The result is the mean of the two.
    """
    rows, count = pool.tensor, len(heads)
    # A pool with fewer rows than columns would only be learnt by heart.
    ridge = ((_RIDGE + (rows.shape[1] / len(rows)) ** 2) / shares.clamp_min(1e-4)).diag()
    total = torch.linalg.cholesky(covariance + ridge)
    side_by_side = Head(*(torch.cat(parts, -1) for parts in zip(*map(Head.parts, heads), strict=True)))
    current = logits = side_by_side.logits(pool).unflatten(1, (count, -1))  # [rows, heads, classes]
    for _ in range(_STEPS):
        probs = (_SHARPNESS * current).softmax(2).clamp_min(1e-12)
        sizes = probs.sum(0)[..., None]
        means = (probs.flatten(1).T @ rows).unflatten(0, (count, -1)) / sizes  # [heads, classes, width]
        # The covariance within classes is the total less Σ size · mean meanᵀ, so Woodbury's identity inverts it.
        solved = torch.cholesky_solve(means.flatten(0, 1).T, total).T.reshape_as(means)
        dense = torch.linalg.solve(torch.eye(sizes.shape[1]) - solved @ (sizes * means).mT, solved)
        intercept = -(means * dense).sum(2) / 2
        scores = product(rows, dense.flatten(0, 1).T).view_as(logits) + intercept
        # Its labels were guesses, so its own confidence means nothing: it gets the head's spread.
        scales = _spread(logits) / _spread(scores).clamp_min(1e-12)
        current = (logits + scales[:, None] * scores) / 2
    return [
        replace(head, dense=head.dense + scale * weights.T, intercept=head.intercept + scale * bias).scaled(0.5)
        for head, scale, weights, bias in zip(heads, scales, dense, intercept, strict=True)
    ]


def _spread(logits: Tensor) -> Tensor:
    return (logits - logits.mean(2, keepdim=True)).square().mean((0, 2)).sqrt()


def temperature(held_out: Tensor, targets: Tensor, pool: Tensor, has_students: bool = False) -> float:
    """The factor for a head's logits, from cross-validated ones and the pool's: [rows, classes] each.

    Cross-validation alone is too gloomy about actively chosen rows: each was chosen because the others did not
    explain it. The error grows with how much harder they are than the pool's, and vanishes for random labels.
    It is larger where the model owes much to suggestions, whose errors the chosen rows seek out.
    """
    right = held_out.argmax(1) == targets

    def loss(log_scale: float) -> float:
        top = _confidences(held_out, math.exp(log_scale)).clamp(1e-6, 1 - 1e-6)
        return log_scale**2 / (2 * _PRIOR_VARIANCE) - float(torch.where(right, top, 1 - top).log().sum())

    scale = math.exp(minimize_scalar(loss, bounds=_BOUNDS, options={"xatol": 1e-3}).x)
    hardness = float(_confidences(pool, scale).mean() / _confidences(held_out, scale).mean())
    return float(scale * hardness ** (_POWER_WITH_STUDENTS if has_students else _HARDNESS_POWER))


def _confidences(logits: Tensor, scale: float) -> Tensor:
    return (scale * logits).softmax(1).amax(1)
