"""A project's rows: the user's own columns, and beside them each row's id and what the learner reads."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pyarrow import ArrowInvalid, concat_tables
from pyarrow.parquet import ParquetFile

from bemps_core.data.inputs import FeatureType, find_notations, is_written
from bemps_core.data.values import as_text, bare
from bemps_core.data.write import storable
from bemps_core.errors import StorageError
from bemps_core.project.journal.events import Layout
from bemps_core.storage.atomic import replacing

OURS = "bemps:"
_ID, _ASKED_AS, _INPUT = f"{OURS}id", f"{OURS}asked as", f"{OURS}input:"
CHUNK = 10_000
_NUMBER_OR_DATE = re.compile(
    r"[\W\d]+([et][\W\d]+)?(z|[ap]m?)?|[\W\d]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W\d]*",
    re.IGNORECASE,
)


class PoolRows:
    """Some rows of a pool, indexed by their positions in it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    @classmethod
    def of(cls, own: pd.DataFrame, ids: pd.Series, inputs: pd.DataFrame, asked_as: pd.Series) -> "PoolRows":
        frame = pd.concat([own.apply(storable), inputs.add_prefix(_INPUT)], axis="columns")
        return cls(frame.assign(**{_ID: ids, _ASKED_AS: asked_as}))

    def save(self, path: Path) -> None:
        with replacing(path) as temporary:
            self.frame.to_parquet(temporary, index=False, row_group_size=CHUNK)

    @property
    def ids(self) -> pd.Series:
        return self.frame[_ID]

    @property
    def asked_as(self) -> pd.Series:
        """The id of the row that is asked for this one and others like it; missing where there is nothing to read."""
        return self.frame[_ASKED_AS]

    @property
    def own(self) -> pd.DataFrame:
        return self.frame.loc[:, ~self.frame.columns.str.startswith(OURS)]

    @property
    def inputs(self) -> pd.DataFrame:
        """The one column `text`, or a table's features."""
        inputs = self.frame.loc[:, self.frame.columns.str.startswith(_INPUT)]
        return inputs.rename(columns=lambda name: name.removeprefix(_INPUT))

    def shown(self, features: dict[str, FeatureType]) -> pd.DataFrame:
        """The features that a person can read: no embeddings, and dates and prices as they were written."""
        inputs = self.inputs
        readable = {name: kind for name, kind in features.items() if not isinstance(kind, int)}
        columns = {name: self.frame[name] if is_written(kind) else inputs[name] for name, kind in readable.items()}
        return pd.DataFrame(columns, self.frame.index)


