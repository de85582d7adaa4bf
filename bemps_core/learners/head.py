"""Rows as a linear head sees them, and the head itself."""

from dataclasses import dataclass
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor

from bemps_core.learners.base import Arrays

_SAMPLE = 20_000


def pool_sample(rows: int, most: int = _SAMPLE) -> slice:
    """Evenly spaced rows, enough to describe a pool of any size."""
    return slice(None, None, -(-rows // most))


def product(rows: Tensor, weights: Tensor) -> Tensor:
    """rows @ weights. With few classes it is three times as fast when each class's weights lie together."""
    return rows @ weights.T.contiguous().T


@dataclass(frozen=True)
class Rows:
    dense: Tensor
    """[rows, width]"""
    ngrams: csr_array
    """[rows, vocabulary]; a table's vocabulary is empty."""

    @classmethod
    def of(cls, inputs: Arrays, split: str) -> "Rows":
        dense = torch.from_numpy(inputs[split])
        if "idf" not in inputs:
            return cls(dense, csr_array((len(dense), 0), dtype="float32"))
        parts = tuple(inputs[f"{split}_{part}"] for part in ("data", "indices", "indptr"))
        return cls(dense, csr_array(parts, shape=(len(dense), len(inputs["idf"]))))

    def arrays(self, split: str) -> Arrays:
        parts = {f"{split}_{part}": getattr(self.ngrams, part) for part in ("data", "indices", "indptr")}
        return {split: self.dense.numpy(), **parts}

    def __getitem__(self, rows: Any) -> "Rows":
        return Rows(self.dense[rows], self.ngrams[rows])


@dataclass(frozen=True)
class Head:
    dense: Tensor
    """[width, classes]"""
    ngrams: Tensor
    """[vocabulary, classes]"""
    intercept: Tensor
    """[classes]"""

    @classmethod
    def of(cls, weights: Arrays) -> "Head":
        return cls(*(torch.from_numpy(weights[name]) for name in ("dense", "ngrams", "intercept")))

    def arrays(self) -> Arrays:
        return {name: value.numpy() for name, value in vars(self).items()}

    def logits(self, rows: Rows) -> Tensor:
        return product(rows.dense, self.dense) + torch.from_numpy(rows.ngrams @ self.ngrams.numpy()) + self.intercept

    def scaled(self, factor: float) -> "Head":
        return Head(factor * self.dense, factor * self.ngrams, factor * self.intercept)
