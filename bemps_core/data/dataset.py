"""Labelled data for a simulation: a pool and a test set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from bemps_core.data.exports import tasks
from bemps_core.data.inputs import FeatureType, feature_types, read_features, read_texts
from bemps_core.data.labels import class_names, merged_spellings, read_labels, require_classes, several_classes
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.schema import Columns, find_columns, read_ids
from bemps_core.data.sources import Source, Split, has_column, read_source, read_split
from bemps_core.data.suggestions import read_suggestions, without_suggestions
from bemps_core.data.values import fingerprints, fold
from bemps_core.errors import UserError, counted, listed

SEED = 0
FEWEST_ROWS = 5


@dataclass(frozen=True)
class LabelledRows:
    """`inputs` has the one column `text`, or a table's features: float64, strings and float32 vectors."""

    ids: list[str]
    inputs: pd.DataFrame
    labels: list[str]
    places: pd.Index
    """In their file."""


@dataclass(frozen=True)
class Dataset:
    """`classes` are the pool's before any cut. `notes` tell the user what was done to their data."""

    name: str
    kind: Literal["text", "table"]
    pool: LabelledRows
    test: LabelledRows
    classes: list[str]
    notes: list[str]
    suggestions: dict[str, pd.Series]
    """By source, the places in `classes` that it names, under the positions of the pool's rows."""


def load_dataset(
    source: str,
    *,
    test: str | None = None,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    feature_columns: Sequence[str] | None = None,
    suggestion_columns: Sequence[str] = (),
    pool_size: int | None = None,
    test_size: int | None = None,
    test_share: float = 0.2,
    reading: Reading = AS_FOUND,
    classes: Sequence[str] = (),
) -> Dataset:
    """Read a file, a folder or a public data set. Any mistake of the user's is a `UserError`.

    Each of `classes` is a class, even if it looks like a placeholder or like two labels.
    """
    _check_sizes(pool_size, test_size, test_share)
    reading = reading.expecting(text_column, label_column, id_column, feature_columns)
    found = read_source(source, reading)
    train, origin = tasks(found.train, label_column)[0], found.train.origin
    named = text_column, label_column, id_column, feature_columns
    suggesting, others = without_suggestions(train, suggestion_columns, *named)
    columns = find_columns(others, *named, True, found.label_column)
    assert columns.label
    require_classes(read_labels(train, columns.label, [], classes), origin)
    notes = [*train.notes, *columns.notes]
    types = feature_types(train, columns.features, notes)
    notes += _describe(columns, types, label_was_named=label_column is not None)

    if test:
        test_split: Split | None = tasks(read_split(Path(test).expanduser(), reading), label_column)[0]
    else:
        test_split = _own_test(found, columns.label, notes)
    pool = _read_rows(train, columns, types, "row", notes, classes)
    if len(pool.ids) < FEWEST_ROWS:
        raise UserError(f"{origin} has too few labelled rows ({len(pool.ids)}). Give at least {FEWEST_ROWS}.")
    if test_split:
        notes += test_split.notes
        held = _read_rows(test_split, columns, types, "test", notes, [*classes, *set(pool.labels)])
    else:
        pool, held = _hold_out(pool, test_share, origin, notes)

    names = class_names(pool.labels, held.labels, named=classes)
    notes += merged_spellings(names)
    pool, held = (replace(rows, labels=[names[label] for label in rows.labels]) for rows in (pool, held))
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
    cells = train.frame.loc[pool.places, suggesting].reset_index(drop=True)
    numbers = {name: number for number, name in enumerate(classes)}
    suggestions = {name: read_suggestions(cells[name], numbers, origin, notes) for name in suggesting}
    return Dataset(found.name, "text" if columns.text else "table", pool, held, classes, notes, suggestions)


def _sample_mask(rows: int, size: int) -> np.ndarray:
    """A mask of `size` rows, which holds those of every smaller size: [rows]."""
    return np.random.default_rng(SEED + 1).permutation(rows) < size


def _held_out_mask(inputs: pd.DataFrame, share: float) -> np.ndarray:
    """A mask of about `share` of the rows, with identical rows on the same side: [rows]."""
    groups, distinct = pd.factorize(fingerprints(inputs))
    order = np.random.default_rng(SEED).permutation(len(distinct))
    held = np.bincount(groups)[order].cumsum()
    count = np.abs(held - share * len(inputs)).argmin() + 1
    return np.isin(groups, order[: min(count, len(order) - 1)])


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


def _own_test(source: Source, column: str, notes: list[str]) -> Split | None:
    """The source's test split, or failing that its validation split."""
    chosen = None
    for own in filter(None, (source.test, source.validation)):
        if chosen:
            notes.append(f"{own.origin} is not used. To test on it, pass it with --test.")
        elif _has_labels(split := tasks(own, column)[0], column):
            chosen = split
            if own is source.validation:
                notes.append(f"{own.origin} is used as the test set.")
        else:
            notes.append(f"{own.origin} has no labels, so it is not used.")
    return chosen


def _has_labels(split: Split, column: str) -> bool:
    """Benchmarks withhold their test labels by leaving the column out, or filling it with -1."""
    return has_column(split, column) and bool(read_labels(split, column, []).notna().any())


def _read_rows(
    split: Split,
    columns: Columns,
    types: dict[str, FeatureType],
    id_prefix: str,
    notes: list[str],
    classes: Sequence[str],
) -> LabelledRows:
    assert columns.label
    labels = read_labels(split, columns.label, notes, classes)
    if len(several := several_classes(labels, classes)) > labels.count() / 2:
        raise UserError(
            f'{split.origin}: most labels name several classes, such as "{several.iloc[0]}", and a row can have '
            "only one class. Keep one label a row, or choose another column with --label-column."
        )
    gaps = {"no label": labels.isna()}
    if len(several):
        gaps[f'several labels, such as "{several.iloc[0]}"'] = labels.isin(several)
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
    ids = _read_ids(kept, columns.id, id_prefix)
    return LabelledRows(ids, inputs.reset_index(drop=True), labels[keep].tolist(), kept.frame.index)


def _read_ids(split: Split, column: str | None, prefix: str) -> list[str]:
    if column is None or not has_column(split, column):
        return [f"{prefix}-{position + 1}" for position in split.frame.index]
    return list(read_ids(split, column))


def _take(rows: LabelledRows, mask: np.ndarray) -> LabelledRows:
    inputs = rows.inputs[mask].reset_index(drop=True)
    return LabelledRows(list(compress(rows.ids, mask)), inputs, list(compress(rows.labels, mask)), rows.places[mask])


def _hold_out(rows: LabelledRows, share: float, origin: str, notes: list[str]) -> tuple[LabelledRows, LabelledRows]:
    held = _held_out_mask(rows.inputs, share)
    if not held.any():
        raise UserError(f"{origin}: every row has the same inputs. Check the text or feature columns.")
    notes.append(f"There is no test set, so {held.sum():,} of {counted(len(held), 'row')} are held out at random.")
    return _take(rows, ~held), _take(rows, held)


def _cut(rows: LabelledRows, size: int | None, what: str, notes: list[str]) -> LabelledRows:
    if size is None or size >= len(rows.ids):
        return rows
    notes.append(f"The {what} is cut to a random {size:,} of its {counted(len(rows.ids), 'row')}.")
    return _take(rows, _sample_mask(len(rows.ids), size))
