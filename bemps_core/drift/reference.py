"""What new rows are compared with: a sample of the pool in a project, and a blurred summary of it in an export."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bemps_core.data.values import fingerprints
from bemps_core.drift import FEWEST_NEW, FEWEST_POOL, Unlike
from bemps_core.drift.columns import steady_columns
from bemps_core.drift.moments import Moments
from bemps_core.drift.scores import (
    BLURRED_TABLE,
    BLURRED_TEXTS,
    DIRECTION,
    Scores,
    by_direction,
    by_distance,
    halves_of,
    keeps_its_shape,
)
from bemps_core.encoders.transformer import Encoder
from bemps_core.features.base import Arrays, Floats
from bemps_core.features.table import TableFeaturizer
from bemps_core.features.text import embeddings

SUMMARISED = 4000
"""The pool's rows in an export's summary. A project compares with half as many, since it has no noise to outweigh."""
_TESTED, _WIDTH, _EXAMPLES, _CELLS, _CHARACTERS = 1000, 384, 3, 3, 100


class Space(NamedTuple):
    """Where rows are compared: among the pretrained encoder's embeddings, or a table's features."""

    reader: Encoder | TableFeaturizer

    @property
    def is_text(self) -> bool:
        return isinstance(self.reader, Encoder)

    @property
    def columns(self) -> list[str]:
        return ["text"] if isinstance(self.reader, Encoder) else list(self.reader.scaling)

    def vectors(self, rows: pd.DataFrame) -> Floats:
        """Features beyond the first `_WIDTH` are added to those, which bounds the cost."""
        if isinstance(self.reader, Encoder):
            wide = embeddings(self.reader, rows["text"].tolist())
        else:
            wide = self.reader.transform(rows).dense
        narrow = wide[:, :_WIDTH].copy()
        for part in np.hsplit(wide, range(_WIDTH, wide.shape[1], _WIDTH))[1:]:
            narrow[:, : part.shape[1]] += part
        return narrow

    def examples(self, rows: pd.DataFrame) -> list[str]:
        """The first of these rows: their texts, or their cells in the columns that most set all of them apart."""
        if isinstance(self.reader, Encoder):
            return [_quoted(text) for text in rows["text"][:_EXAMPLES]]
        apart = {
            name: float(np.linalg.norm(TableFeaturizer({name: facts}).transform(rows).dense.mean(0)))
            for name, facts in self.reader.scaling.items()
            if rows[name].dtype != object  # An embedding says nothing to a person.
        }
        shown = rows[sorted(apart, key=lambda name: -apart[name])[:_CELLS]][:_EXAMPLES]
        cells = (
            ", ".join(f"{_quoted(name)}: {_quoted(cell)}" for name, cell in row.items()) for _, row in shown.iterrows()
        )
        return [f"data row {at + 1}" + f" ({some})" * bool(some) for at, some in zip(shown.index, cells, strict=True)]


class Reference(ABC):
    space: Space

    @property
    @abstractmethod
    def halves(self) -> list[Moments]: ...

    @abstractmethod
    def scores(self, new: Floats) -> list[Scores]:
        """The first are `by_direction`."""

    @abstractmethod
    def summary(self) -> "Summary": ...

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """Which of these fingerprints are known to be of the pool's own rows."""
        return np.zeros(len(keys), bool)

    def unlike(self, inputs: pd.DataFrame) -> Unlike | None:
        """What is found in a sample of these rows, which are as `read_inputs` gives them."""
        readable = np.flatnonzero(inputs.notna().any(axis="columns"))
        sample = inputs.iloc[np.random.default_rng(0).permutation(readable)[:_TESTED]][self.space.columns]
        keys, first, copies = np.unique(fingerprints(sample), return_index=True, return_counts=True)
        if (~(is_held := self.holds(keys))).sum() < FEWEST_NEW:
            return None
        scores = self.scores(vectors := self.space.vectors(rows := sample.iloc[first]))
        for one in scores:
            one.new[is_held] = one.new[is_held].clip(max=np.quantile(one.pool, 0.85))  # Short of every tail.
        shares = [one.unlike_share(copies) for one in scores]
        # Some direction shows even a full stop that every text has gained.
        is_only_form = self.space.is_text and scores[0].have_all_risen and keeps_its_shape(vectors, self.halves)
        if not any(shares[1:] if is_only_form else shares):
            return None
        share = max(shares)
        ranked = np.argsort(-np.sum([one.new for one in scores], 0))[: max(_EXAMPLES, round(share * len(rows) / 2))]
        return Unlike(len(readable), share, self.space.examples(rows.iloc[ranked]), isinstance(self, Summary))


