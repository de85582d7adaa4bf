"""Length-sorted batches, each padded only to its longest row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bemps_core.learners.base import Arrays, Split


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]
    """[rows, longest], padded with zeros."""
    lengths: NDArray[np.int32]

    @classmethod
    def of(cls, inputs: Arrays, split: Split) -> "Tokens":
        return cls(inputs[split], inputs[f"{split}_lengths"])

    def batches(
        self, rows: NDArray[np.int64], budget: int, device: str
    ) -> Iterator[tuple[NDArray[np.int64], dict[str, Tensor]]]:
        """Pieces of at most `budget` tokens (or one row): their positions in `rows`, and a network's inputs."""
        order = np.argsort(-self.lengths[rows], kind="stable")
        while len(order):
            width = int(self.lengths[rows[order[0]]])
            piece, order = np.split(order, [max(1, budget // width)])
            ids = torch.from_numpy(self.ids[rows[piece], :width])
            mask = torch.from_numpy(np.arange(width) < self.lengths[rows[piece], None])
            yield (
                piece,
                {"input_ids": ids.to(device, torch.long), "attention_mask": mask.to(device, torch.long)},
            )
