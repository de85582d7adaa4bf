"""Reading a gold set from a file or a DataFrame."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bemps_core.data.exports import tasks
from bemps_core.data.inputs import read_inputs
from bemps_core.data.labels import class_names, plain, read_labels, several_classes
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.sources import Split, column_named, read_source
from bemps_core.data.values import as_text, row_keys
from bemps_core.errors import UserError, listed
from bemps_core.gold.columns import find_columns
from bemps_core.gold.summary import left_out_notes
from bemps_core.progress import log
from bemps_core.project.journal.classes import SKIP, Classes
from bemps_core.project.journal.events import Layout
from bemps_core.project.pool import PoolRows, StoredPool


@dataclass(frozen=True)
class GoldSource:
    data: str | pd.DataFrame
    reading: Reading = AS_FOUND
    label_column: str | None = None


@dataclass(frozen=True)
class GoldSet:
    """The rows that can be measured. The three frames share an index: each row's position in its file."""

    name: str
    about: pd.DataFrame
    """The `id` and the `label`, the `key` of what a model reads, and the id of the row `in_pool` that it is."""
    inputs: pd.DataFrame
    shown: pd.DataFrame
    """What a person can read of the inputs."""
    left_out: dict[str, int]
    """The file's other rows, by cause."""


def matched(labels: pd.Series, classes: Classes) -> pd.Series:
    """Each label as its class is called now. One of no class takes the commonest of its spellings."""
    numbers = {label: classes.find(label) for label in labels.dropna().unique()}
    known = {label: classes.names[number] for label, number in numbers.items() if number is not None}
    return labels.map(class_names(labels[~labels.isin(known)].dropna()) | known).astype("str")


def read_gold(
    source: GoldSource, layout: Layout, classes: Classes, pool: StoredPool | None = None, machines: Collection[str] = ()
) -> GoldSet:
    """With a `pool`, the file needs only its ids and the labels. The `machines` are its columns of suggestions."""
    split = _read_split(source, layout, classes)
    columns, notes = find_columns(split, layout, classes, pool, source.label_column, machines), list(split.notes)
    labels, left_out = _read_labels(split, columns.label, classes, notes)
    split = replace(split, frame=split.frame.loc[labels.index])
    ids = as_text(split.frame[columns.id]) if columns.id else pd.Series(None, labels.index, "str")
    if pool and columns.is_by_id:
        theirs = PoolRows(pool.take(places := _places(ids, pool)).frame.set_axis(places.index))
        inputs, in_pool, shown = theirs.inputs, theirs.ids, theirs.shown(layout.features)
    else:
        inputs = read_inputs(split, columns.text, layout.features, notes)
        in_pool = _same_rows(ids, inputs, pool) if pool else ids[:0]
        readable = [name for name, kind in layout.features.items() if not isinstance(kind, int)]
        shown = pd.DataFrame({name: split.frame[column_named(split, name)] for name in readable}, inputs.index)
    for note in [*notes, *columns.notes]:
        log.info("%s", note)

    about = pd.DataFrame(
        {
            "id": ids,
            "label": labels,
            "in_pool": in_pool,
        },
        inputs.index,
    ).assign(key=row_keys(inputs))
    about = about[inputs.notna().any(axis="columns")]
    left_out |= {"unknown_id": len(labels) - len(inputs), "empty": len(inputs) - len(about)}
    about = _each_id_once(about, left_out)
    left_out = {cause: count for cause, count in left_out.items() if count}
    if about.empty:
        raise UserError(" ".join([f"{split.origin} has no row to measure on.", *left_out_notes(left_out)]))
    shown = inputs if layout.text else shown.apply(as_text)
    return GoldSet(Path(split.origin).name, about, inputs.loc[about.index], shown.loc[about.index], left_out)


def _read_split(source: GoldSource, layout: Layout, classes: Classes) -> Split:
    ids = layout.id if isinstance(source.data, pd.DataFrame) else None  # They may be its index.
    found = read_source(source.data, source.reading.expecting(layout.text, layout.features, ids, source.label_column))
    if held_out := found.test or found.validation:
        log.info("Measuring on %s.", held_out.origin)
    return tasks(held_out or found.train, source.label_column or layout.label, list(classes.names.values()))[0]


def _read_labels(split: Split, column: str, classes: Classes, notes: list[str]) -> tuple[pd.Series, dict[str, int]]:
    """Those of the rows that have one class, and the count of the others."""
    names = [*classes.names.values(), *classes.spellings]
    given = read_labels(split, column, notes, names, are_all=bool(names)).dropna()
    given = given[given.map(plain) != SKIP]
    if given.empty:
        raise UserError(
            f'{split.origin}: the column "{column}" has no labels. Fill it in, or name another with --label-column.'
        )
    labels = matched(given.drop(several_classes(given, names).index), classes)
    if names and len(labels) and not labels.isin(names).any():
        raise UserError(
            f'{split.origin}: the column "{column}" has {listed(sorted(set(labels)))}, and the classes are '
            f"{listed(list(classes.names.values()))}. Name them alike, or name another column with --label-column."
        )
    return labels, {"no_label": len(split.frame) - len(given), "several_labels": len(given) - len(labels)}


def _places(ids: pd.Series, pool: StoredPool) -> pd.Series:
    """The positions in the pool, for the ids that it has."""
    return ids.dropna().map(pool.find).dropna().astype(np.int64)


def _same_rows(ids: pd.Series, inputs: pd.DataFrame, pool: StoredPool) -> pd.Series:
    """The pool's rows of these ids, even where one was edited since. None, if the file only reuses the ids."""
    theirs = pool.take(places := _places(ids, pool))
    is_same = row_keys(theirs.inputs).to_numpy() == row_keys(inputs.loc[places.index]).to_numpy()
    return theirs.ids.set_axis(places.index)[: len(places) if 2 * is_same.sum() > len(places) else 0]


def _each_id_once(about: pd.DataFrame, left_out: dict[str, int]) -> pd.DataFrame:
    """A row that is listed again under its id counts once, or not at all if its labels differ."""
    once = about[about["id"].isna() | ~about.duplicated(["id", "key", "label"])]
    agreed = once[once["id"].isna() | ~once.duplicated(["id", "key"], keep=False)]
    left_out |= {"listed_again": len(about) - len(once), "contradicted": len(once) - len(agreed)}
    return agreed