@dataclass
class Summary(Reference):
    """docs/model.md says what it holds, and must be kept true."""

    space: Space
    blurred: list[Moments]

    @classmethod
    def load(cls, encoder: Encoder | None, arrays: Arrays) -> Self:
        halves = zip(*(arrays[name] for name in Moments._fields), strict=True)
        return cls(Space(encoder or TableFeaturizer.load(None, arrays)), [Moments(*half) for half in halves])

    def arrays(self) -> Arrays:
        arrays = dict(zip(Moments._fields, map(np.array, zip(*self.halves, strict=True)), strict=True))
        return arrays | ({} if isinstance(reader := self.space.reader, Encoder) else reader.arrays())

    @property
    def halves(self) -> list[Moments]:
        return self.blurred

    def scores(self, new: Floats) -> list[Scores]:
        return [by_direction(new, self.halves, BLURRED_TEXTS if self.space.is_text else BLURRED_TABLE)]

    def summary(self) -> Self:
        return self


@dataclass
class Sample(Reference):
    """Nothing is encoded until there are new rows to compare."""

    space: Space
    rows: pd.DataFrame
    keys: np.ndarray
    """The fingerprints of all the pool's rows."""

    @classmethod
    def of(
        cls, rows: pd.DataFrame, pool: Iterable[pd.DataFrame], encoder: Encoder | None, types: dict[str, Any]
    ) -> Self | None:
        """`rows` are some of the `pool`'s inputs in a random order, under their positions. Too few give None."""
        if not (columns := ["text"] if encoder else steady_columns(rows, types)):
            return None
        if len(distinct := _distinct(rows := rows[columns])) < FEWEST_POOL:
            return None
        reader = encoder or TableFeaturizer.fit(None, distinct, distinct[:0], ()).featurizer
        assert isinstance(reader, Encoder | TableFeaturizer)
        return cls(Space(reader), rows, np.concatenate([fingerprints(chunk[columns]) for chunk in pool]))

    @cached_property
    def _vectors(self) -> Floats:
        return self.space.vectors(_distinct(self.rows)[: SUMMARISED // 2])

    @cached_property
    def halves(self) -> list[Moments]:
        return halves_of(self._vectors)

    def holds(self, keys: np.ndarray) -> np.ndarray:
        return np.isin(keys, self.keys)

    def scores(self, new: Floats) -> list[Scores]:
        rows = self._vectors
        return [by_direction(new, self.halves, DIRECTION, [rows[::2], rows[1::2]]), by_distance(new, rows)]

    def summary(self) -> Summary:
        # In a table of few values, the distinct rows are mostly the rare ones, beside which new rows would seem odd.
        has_few_values = len(distinct := _distinct(self.rows)) < 0.8 * len(self.rows) and not self.space.is_text
        vectors = self.space.vectors(self.rows if has_few_values else distinct)
        inside = 0.95 if self.space.is_text else 0.99  # A sentinel puts a few of a table's rows very far out.
        return Summary(self.space, [Moments.blurred(vectors[half::2], inside) for half in (0, 1)])


def _distinct(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~pd.Index(fingerprints(rows)).duplicated()]


def _quoted(cell: object) -> str:
    """On one line, and with no double quote of its own, so that it cannot pass for a part of the message."""
    if pd.isna(cell):
        return "empty"
    text = f"{cell:.10g}" if isinstance(cell, float) else " ".join(str(cell).replace('"', "'").split())
    return f'"{text[:_CHARACTERS]}{"…" * (len(text) > _CHARACTERS)}"'