class StoredPool:
    """The ids are in memory, and the rest is read as it is needed. Rows are only ever added, so positions hold."""

    def __init__(self, path: Path, known: int = 0, keep: bool = False) -> None:
        """`known` is the number of rows that the journal has. `keep` holds every row in memory, for a server."""
        self._path = path
        self._kept = PoolRows(_read(path)) if keep else None
        index = self._kept or _index(path, _version(path))
        self.ids, self.asked_as = pd.Index(index.ids), index.asked_as
        if len(self.ids) < known:  # New rows would be given the lost ones' ids, and so their labels.
            raise StorageError(
                f"{path} has {len(self.ids):,} rows, and the journal {known:,}. Restore the pool's latest copy, "
                "or a snapshot from before the others were added."
            )
        self.places = np.flatnonzero((index.asked_as == index.ids).to_numpy(bool))
        """The positions of the distinct rows, which are those that can be asked."""

    @cached_property
    def distinct(self) -> pd.Index:
        """Their ids."""
        return self.ids[self.places]

    @cached_property
    def copies(self) -> NDArray[np.int64]:
        """How often each of them occurs."""
        if len(self.places) == len(self.ids):
            return np.ones(len(self.ids), np.int64)
        return np.asarray(self.asked_as.value_counts()[self.distinct], np.int64)

    def take(self, positions: ArrayLike) -> PoolRows:
        wanted = np.asarray(positions, np.int64)
        if self._kept:
            return PoolRows(self._kept.frame.iloc[wanted])
        with _opened(self._path) as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            starts, rows = np.cumsum([0, *sizes]), np.unique(wanted)
            groups = starts.searchsorted(rows, "right") - 1
            parts = [
                file.read_row_group(group).take(rows[groups == group] - starts[group]) for group in np.unique(groups)
            ]
            frame = (concat_tables(parts) if parts else file.schema_arrow.empty_table()).to_pandas()
        return PoolRows(frame.set_axis(rows).loc[wanted])

    def chunks(self) -> Iterator[PoolRows]:
        for start in range(0, len(self.ids), CHUNK):
            yield self.take(range(start, min(start + CHUNK, len(self.ids))))

    def whole(self) -> PoolRows:
        return self.take(range(len(self.ids)))

    def feature_types(self, stored: dict[str, FeatureType]) -> dict[str, FeatureType]:
        """The layout's types. Format 1 stored no decimal mark, so the pool's first rows say where it is a comma."""
        if "number" not in stored.values():
            return stored
        first = self.take(range(min(CHUNK, len(self.ids)))).own
        found = find_notations(first, {name: "number" for name, kind in stored.items() if kind == "number"}, [])
        return stored | {name: notation for name, notation in found.items() if notation.get("decimal") == ","}

    def find(self, written: str) -> int | None:
        """The position of the row with this id, even if a spreadsheet has changed its case or dropped its zeros."""
        for spelling in (written, written.removeprefix("'")):
            if spelling in self.ids:
                return int(self.ids.get_loc(spelling))
        alike = self._by_bare_id.get(bare(written), [])
        return alike[0] if len(alike) == 1 else None

    def guarded(self, row: str) -> str:
        """The id for a CSV: behind an apostrophe if Excel would turn it into something that `find` cannot trace."""
        if re.fullmatch(r"\d{1,11}", row):
            is_safe = not row.startswith("0") or len(self._by_bare_id[bare(row)]) == 1
        else:
            is_safe = not _NUMBER_OR_DATE.fullmatch(row)
        return row if is_safe else f"'{row}"

    @cached_property
    def _by_bare_id(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, row in enumerate(self.ids):
            positions[bare(row)].append(position)
        return positions


@lru_cache(maxsize=1)
def _index(path: Path, version: object) -> PoolRows:
    """Read once for all the steps of a command."""
    return PoolRows(_read(path, columns=[_ID, _ASKED_AS]))


def _version(path: Path) -> tuple[int, ...]:
    facts = path.stat() if path.exists() else None
    return (facts.st_ino, facts.st_size, facts.st_mtime_ns) if facts else ()


def count_rows(path: Path) -> int:
    with _opened(path) as file:
        return int(file.metadata.num_rows)


def _read(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """pandas' own reader would import all of Arrow's machinery for data sets."""
    with _opened(path) as file:
        return file.read(columns).to_pandas()


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        with ParquetFile(path) as file:
            yield file
    except (FileNotFoundError, ArrowInvalid) as error:
        raise StorageError(
            f"{path} is missing or damaged. Copy it from a backup; the answers are in the journal."
        ) from error


def holding_words(chunks: Iterable[PoolRows], layout: Layout, query: str, most: int) -> list[str]:
    """Distinct rows whose text, or any of whose cells in a table, holds each word in any case; in a random order."""
    words, found = as_text(pd.Series(query.split())).str.lower(), []
    for rows in chunks:
        cells = rows.inputs if layout.text else rows.own
        columns = [(cells[name] if layout.text else as_text(cells[name])).str.lower() for name in cells]
        holding = (rows.ids == rows.asked_as).to_numpy(bool, copy=True)
        for word in words:
            holding &= np.any([column.str.contains(word, regex=False).to_numpy(bool) for column in columns], 0)
        found.append(rows.ids[holding])
    return list(pd.concat(found).sample(frac=1, random_state=0)[:most])
