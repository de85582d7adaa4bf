"""Making a project from a file or a DataFrame, and adding rows to it."""

import re
import shlex
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bemps_core.data.exports import tasks
from bemps_core.data.frames import naming_index
from bemps_core.data.inputs import feature_types, read_inputs
from bemps_core.data.labels import (
    as_labels,
    class_names,
    merged_spellings,
    placeholders,
    read_labels,
    require_classes,
    several_classes,
)
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.schema import ID_NAMES, TEXT_NAME, find_columns, is_unrelated, read_ids
from bemps_core.data.sources import Source, Split, column_named, has_column, read_source
from bemps_core.data.suggestions import without_suggestions
from bemps_core.data.values import as_text, fingerprints, fold
from bemps_core.encoders.language import with_fitting_model
from bemps_core.errors import UserError, counted, listed
from bemps_core.project.answers.files import AnswerFile, Reply, digest_if_readable
from bemps_core.project.answers.intake import Intake, Outcome
from bemps_core.project.batches.columns import shown_rows
from bemps_core.project.drift import compare_added
from bemps_core.project.folder import JOURNAL, ProjectFolder
from bemps_core.project.journal import Journal, events
from bemps_core.project.journal.classes import NewClasses, add_class, describe_class, misspelt
from bemps_core.project.journal.events import Layout
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import OURS, PoolRows, StoredPool
from bemps_core.project.suggestions import adding
from bemps_core.settings import COLUMNS, READING, Settings, check_for_project, check_suitable
from bemps_core.storage.atomic import scratch
from bemps_core.trust import risks, trust


@dataclass(frozen=True)
class Incoming:
    """A file's rows."""

    origin: str
    own: pd.DataFrame
    inputs: pd.DataFrame
    labels: pd.Series
    """Missing for a row that comes with none."""


def edited_rows(old: PoolRows, new: Incoming, ids: pd.Series, notes: list[str]) -> pd.Series:
    """The ids under which the pool has another text or other features. Refuses a file that only reuses its ids."""
    positions = pd.Index(old.ids).get_indexer(ids)
    shared, theirs = ids[positions >= 0], old.inputs.iloc[positions[positions >= 0]]
    edited = shared[fingerprints(new.inputs.loc[shared.index]) != fingerprints(theirs)]
    # An export of what has changed lately may have only edited old rows, but few beside its new ones and the pool.
    if len(edited) > max(1, len(shared) / 2) and len(edited) > min(len(ids), len(old.ids)) / 4:
        raise UserError(
            f"{new.origin}, data row {edited.index[0] + 1}: the project has another row with the id "
            f'"{edited.iloc[0]}", as for {len(edited):,} of the {len(shared):,} ids that it shares with the file. '
            "Give new rows new ids, or remove the file's id column. Nothing was added."
        )
    if len(edited):
        unused = " Their labels in the file were not saved." if new.labels[edited.index].notna().any() else ""
        notes.append(
            f"{new.origin}: left out {counted(len(edited), 'row')} whose id the project has for another text or other "
            f"features: {listed(list(edited))}. The project keeps its own version and its answers.{unused} "
            "To add such a row, give it a new id."
        )
    return edited


