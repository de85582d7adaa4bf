"""Features, and what turns rows into them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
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


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def part(arrays: Arrays, prefix: str) -> Arrays:
    """Those that were put `under` this prefix."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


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

    def extended(self, more: "Vectors") -> "Vectors":
        students = None if self.students is None else np.vstack([self.students, more.student_logits])
        prior = self.prior and self.prior._replace(covariance=self.prior.covariance + more.dense.T @ more.dense)
        return Vectors(np.vstack([self.dense, more.dense]), vstack([self.ngrams, more.ngrams]), prior, students)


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


@dataclass(frozen=True)
class Texts:
    """For a learner that runs encoders of its own. Only a whole pool has `classes` and `suggestions`."""

    texts: tuple[str, ...]
    classes: tuple[str, ...] = ()
    """What each means, in words."""
    marks: bytes = b""
    """The `suggestions`, in a form that can be hashed."""

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        texts, classes = json.loads(arrays["texts"].tobytes())
        return cls(tuple(texts), tuple(classes), arrays["marks"].tobytes())

    def arrays(self) -> Arrays:
        parts = {"texts": json.dumps([self.texts, self.classes]).encode(), "marks": self.marks}
        return {name: np.frombuffer(values, np.uint8) for name, values in parts.items()}

    @property
    def suggestions(self) -> NDArray[np.bool_] | None:
        """[sources, rows, classes]"""
        return np.frombuffer(self.marks, bool).reshape(-1, len(self), len(self.classes)) if self.marks else None

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Any) -> "Texts":
        return Texts(tuple(self.texts[row] for row in np.arange(len(self))[rows]))


Features = Vectors | Tokens | Texts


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
