"""Features, and what turns rows into them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

if TYPE_CHECKING:
    import pandas as pd

    from bemps_core.encoders.transformer import Encoder

Arrays = dict[str, NDArray[Any]]
"""An object as a safetensors file holds it."""
Floats = NDArray[np.float32]

_SAMPLE = 20_000
_SPARSE_PARTS = ("data", "indices", "indptr")


def pool_sample(rows: int, most: int = _SAMPLE) -> slice:
    """Evenly spaced rows, enough to describe a pool of any size."""
    return slice(None, None, -(-rows // most))


class TextPrior(NamedTuple):
    """What a linear head can know of a pool of texts before it has any label."""

    blocks: NDArray[np.int64]
    """The depth of the encoder that each column comes from: [width]."""
    names: Floats
    """Weights that score a row for each class by the class's name: [width, classes]."""
    covariance: Floats
    """denseᵀ dense over `pool_sample`: [width, width]."""


@dataclass(frozen=True)
class Vectors:
    dense: Floats
    """[rows, width]"""
    ngrams: csr_array
    """[rows, vocabulary]; a table's vocabulary is empty."""
    prior: TextPrior | None = None
    """Only a whole pool of texts has one."""
    students: Floats | None = None
    """The logits of each source's student, if there are suggestions: [rows, sources × classes]."""

    @classmethod
    def of(cls, dense: Floats) -> Self:
        return cls(dense, csr_array((len(dense), 0), dtype="float32"))

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        shape = len(arrays["dense"]), int(arrays["vocabulary"][0])
        prior = TextPrior(*(arrays[name] for name in TextPrior._fields)) if "blocks" in arrays else None
        ngrams = csr_array(tuple(arrays[part] for part in _SPARSE_PARTS), shape=shape)
        return cls(arrays["dense"], ngrams, prior, arrays.get("students"))

    def arrays(self) -> Arrays:
        arrays = {"dense": self.dense, "vocabulary": np.array(self.ngrams.shape[1:])}
        arrays |= {part: getattr(self.ngrams, part) for part in _SPARSE_PARTS}
        arrays |= {} if self.students is None else {"students": self.students}
        return arrays | (self.prior._asdict() if self.prior else {})

    @property
    def tensor(self) -> Tensor:
        return torch.from_numpy(self.dense)

    @property
    def student_logits(self) -> Tensor:
        return torch.zeros(len(self), 0) if self.students is None else torch.from_numpy(self.students)

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Any) -> "Vectors":
        students = None if self.students is None else self.students[rows]
        return Vectors(self.dense[rows], self.ngrams[rows], students=students)


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]
    """[rows, longest], padded with zeros."""
    lengths: NDArray[np.int32]

    @classmethod
    def of(cls, rows: list[list[int]]) -> Self:
        lengths = np.array([len(ids) for ids in rows], np.int32)
        matrix = np.zeros((len(rows), lengths.max(initial=0)), np.int32)
        matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = [token for ids in rows for token in ids]
        return cls(matrix, lengths)

    def arrays(self) -> Arrays:
        return {"ids": self.ids, "lengths": self.lengths}

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> "Tokens":
        return Tokens(self.ids[rows], self.lengths[rows])


Features = Vectors | Tokens


class Featurized(NamedTuple):
    featurizer: "Featurizer"
    pool: Features
    test: Features
    truncated: int = 0
    """The pool's texts that are longer than the encoder reads."""


class Featurizer(ABC):
    """Rows are a frame with the one column `text`, or with a table's features."""

    encoder: "Encoder | None"

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def transform(self, rows: "pd.DataFrame") -> Features:
        """A row's features never depend on the other rows."""

    def with_weights(self, weights: Floats) -> tuple["Featurizer", Floats]:
        """The same linear model, in a form that says less about the pool: [width, classes]."""
        return self, weights

    def without_ngrams(self) -> "Featurizer":
        return self


class PoolFeaturizer(Featurizer):
    """One that is made from the rows alone."""

    @classmethod
    @abstractmethod
    def fit(cls, encoder: Any, pool: "pd.DataFrame", test: "pd.DataFrame", classes: Sequence[str]) -> Featurized:
        """Learn from the pool alone, and transform both. `classes` says what each class means, in words."""

    @classmethod
    @abstractmethod
    def load(cls, encoder: Any, arrays: Arrays) -> Self: ...