def known_by_cells(old: PoolRows, old_labels: pd.Series, new: Incoming, columns: list[str], is_text: bool) -> pd.Series:
    """Without ids: each row's id in the pool, if all its `columns` are there. A second copy needs a second one."""

    def hashed(own: pd.DataFrame, inputs: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
        compared = inputs.assign(**{f"own {name}": as_text(own[name]) for name in columns})
        return pd.DataFrame({"cells": fingerprints(compared), "label": labels.fillna("")}, own.index)

    ours, theirs = hashed(old.own, old.inputs, old_labels), hashed(new.own, new.inputs, new.labels)
    # In a table, equal cells with another label are another row, unless the cells tell many rows apart,
    # or the file is the whole export again.
    are_telling = is_text or (len(ours) >= 100 and ours["cells"].is_unique)
    may_correct = are_telling or len(_pair(ours, theirs, ["cells"])) == len(ours)
    pairs = _pair(ours, theirs, ["cells", "label"])
    for side in (0, 1):
        left = [ours.drop(pairs.to_numpy()), theirs.drop(pairs.index)]
        if not may_correct:
            left[side] = left[side][left[side]["label"] == ""]
        pairs = pd.concat([pairs, _pair(left[0], left[1], ["cells"])])
    return old.ids.loc[pairs.to_numpy()].set_axis(pairs.index).reindex(new.own.index)


def _pair(ours: pd.DataFrame, theirs: pd.DataFrame, keys: list[str]) -> pd.Series:
    """For each of their rows that has one, the index of an equal row of ours. No row is used twice."""
    left, right = (rows[keys].assign(copy=rows.groupby(keys).cumcount(), row=rows.index) for rows in (ours, theirs))
    pairs = left.merge(right, on=[*keys, "copy"])
    return pd.Series(pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy(), np.int64)


def asked_as(ids: pd.Series, inputs: pd.DataFrame, is_apart: pd.Series) -> pd.Series:
    """For each row the id of the first with equal inputs, of those that are not kept apart; missing if it is empty."""
    first = ids.mask(is_apart).groupby(fingerprints(inputs)).transform("first")
    return first.mask(is_apart, ids).where(inputs.notna().any(axis="columns"))


_NEARLY_ALL = 0.9
_ALWAYS_SAVED = ("preset", "batch_size", "random_share", "format", "annotators")


def create(path: Path, data: str | pd.DataFrame, settings: Settings, classes: Sequence[str] = ()) -> Outcome:
    """Make the project, whole or not at all."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        fix = "Add rows with bemps add-data" if (path / JOURNAL).exists() else "Name a new or empty folder"
        raise UserError(f"{path} exists already. {fix}.")
    check_for_project(settings)
    source = read_source(data, settings.reading.expecting(*settings.pick(*COLUMNS).values()))
    split, votes = tasks(source.train, settings.label_column, classes)
    if isinstance(data, pd.DataFrame):
        if data.empty:
            raise UserError(f"{split.origin} is empty. Give it at least one row and one column.")
        settings = _with_index_as_id(settings, naming_index(data), split)
    notes = [*split.notes, *_unread(source)]
    named = [settings.label_column, settings.id_column, settings.feature_columns, settings.text_column]
    suggesting, others = without_suggestions(split, settings.suggestion_columns, *named)
    layout = _find_layout(others, settings, source.label_column, classes, notes)
    shown = [column_named(split, name) for name in settings.show_columns]
    inputs = read_inputs(split, layout.text, layout.features, notes)
    if inputs.isna().all(axis=None):
        raise UserError(f"{split.origin}: every row is empty. Choose another column with --text-column.")
    texts = _some(inputs["text"]) if layout.text else None
    resolved = with_fitting_model(settings, texts, notes) if texts else settings.resolved("table")
    check_suitable(resolved, layout.kind, source.name)

    saved = settings.model_dump(mode="json", exclude_unset=True, exclude={*COLUMNS, *READING, "descriptions"})
    saved |= resolved.pick(*_ALWAYS_SAVED) | {"strategies": (resolved.strategies or [])[:1], "show_columns": shown}
    if texts and (model := resolved.model):
        saved["model"] = str(Path(model).resolve()) if Path(model).is_dir() else model
    with scratch(path.resolve()) as draft:
        draft.mkdir()
        Journal(draft / JOURNAL).create()
        project = ProjectFolder(draft)
        project.save_settings(**saved)
        project.batches.mkdir()
        project.inbox.mkdir()
        with project.journal.writing() as (state, record):
            record(events.Creation(id=uuid.uuid4().hex, name=path.resolve().name, layout=asdict(layout)))
            for name in classes:
                add_class(state, record, name)
        outcome, _ = _append(project, None, split, votes, inputs, _digest(data), suggesting)
        if suggesting:  # None of them may be among the shown columns.
            shown_rows(StoredPool(project.pool), project.journal.read(), [], shown)
        with project.journal.writing() as (state, record):
            for name, description in settings.descriptions.items():
                describe_class(state, record, name, description)
            if settings.focus and state.classes.find(settings.focus) is None:
                if state.classes.names:
                    state.classes.require(settings.focus)
                add_class(state, record, settings.focus)
        trust(path, risks(saved))
        _move_in(draft, path)
    names = list(state.classes.names.values())
    uses = Counter(state.classes.names[number] for number in state.labels.values())
    for name in (name for name in names if uses[name] == 1):
        if meant := misspelt(name, names):
            outcome.notes.append(f'If "{name}" is a slip for "{meant}", join them with bemps classes --merge.')
    if layout.label and len(state.labels) >= _NEARLY_ALL * state.distinct:
        outcome.notes.append(
            f'The labels in "{layout.label}" count as people\'s, and leave next to nothing to ask. If a language '
            "model, rules or an old system made them, make the project again with "
            f"--suggestion-column {shlex.quote(layout.label)}."
        )
    outcome.notes[:0] = [*_describe(layout, split, shown, classes, suggesting), *notes]
    return outcome


def _with_index_as_id(settings: Settings, index: str | None, split: Split) -> Settings:
    """Unless the index has another purpose, or a column is called as ids are."""
    taken = settings.reading.expecting(*settings.pick(*COLUMNS).values()).columns
    if not index or settings.id_column or fold(index) in map(fold, taken) or re.fullmatch(TEXT_NAME, fold(index)):
        return settings
    has_ids = any(re.fullmatch(pattern, fold(name)) for pattern in ID_NAMES for name in split.frame)
    return settings if has_ids else settings.model_copy(update={"id_column": index})


def _move_in(draft: Path, path: Path) -> None:
    if not path.exists():
        draft.rename(path)
        return
    # An empty folder may be someone's working folder, so it stays. The journal makes it a project, and comes last.
    for part in sorted(draft.iterdir(), key=lambda part: part.name == JOURNAL):
        part.rename(path / part.name)


def add_data(
    project: ProjectFolder,
    data: str | pd.DataFrame,
    new_classes: bool = True,
    reading: Reading = AS_FOUND,
    suggesting: Sequence[str] = (),
) -> Outcome:
    """Add the rows that the pool does not have yet, so a file can be added twice, or again once it has grown."""
    layout = project.journal.read().layout
    ids = layout.id if isinstance(data, pd.DataFrame) else None  # They may be its index.
    digest, source = _digest(data), read_source(data, reading.expecting(layout.text, layout.features, ids))
    with project.locked():
        state = project.journal.read()
        split, votes = tasks(source.train, layout.label, _spellings(state))
        notes = [*split.notes, *_unread(source)]
        pool = StoredPool(project.pool, state.rows)
        inputs = read_inputs(split, layout.text, pool.feature_types(layout.features), notes)
        if layout.text and (texts := _some(inputs["text"])):
            with_fitting_model(project.saved_settings(), texts, notes)
        used = layout.id, layout.label, layout.text, layout.features
        suggesting, _ = without_suggestions(split, suggesting, *used)
        outcome, added = _append(project, pool.whole(), split, votes, inputs, digest, suggesting, new_classes)
        outcome.notes += compare_added(project, state, added)
    outcome.notes[:0] = notes
    return outcome


def _unread(source: Source) -> list[str]:
    others = filter(None, (source.test, source.validation))
    return [f"{split.origin} was not added, since only the train split is read." for split in others]


def _some(texts: pd.Series) -> list[str]:
    return list(texts.dropna()[:: max(1, len(texts) // 10_000)])


def _digest(data: str | pd.DataFrame) -> str:
    return digest_if_readable(path) if isinstance(data, str) and (path := Path(data).expanduser()).is_file() else ""


def _find_layout(
    split: Split, settings: Settings, likely_label: str | None, classes: Sequence[str], notes: list[str]
) -> Layout:
    named = settings.text_column, settings.label_column, settings.id_column, settings.feature_columns
    columns = find_columns(split, *named, needs_label=False, likely_label=likely_label, classes=classes)
    if columns.label and (labels := read_labels(split, columns.label, [], classes)).count() > 200:
        require_classes(labels, split.origin)
    notes += columns.notes
    return Layout(columns.id, columns.label, columns.text, feature_types(split, columns.features, notes))


def _describe(
    layout: Layout, split: Split, shown: list[str], classes: Sequence[str], suggesting: list[str]
) -> list[str]:
    used = {layout.id, layout.label, *layout.text, *layout.features, *shown, *suggesting}
    parts = {
        "Text": layout.text,
        "Features": list(layout.features),
        "Ids": [layout.id] if layout.id else [],
        "Labels": [layout.label] if layout.label else [],
        "Suggestions": suggesting,
        "Also shown to annotators": shown,
        "Kept for the output, and hidden from annotators": [name for name in split.frame if name not in used],
        "Classes": list(classes),
    }
    return [f"{part}: {listed(names)}." for part, names in parts.items() if names]


def _append(
    project: ProjectFolder,
    old: PoolRows | None,
    split: Split,
    votes: pd.DataFrame | None,
    inputs: pd.DataFrame,
    digest: str,
    suggesting: Sequence[str],
    new_classes: bool = True,
) -> tuple[Outcome, pd.DataFrame]:
    """Also gives the inputs of the rows that were new.

    `votes` are a labelling tool's annotations, which take the place of the rows' own labels. The `suggesting` columns
    hold a machine's labels.
    """
    state, outcome = project.journal.read(), Outcome()
    layout, classes = state.layout, _spellings(state)
    earlier = {
        column_named(split, name): of for name, of in state.suggestion_columns.items() if has_column(split, name)
    }
    column = _label_column(without_suggestions(split, [*earlier, *suggesting])[1], layout, classes, old)
    sources = {source: split.frame[name] for name, source in earlier.items() if source in state.suggesters}
    sources |= {earlier.get(name, name): split.frame[name] for name in suggesting}
    suggested = adding.read(project, split.origin, sources, suggesting, outcome.notes) if old and sources else {}
    votes = _read_votes(split, column, votes, classes, outcome)
    labels = votes["label"][~votes.index.duplicated()].reindex(split.frame.index)
    new = Incoming(split.origin, _own_columns(split, layout, old), inputs, labels)
    given = read_ids(split, layout.id) if layout.id and has_column(split, layout.id) else None

    known, old_labels = pd.Series(None, inputs.index, "str"), pd.Series(dtype="str")
    if old:
        old_labels = _labels_as_they_came(old, state, classes)
        if given is None:
            answers = set(map(fold, [column or "", *earlier, *suggesting]))
            compared = [name for name in new.own if name in old.own and fold(name) not in answers]
            known = known_by_cells(old, old_labels, new, compared, bool(layout.text))
        else:
            known = given.where(pd.Index(old.ids).get_indexer(given) >= 0)
            edited = edited_rows(old, new, given, outcome.notes).index
            votes = votes.drop(edited, errors="ignore")
            suggested = {source: named.drop(edited, errors="ignore") for source, named in suggested.items()}
    is_new, start = known.isna(), len(old.ids) if old else 0
    # A letter first, so that no spreadsheet reads a number or a date; the project's id, so that no other takes it.
    made = f"r{state.id[:5]}-" + (start + is_new.cumsum()).astype("str")
    ids = known.fillna(made if given is None else given)
    _grown(old, old_labels, new, ids[is_new], layout).save(project.pool)
    pool = StoredPool(project.pool)

    with project.journal.writing() as (state, record):
        record(
            events.Data(source=Path(split.origin).name, rows=len(pool.ids), distinct=len(pool.places), digest=digest)
        )
        for name in suggesting:
            if name not in earlier:
                record(events.SuggestionColumn(name, state.suggester(name)))
        policy: NewClasses = "unless misspelt" if state.classes.names else "always"
        intake = Intake(state, record, pool, policy if new_classes else "never", outcome=outcome)
        if column:
            cells = zip(votes.index, ids[votes.index], votes["label"], votes["note"], votes["annotator"], strict=True)
            replies = [Reply(f"data row {at + 1}", *reply) for at, *reply in cells]
            intake.take(AnswerFile(Path(split.origin).name, "", replies), from_data=True)
    if sources:  # A new project's labels may have only now named its classes.
        suggested = suggested or adding.read(project, split.origin, sources, suggesting, outcome.notes)
        rows = pool.asked_as.iloc[pool.ids.get_indexer(ids)].set_axis(ids.index)
        outcome.notes += adding.save(project, split.origin, suggested, rows)
    outcome.notes.insert(0, _count_rows(pool, start, int((~is_new).sum())))
    return outcome, inputs[is_new]


def _spellings(state: JournalState) -> list[str]:
    """The classes' names, and then those that they once had."""
    names = list(state.classes.names.values())
    return [*names, *sorted(state.classes.spellings.keys() - set(map(fold, names)))]


def _label_column(split: Split, layout: Layout, classes: list[str], old: PoolRows | None) -> str | None:
    """A project that was made without labels takes them from "label", unless that was an ordinary column then."""
    column = layout.label or "label"
    if not has_column(split, column) or fold(column) in map(fold, [*layout.text, *layout.features]):
        return None
    was_ordinary = not layout.label and (not old or column in map(fold, old.own))
    return (
        None if was_ordinary and classes and is_unrelated(split.frame[column_named(split, column)], classes) else column
    )


def _read_votes(
    split: Split, column: str | None, votes: pd.DataFrame | None, classes: list[str], outcome: Outcome
) -> pd.DataFrame:
    """`label`, `note` and `annotator` for each label that can be saved, under the index of its row."""
    if not column:
        return pd.DataFrame(index=split.frame.index[:0], columns=["label", "note", "annotator"], dtype="str")
    if votes is None:
        votes = pd.DataFrame({"label": split.frame[column_named(split, column)], "note": "", "annotator": ""})
    cells = Split(split.origin, votes["label"].reset_index(drop=True).to_frame(column))
    labels = read_labels(cells, column, outcome.notes, classes, are_all=bool(classes)).dropna()
    if len(several := several_classes(labels, classes)):
        rows = votes.index[several.index].unique() + 1
        more = f" So {'does' if len(rows) == 2 else 'do'} {counted(len(rows) - 1, 'other row')}." * (len(rows) > 1)
        outcome.problems.append(
            f'{Path(split.origin).name}, data row {rows[0]}: "{several.iloc[0]}" names several classes, and a row can '
            f"have only one.{more} Such labels were not saved. Keep one label a row; if this is one class, name it "
            "among the project's classes. Then add the file again."
        )
    names = class_names(labels := labels.drop(several.index), named=classes)
    outcome.notes += merged_spellings({one: name for one, name in names.items() if fold(one) != fold(name)})
    return votes.iloc[labels.index].assign(label=labels.map(names).astype("str").array).fillna("")


def _labels_as_they_came(old: PoolRows, state: JournalState, classes: list[str]) -> pd.Series:
    machines = set(map(fold, state.suggestion_columns))
    split = Split("The pool", old.own[[name for name in old.own if fold(name) not in machines]])
    column = _label_column(split, state.layout, classes, old)
    labels = as_labels(old.own[column_named(split, column)]) if column else pd.Series(None, old.own.index, "str")
    values = labels.dropna().unique()
    gaps = dict.fromkeys(placeholders(values, classes, are_all=True))
    return labels.map(class_names(values, named=classes) | gaps).astype("str")


def _own_columns(split: Split, layout: Layout, old: PoolRows | None) -> pd.DataFrame:
    """The file's columns, spelt as the pool spells them."""
    if taken := [name for name in split.frame if name.startswith(OURS)]:
        raise UserError(f'{split.origin}: a name such as "{taken[0]}" is for the project\'s own columns. Rename it.')
    spellings = {fold(name): name for name in (old.own if old else ())}
    names = {name: spellings.get(fold(name), name) for name in split.frame}
    read = [name for name in (*layout.text, *layout.features) if has_column(split, name)]
    return split.frame.convert_dtypes().rename(columns=names | {column_named(split, name): name for name in read})


def _grown(old: PoolRows | None, old_labels: pd.Series, new: Incoming, ids: pd.Series, layout: Layout) -> PoolRows:
    """The pool with the rows of these ids. The old rows are asked as they were, so their positions hold."""
    parts = [new.own.loc[ids.index], ids, new.inputs.loc[ids.index], new.labels[ids.index].notna()]
    if old:
        before = [old.own, old.ids, old.inputs, old_labels.notna() | (old.asked_as != old.ids)]
        parts = [pd.concat(pair) for pair in zip(before, parts, strict=True)]
    own, ids, inputs, is_labelled = (part.reset_index(drop=True) for part in parts)
    # Equal features do not make two rows of a table one thing, so one that comes with its label stands alone.
    leaders = asked_as(ids, inputs, is_labelled & (not layout.text))
    return PoolRows.of(own, ids, inputs, pd.concat([old.asked_as, leaders[len(old.ids) :]]) if old else leaders)


def _count_rows(pool: StoredPool, start: int, known: int) -> str:
    asked_as = pool.asked_as[start:]
    empty = int(asked_as.isna().sum())
    parts = {
        "empty, and never asked": empty,
        "the same as an earlier row, and sharing its answer": int((asked_as != pool.ids[start:]).sum()) - empty,
        "more already in the project": known,
    }
    details = "; ".join(f"{count:,} {part}" for part, count in parts.items() if count)
    return f"Added {counted(len(asked_as), 'row')}" + (f": {details}." if details else ".")
