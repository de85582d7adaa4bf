"""Class names as a first classifier, before any label."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

_NEIGHBOURS = 20
_STEPS = 3
_SHARPNESS = 3.0


def name_weights(names: Tensor, pool: Tensor) -> Tensor:
    """Weights that score a row for each class, from embedded names and rows: [width, classes].

    A name is not phrased like a row, so it is moved towards its nearest rows, and then by a few steps of soft
    k-means, tethered to where it began. The scores have a spread of 1 over the pool.
    """
    anchors = normalize(names - names.mean(0))
    nearest = (anchors @ pool.T).topk(min(_NEIGHBOURS, len(pool))).indices
    centres = normalize(normalize(pool[nearest].mean(1)) + anchors)
    for _ in range(_STEPS):
        scores = pool @ centres.T
        members = (_SHARPNESS * scores / _spread(scores)).softmax(1)
        centres = normalize(normalize(members.T @ pool) + anchors / 2)
    weights = (centres - centres.mean(0)).T
    return weights / _spread(pool @ weights)


def _spread(scores: Tensor) -> Tensor:
    return torch.std(scores, correction=0).clamp_min(1e-6)
