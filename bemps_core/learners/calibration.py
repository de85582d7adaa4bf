"""A temperature under which the head's confidence matches its accuracy on typical rows."""

import math

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

_BOUNDS = (math.log(0.05), math.log(20))
_PRIOR_VARIANCE = 0.25
_HARDNESS_POWER = 0.7
"""Fitted on validation rows; see docs/strategies.md."""


def temperature(held_out: Tensor, targets: Tensor, pool: Tensor) -> float:
    """The factor for a head's logits, from cross-validated ones and the pool's: [rows, classes] each.

    Cross-validation alone is too gloomy about actively chosen rows: each was chosen because the others did not
    explain it. The error grows with how much harder they are than the pool's, and vanishes for random labels.
    """
    right = held_out.argmax(1) == targets

    def loss(log_scale: float) -> float:
        top = _confidences(held_out, math.exp(log_scale)).clamp(1e-6, 1 - 1e-6)
        return log_scale**2 / (2 * _PRIOR_VARIANCE) - float(torch.where(right, top, 1 - top).log().sum())

    scale = math.exp(minimize_scalar(loss, bounds=_BOUNDS, options={"xatol": 1e-3}).x)
    hardness = float(_confidences(pool, scale).mean() / _confidences(held_out, scale).mean())
    return float(scale * hardness**_HARDNESS_POWER)


def _confidences(logits: Tensor, scale: float) -> Tensor:
    return (scale * logits).softmax(1).amax(1)
