"""Labelled data for a simulation: a pool and a test set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from bemps_core.data.cells import fold
from bemps_core.data.columns import Columns, find_columns, has_column, read_ids
from bemps_core.data.features import FeatureType, feature_types, read_features, read_texts
from bemps_core.data.labels import class_names, read_labels, require_classes
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.sampling import fingerprints, hold_out, sample
from bemps_core.data.sources import Split, read_source, read_split
from bemps_core.errors import UserError
from bemps_core.phrases import counted, listed

FEWEST_ROWS = 5


@dataclass(frozen=True)
class Rows:
    """`inputs` has the one column `text`, or a table's features: float64, strings and float32 vectors."""

    ids: list[str]
    inputs: pd.DataFrame
    labels: list[str]


@dataclass(frozen=True)
class Dataset:
    """`classes` are the pool's before any cut. `notes` tell the user what was done to their data."""

    name: str
    kind: Literal["text", "table"]
    pool: Rows
    test: Rows
    classes: list[str]
    notes: list[str]


def load_dataset(
    source: str,
    *,
    test: str | None = None,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    feature_columns: Sequence[str] | None = None,
    pool_size: int | None = None,
    test_size: int | None = None,
    test_share: float = 0.2,
    reading: Reading = AS_FOUND,
) -> Dataset:
    """Read a file, a folder or a public data set. Any mistake of the user's is a `UserError`."""
    _check_sizes(pool_size, test_size, test_share)
    found = read_source(source, reading)
    train, origin = found.train, found.train.origin
    columns = find_columns(train, text_column, label_column or found.label_column, id_column, feature_columns)
    assert columns.label
    require_classes(read_labels(train, columns.label), origin)
    types = feature_types(train, columns.features)
    notes = _describe(columns, types, label_was_named=label_column is not None)

    test_split = read_split(Path(test).expanduser(), reading) if test else found.test
    notes[:0] = [*train.notes, *(test_split.notes if test_split else ())]
    if test_split and not test and not _has_labels(test_split, columns.label):
        notes.append(f"{test_split.origin} has no labels, so it is not used.")
        test_split = None
    pool = _read_rows(train, columns, types, "row", notes)
    if len(pool.ids) < FEWEST_ROWS:
        raise UserError(f"{origin} has too few labelled rows ({len(pool.ids)}). Give at least {FEWEST_ROWS}.")
    if test_split:
        held = _read_rows(test_split, columns, types, "test", notes)
    else:
        pool, held = _hold_out(pool, test_share, origin, notes)

    pool, held = _merge_spellings(pool, held, notes)
    classes = sorted(set(pool.labels))
    if len(classes) < 2:
        raise UserError(
            f'{origin}: the pool has only the class "{classes[0]}". '
            "Add rows of a second class, or choose another column with --label-column."
        )
    if test_split and set(classes).isdisjoint(held.labels):
        raise UserError(
            f"{test_split.origin} has none of the pool's classes: it has {listed(sorted(set(held.labels)))} "
            f"and the pool has {listed(classes)}. Name the classes alike in both."
        )
    if lone := sorted(name for name, count in Counter(pool.labels + held.labels).items() if count == 1):
        notes.append(f"These classes have a single row, and may be typing errors: {listed(lone)}.")
    pool, held = _cut(pool, pool_size, "pool", notes), _cut(held, test_size, "test set", notes)
    if unknown := sorted(set(held.labels) - set(classes)):
        notes.append(f"The test set has classes that the pool lacks and no model can find: {listed(unknown)}.")
    if shared := np.isin(fingerprints(held.inputs), fingerprints(pool.inputs)).sum():
        notes.append(f"The test set has {counted(shared, 'row')} also in the pool, which flatters the scores.")
    return Dataset(found.name, "text" if columns.text else "table", pool, held, classes, notes)


def _check_sizes(pool_size: int | None, test_size: int | None, test_share: float) -> None:
    for name, size in (("pool", pool_size), ("test", test_size)):
        if size is not None and size < 1:
            raise UserError(f"The {name} size is {size}. Give at least 1, or leave it out to keep all rows.")
    if not 0 < test_share < 1:
        raise UserError(f"The test share is {test_share}. Give a number between 0 and 1, such as 0.2.")


def _describe(columns: Columns, types: dict[str, FeatureType], label_was_named: bool) -> list[str]:
    notes = []
    if not label_was_named and fold(columns.label or "") != "label":
        notes.append(f'The labels come from the column "{columns.label}".')
    if columns.ignored:
        notes.append(f"These columns are ignored: {listed(columns.ignored)}.")
    if categories := [name for name, kind in types.items() if kind == "category"]:
        notes.append(f"These columns are read as categories: {listed(categories)}.")
    return notes


def _has_labels(split: Split, column: str) -> bool:
    """Benchmarks withhold their test labels by leaving the column out, or filling it with -1."""
    return has_column(split, column) and bool((read_labels(split, column).dropna() != "-1").any())


def _read_rows(split: Split, columns: Columns, types: dict[str, FeatureType], id_prefix: str, notes: list[str]) -> Rows:
    assert columns.label
    labels = read_labels(split, columns.label)
    gaps = {"no label": labels.isna()}
    if columns.text:
        texts = read_texts(split, columns.text)
        gaps["no text"] = texts.isna() & labels.notna()
    keep = pd.Series(True, labels.index)
    for cause, gap in gaps.items():
        keep &= ~gap
        if not keep.any():
            raise UserError(f"{split.origin}: every row has {cause}. Fill the column, or choose another.")
        if gap.any():
            notes.append(f"{split.origin}: dropped {counted(gap.sum(), 'row')} with {cause}.")
    kept = Split(split.origin, split.frame[keep])
    inputs = texts[keep].to_frame("text") if columns.text else read_features(kept, types, notes)
    return Rows(_read_ids(kept, columns.id, id_prefix), inputs.reset_index(drop=True), labels[keep].tolist())


def _read_ids(split: Split, column: str | None, prefix: str) -> list[str]:
    if column is None or not has_column(split, column):
        return [f"{prefix}-{position + 1}" for position in split.frame.index]
    return list(read_ids(split, column))


def _take(rows: Rows, mask: np.ndarray) -> Rows:
    inputs = rows.inputs[mask].reset_index(drop=True)
    return Rows(list(compress(rows.ids, mask)), inputs, list(compress(rows.labels, mask)))


def _hold_out(rows: Rows, share: float, origin: str, notes: list[str]) -> tuple[Rows, Rows]:
    held = hold_out(rows.inputs, share)
    if not held.any():
        raise UserError(f"{origin}: every row has the same inputs. Check the text or feature columns.")
    notes.append(f"There is no test set, so {held.sum():,} of {counted(len(held), 'row')} are held out at random.")
    return _take(rows, ~held), _take(rows, held)


def _merge_spellings(pool: Rows, test: Rows, notes: list[str]) -> tuple[Rows, Rows]:
    names = class_names(pool.labels, test.labels)
    if merged := sorted({name for spelling, name in names.items() if spelling != name}):
        notes.append(f"Labels that differ only in letter case or spacing are one class: {listed(merged)}.")
    pool, test = (replace(rows, labels=[names[label] for label in rows.labels]) for rows in (pool, test))
    return pool, test


def _cut(rows: Rows, size: int | None, what: str, notes: list[str]) -> Rows:
    if size is None or size >= len(rows.ids):
        return rows
    notes.append(f"The {what} is cut to a random {size:,} of its {counted(len(rows.ids), 'row')}.")
    return _take(rows, sample(len(rows.ids), size))
