"""MC-dropout members (Gal and Ghahramani 2016)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def freeze_dropout(network: nn.Module, generator: np.random.Generator, longest: int) -> None:
    """Give each dropout layer of a network in evaluation mode one mask, the same for every row.

    ΔQ relates a member's answers on two rows, so a member must be one function, not a new draw for each row.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Dropout) and 0 < layer.p < 1:
            layer.register_forward_hook(_Mask(int(generator.integers(2**63)), longest))


class _Mask:
    def __init__(self, seed: int, longest: int) -> None:
        self.seed, self.longest = seed, longest
        self.mask: Tensor | None = None

    def __call__(self, layer: Any, inputs: Any, output: Tensor) -> Tensor:
        if output.ndim > 3:  # Attention weights, whose width changes with the batch.
            return output
        if self.mask is None:
            kept = np.random.default_rng(self.seed).random((self.longest, output.shape[-1])) >= layer.p
            self.mask = torch.from_numpy(kept / (1 - layer.p)).to(output)
        return output * (self.mask[: output.shape[1]] if output.ndim == 3 else self.mask[0])
