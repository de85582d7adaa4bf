"""Making a project from a file, and adding rows to it."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from bemps_core.atomic import scratch
from bemps_core.data.cells import as_text, fold
from bemps_core.data.columns import column_named, find_columns, has_column, possible_label, read_ids
from bemps_core.data.features import feature_types, read_inputs
from bemps_core.data.labels import read_labels, require_classes
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.sampling import fingerprints
from bemps_core.data.sources import Split, read_source
from bemps_core.encoding.language import with_fitting_model
from bemps_core.errors import UserError
from bemps_core.phrases import counted, listed
from bemps_core.project.answer_files import AnswerFile, Reply, digest_if_readable
from bemps_core.project.classes import misspelt
from bemps_core.project.editing import NewClasses, add_class, describe_class
from bemps_core.project.folder import JOURNAL, Project
from bemps_core.project.intake import Intake, Outcome
from bemps_core.project.journal import Journal
from bemps_core.project.ledger import Layout
from bemps_core.project.pool import OURS, Pool, Rows
from bemps_core.settings import COLUMNS, SIMULATION_SETTINGS, Settings
from bemps_core.suitability import check_suitable, refuse_changed
from bemps_core.trust import risks, trust

_ALWAYS_SAVED = ("preset", "batch_size", "random_share", "format", "annotators")


def create(path: Path, data: str, settings: Settings, classes: Sequence[str] = ()) -> Outcome:
    """Make the project, whole or not at all."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        fix = "Add rows with bemps add-data" if (path / JOURNAL).exists() else "Name a new or empty folder"
        raise UserError(f"{path} exists already. {fix}.")
    refuse_changed(settings, SIMULATION_SETTINGS, "is for simulations")
    source, notes = read_source(data, settings.reading), list[str]()
    layout = _find_layout(source.train, settings, source.label_column, classes, notes)
    shown = [column_named(source.train, name) for name in settings.show_columns]
    inputs = read_inputs(source.train, layout.text, layout.features, notes)
    if inputs.isna().all(axis=None):
        raise UserError(f"{source.train.origin}: every row is empty. Choose another column with --text-column.")
    texts = _some(inputs["text"]) if layout.text else None
    resolved = with_fitting_model(settings, texts, notes) if texts else settings.resolved("table")
    check_suitable(resolved, layout.kind, source.name)

    saved = settings.model_dump(mode="json", exclude_unset=True, exclude={*COLUMNS, "descriptions"})
    saved |= resolved.pick(*_ALWAYS_SAVED) | {"strategies": (resolved.strategies or [])[:1], "show_columns": shown}
    if texts and (model := resolved.model):
        saved["model"] = str(Path(model).resolve()) if Path(model).is_dir() else model
    with scratch(path.resolve()) as draft:
        draft.mkdir()
        Journal(draft / JOURNAL).create()
        project = Project(draft)
        project.save_settings(**saved)
        project.batches.mkdir()
        project.inbox.mkdir()
        with project.journal.writing() as (ledger, record):
            record("project", id=uuid.uuid4().hex, name=path.resolve().name, layout=asdict(layout))
            for name in classes:
                add_class(ledger, record, name)
        outcome = _append(project, None, source.train, inputs, _digest(data))
        with project.journal.writing() as (ledger, record):
            for name, description in settings.descriptions.items():
                describe_class(ledger, record, name, description)
            if settings.focus and ledger.classes.find(settings.focus) is None:
                if ledger.classes.names:
                    ledger.classes.require(settings.focus)
                add_class(ledger, record, settings.focus)
        trust(path, risks(saved))
        _move_in(draft, path)
    names = list(ledger.classes.names.values())
    uses = Counter(ledger.classes.names[number] for number in ledger.labels.values())
    for name in (name for name in names if uses[name] == 1):
        if meant := misspelt(name, names):
            outcome.notes.append(f'If "{name}" is a slip for "{meant}", join them with bemps classes --merge.')
    outcome.notes[:0] = [*_describe(layout, source.train, shown, classes), *source.train.notes, *notes]
    return outcome


def _move_in(draft: Path, path: Path) -> None:
    if not path.exists():
        draft.rename(path)
        return
    # An empty folder may be someone's working folder, so it stays. The journal makes it a project, and comes last.
    for part in sorted(draft.iterdir(), key=lambda part: part.name == JOURNAL):
        part.rename(path / part.name)


def add_data(project: Project, data: str, new_classes: bool = True, reading: Reading = AS_FOUND) -> Outcome:
    """Add the rows that the pool does not have yet, so a file can be added twice, or again once it has grown."""
    digest, split, notes = _digest(data), read_source(data, reading).train, list[str]()
    with project.locked():
        layout = (ledger := project.journal.read()).layout
        inputs = read_inputs(split, layout.text, layout.features, notes)
        if layout.text and (texts := _some(inputs["text"])):
            with_fitting_model(project.saved_settings(), texts, notes)
        outcome = _append(project, Pool(project.pool, ledger.rows).whole(), split, inputs, digest, new_classes)
    outcome.notes[:0] = [*split.notes, *notes]
    return outcome


