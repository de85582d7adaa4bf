"""Which depths of the encoder suit the task, by marginal likelihood.

The labels, one-hot, are taken as a Gaussian process with the covariance Σ_b θ_b Z_b Z_bᵀ + θ_0 noise. Unlike
cross-validation, this likelihood holds however the rows were chosen. MacKay's (1992) fixed point maximises it.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

_LABELS = 600
_STEPS = 12


def block_shares(blocks: list[Tensor], targets: Tensor, weights: Tensor, classes: int) -> Tensor:
    """Each block's share of the prior variance, from its labelled rows [labels, width]: [blocks], summing to 1."""
    outputs = (one_hot(targets[:_LABELS], classes) - 1 / classes) * classes**0.5
    kernels = torch.stack([*(block[:_LABELS] @ block[:_LABELS].T for block in blocks), (1 / weights[:_LABELS]).diag()])
    flat = kernels.flatten(1)
    theta = even = torch.tensor([1 / len(blocks)] * len(blocks) + [0.5])
    for _ in range(_STEPS):
        inverse = torch.cholesky_inverse(torch.linalg.cholesky((theta @ flat).view_as(kernels[0]) + 0.05))
        dual = inverse @ outputs
        explained = theta.square() * (flat @ (dual @ dual.T).flatten())
        freedom = theta * (flat @ inverse.flatten()) * (classes - 1)
        # One imagined observation at the even split keeps a handful of labels from ruling a block out.
        theta = (explained + even) / (freedom + 1)
    # Neighbouring depths stand in for each other, so the evidence spreads itself more than prediction wants.
    sharpened = theta[:-1].square()
    return sharpened / sharpened.sum()
