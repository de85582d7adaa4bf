"""Suggestions from the columns of a file or a DataFrame, and finding the rows that they are for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bemps_core.data import limits
from bemps_core.data.inputs import read_inputs
from bemps_core.data.reading import Reading
from bemps_core.data.sources import Split, column_named, has_column, read_source
from bemps_core.data.suggestions import SILENCE, Named, read_suggestions, suggested_classes
from bemps_core.data.values import as_text, fingerprints, fold, row_keys
from bemps_core.errors import UserError, counted, listed
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.classes import add_class
from bemps_core.project.journal.events import Layout
from bemps_core.project.journal.state import DATA, JournalState
from bemps_core.project.pool import StoredPool
from bemps_core.project.suggestions.store import SuggestionStore

_USUAL_COLUMNS = ("suggestion", "label", "prediction")


def add_suggestions(
    project: ProjectFolder, data: str | pd.DataFrame, columns: Sequence[str], source: str | None, reading: Reading
) -> list[str]:
    """Each column is a source of its own name, unless `source` names the one."""
    state = project.journal.read()
    layout, pool = state.layout, StoredPool(project.pool, state.rows)
    if source is not None and len(columns) > 1:
        raise UserError("--source names one column's suggestions. Give one --column with it.")
    ids = layout.id if isinstance(data, pd.DataFrame) else None  # They may be its index.
    split = read_source(data, reading.expecting(columns, ids)).train
    columns = [column_named(split, name) for name in columns] or [_only_column(split, layout, source)]
    rows, notes = _pool_rows(split, layout, pool), list(split.notes)
    if rows.isna().all():
        raise UserError(
            f"{split.origin} has none of the project's rows. Give it the same texts, or the project's ids and no text."
        )
    if unknown := int((rows.isna() & split.frame[columns].notna().any(axis="columns")).sum()):
        notes.append(
            f"{split.origin}: left out the suggestions for {counted(unknown, 'row')} that the project lacks. "
            "To add such rows too, use bemps add-data."
        )
    sources = {name if source is None else source: split.frame[name] for name in columns}
    suggested = read(project, split.origin, sources, columns, notes)
    notes += _mark_own_columns(project, pool, dict(zip(columns, suggested, strict=True)))
    return notes + save(project, split.origin, suggested, rows)


def _mark_own_columns(project: ProjectFolder, pool: StoredPool, sources: dict[str, str]) -> list[str]:
    """The pool may have had such a column from the start. `sources` has each one's, and the result is the warnings."""
    own, notes = {fold(name): name for name in pool.take([]).own}, []
    with project.journal.writing() as (state, record):
        for name, source in ((own[fold(name)], source) for name, source in sources.items() if fold(name) in own):
            if name in (*state.layout.text, *state.layout.features):
                notes.append(
                    f'The model reads "{name}", and annotators see it. If it should not be so, make the project again '
                    "with --suggestion-column."
                )
            elif name != state.layout.label:
                if name not in state.suggestion_columns:
                    record(events.SuggestionColumn(name, source))
            elif any(answer.who == DATA for answers in state.answers.values() for answer in answers):
                notes.append(
                    f'The labels that came with the rows in "{name}" still count as people\'s. If a machine made them, '
                    "take them back with bemps retract and --annotator data."
                )
    return notes


def read(
    project: ProjectFolder, origin: str, sources: Mapping[str, pd.Series], named: Sequence[str], notes: list[str]
) -> dict[str, pd.Series]:
    """Each source's cells as classes. A project that has no classes yet takes them from here.

    The columns that the user has `named` this time must hold a class.
    """
    with project.journal.writing() as (state, record):
        if len(state.classes.names) < 2:
            for name in (name for cells in sources.values() for name in suggested_classes(cells)):
                if state.classes.find(name) is None:
                    add_class(state, record, name)
            if not state.classes.names:
                raise UserError(f"{origin}: the suggestions do not show what the classes are. Name the classes first.")
            notes.append(f"New classes: {listed(list(state.classes.names.values()))}.")
        names, classes = check_sources(state, list(sources)), state.classes.by_name
        return {
            names[name]: read_suggestions(cells, classes, origin, notes, cells.name in named)
            for name, cells in sources.items()
        }