def _some(texts: pd.Series) -> list[str]:
    return list(texts.dropna()[:: max(1, len(texts) // 10_000)])


def _digest(data: str) -> str:
    return digest_if_readable(path) if (path := Path(data).expanduser()).is_file() else ""


def _find_layout(
    split: Split, settings: Settings, label: str | None, classes: Sequence[str], notes: list[str]
) -> Layout:
    label = settings.label_column or label
    # A raw export's "category" is seldom the wanted label, unless it holds the classes that the user named.
    if not label and (guess := possible_label(split)):
        if set(map(fold, as_text(split.frame[guess]).dropna().unique())) & set(map(fold, classes)):
            label = guess
        else:
            notes.append(f'If "{guess}" holds labels, make the project again with --label-column.')
    columns = find_columns(split, settings.text_column, label, settings.id_column, settings.feature_columns, False)
    if columns.label and (labels := read_labels(split, columns.label)).count() > 200:
        require_classes(labels, split.origin)
    return Layout(columns.id, columns.label, columns.text, feature_types(split, columns.features))


def _describe(layout: Layout, split: Split, shown: list[str], classes: Sequence[str]) -> list[str]:
    used = {layout.id, layout.label, *layout.text, *layout.features, *shown}
    parts = {
        "Text": layout.text,
        "Features": list(layout.features),
        "Ids": [layout.id] if layout.id else [],
        "Labels": [layout.label] if layout.label else [],
        "Also shown to annotators": shown,
        "Kept for the output, and hidden from annotators": [name for name in split.frame if name not in used],
        "Classes": list(classes),
    }
    return [f"{part}: {listed(names)}." for part, names in parts.items() if names]


def _append(
    project: Project, old: Rows | None, split: Split, inputs: pd.DataFrame, digest: str, new_classes: bool = True
) -> Outcome:
    ledger = project.journal.read()
    layout, own = ledger.layout, split.frame.convert_dtypes()
    if taken := [name for name in own if name.startswith(OURS)]:
        raise UserError(f'{split.origin}: a name such as "{taken[0]}" is for the project\'s own columns. Rename it.')
    given = read_ids(split, layout.id) if layout.id and has_column(split, layout.id) else None
    column = layout.label or "label"
    has_labels = has_column(split, column) and fold(column) not in map(fold, [*layout.text, *layout.features])
    labels = read_labels(split, column).dropna() if has_labels else pd.Series()
    known = pd.Series(None, own.index, "str")
    if old:
        spellings = {fold(name): name for name in old.own}
        own = own.rename(columns=lambda name: spellings.get(fold(name), name))
        known = (
            _known_by_id(old, given, inputs, split) if given is not None else _known_by_cells(old, own, inputs, layout)
        )
    is_new, start = known.isna(), len(old.ids) if old else 0
    # A letter first, so that no spreadsheet reads a number or a date; the project's id, so that no other takes it.
    made = f"r{ledger.id[:5]}-" + (start + is_new.cumsum()).astype("str")
    ids = known.fillna(made if given is None else given)

    own, inputs, new_ids = own[is_new], inputs[is_new], ids[is_new]
    if old:
        own, inputs, new_ids = pd.concat([old.own, own]), pd.concat([old.inputs, inputs]), pd.concat([old.ids, new_ids])
    Rows.of(*(part.reset_index(drop=True) for part in (own, new_ids, inputs))).save(project.pool)
    pool = Pool(project.pool)

    with project.journal.writing() as (ledger, record):
        record("data", source=Path(split.origin).name, rows=len(pool.ids), distinct=len(pool.places), digest=digest)
        policy: NewClasses = "unless misspelt" if ledger.classes.names else "always"
        intake = Intake(ledger, record, pool, policy if new_classes else "never")
        if has_labels:
            replies = [Reply(f"data row {at + 1}", ids[at], label) for at, label in labels.items()]
            intake.take(AnswerFile(Path(split.origin).name, "", replies), from_data=True)
    intake.outcome.notes.insert(0, _count_rows(pool, start, int((~is_new).sum())))
    return intake.outcome


def _known_by_id(old: Rows, ids: pd.Series, inputs: pd.DataFrame, split: Split) -> pd.Series:
    positions = pd.Index(old.ids).get_indexer(ids)
    there = positions >= 0
    if (changed := ids[there][fingerprints(inputs[there]) != fingerprints(old.inputs.iloc[positions[there]])]).size:
        raise UserError(
            f"{split.origin}, data row {changed.index[0] + 1}: the project has another row with the id "
            f'"{changed.iloc[0]}". Give new rows new ids. Nothing was added.'
        )
    return ids.where(there)


def _known_by_cells(old: Rows, own: pd.DataFrame, inputs: pd.DataFrame, layout: Layout) -> pd.Series:
    """Without ids, a row is known if all its cells are; a second copy needs a second one in the pool."""
    columns = [name for name in own if name in old.own and name != layout.label]

    def keys(cells: pd.DataFrame, read: pd.DataFrame) -> pd.MultiIndex:
        compared = read.assign(**{f"own {name}": as_text(cells[name]) for name in columns})
        hashes = pd.Series(fingerprints(compared))
        return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])

    return old.ids.set_axis(keys(old.own, old.inputs)).reindex(keys(own, inputs)).set_axis(own.index)


def _count_rows(pool: Pool, start: int, known: int) -> str:
    asked_as = pool.asked_as[start:]
    empty = int(asked_as.isna().sum())
    parts = {
        "empty, and never asked": empty,
        "the same as an earlier row, and sharing its answer": int((asked_as != pool.ids[start:]).sum()) - empty,
        "more already in the project": known,
    }
    details = "; ".join(f"{count:,} {part}" for part, count in parts.items() if count)
    return f"Added {counted(len(asked_as), 'row')}" + (f": {details}." if details else ".")