def check_sources(state: JournalState, names: list[str]) -> dict[str, str]:
    """How the project spells each."""
    for name in names:
        limits.CLASS_NAME.check(len(name), "A source's name")
        if not name.strip():
            raise UserError("A source of suggestions needs a name.")
    spellings = {name: state.suggester(name) for name in names}
    limits.SOURCES.check(len({*state.suggesters, *spellings.values()}), "The project")
    return spellings


def save(project: ProjectFolder, origin: str, sources: Mapping[str, pd.Series], rows: pd.Series) -> list[str]:
    """`rows` has, under the same index, the id of the row that is asked for each. Its commonest answer counts."""
    store, notes = SuggestionStore(project), []
    for source, named in sources.items():
        pairs = pd.DataFrame({"row": rows.reindex(named.index), "named": named}).dropna()
        if pairs["row"].duplicated().any():
            pairs = pairs.value_counts(sort=False).sort_values(kind="stable").index.to_frame(index=False)
            pairs = pairs.sort_values("named", key=lambda answers: answers.map(_has_class), kind="stable")
        has_changed = store.put(source, latest := dict(zip(pairs["row"], pairs["named"], strict=True)))
        added, total = sum(map(_has_class, latest.values())), store.count(source, has_changed).rows
        more = f" It now has {total:,}." if total != added else ""
        notes.append(f'{Path(origin).name}: {counted(added, "suggestion")} saved for the source "{source}".{more}')
    return notes


def _has_class(named: Named) -> bool:
    return named not in ((), SILENCE)


def _only_column(split: Split, layout: Layout, source: str | None) -> str:
    taken = set(map(fold, ["id", "index", layout.id or "", *layout.text, *layout.features, "text"]))
    others = [name for name in split.frame if fold(name) not in taken]
    for name in (source, *_USUAL_COLUMNS):
        if name and has_column(split, name) and column_named(split, name) in others:
            return column_named(split, name)
    if len(others) != 1:
        has = f" It has {listed(others)}." * bool(others)
        raise UserError(f"{split.origin}: name the column of suggestions with --column.{has}")
    return str(others[0])


def _pool_rows(split: Split, layout: Layout, pool: StoredPool) -> pd.Series:
    """For each row of the file, the id of the row that is asked for it. Its text wins, since ids get reused."""
    column = next((name for name in (layout.id, "id") if name and has_column(split, name)), None)
    by_id = pd.Series(None, split.frame.index, "str")
    if column:
        places = as_text(split.frame[column_named(split, column)]).dropna().map(pool.find).dropna()
        by_id = pool.asked_as.iloc[places.astype(np.int64)].set_axis(places.index).reindex(split.frame.index)
    reads = layout.text if all(has_column(split, name) for name in layout.text) else ["text"]
    if not all(has_column(split, name) for name in (*reads, *layout.features)):
        if not column:
            raise UserError(
                f'{split.origin} needs the project\'s ids in a column "{layout.id or "id"}", '
                f"or the columns that it reads: {listed([*layout.text, *layout.features])}."
            )
        return by_id
    inputs = read_inputs(split, reads, pool.feature_types(layout.features), [])
    found, is_same = pd.Series(None, inputs.index, "str"), pd.Series(False, inputs.index)
    for keys_of in (fingerprints, row_keys):  # The second overlooks letter case and spacing.
        keys = pd.Series(np.asarray(keys_of(inputs)), inputs.index)
        ours = pd.concat(pd.Series(np.asarray(keys_of(chunk.inputs)), chunk.asked_as) for chunk in pool.chunks())
        ours = ours[ours.index.notna() & ~ours.index.duplicated()]
        is_same |= by_id.map(ours.astype(object)) == keys
        found = found.fillna(keys.map(pd.Series(ours.index, ours.to_numpy())[~ours.duplicated().to_numpy()]))
        if found.notna().all():
            break
    # Where most ids lead to the same row, the others were only edited or cut short.
    return by_id.where(is_same, found).fillna(by_id) if 2 * is_same.sum() > by_id.count() else found
