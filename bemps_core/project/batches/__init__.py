"""Dividing a batch among annotators, and keeping its files in place until it is answered."""

from dataclasses import dataclass
from itertools import count
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from bemps_core.data.exports import STUDIO_SHEET
from bemps_core.errors import UserError
from bemps_core.project.batches.columns import EARLIER_LABEL, SUGGESTION, shown_rows, suggestion_in_words
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.events import Reason, Record, Shown
from bemps_core.project.journal.state import QUEUE, JournalState, Sheet
from bemps_core.project.pool import StoredPool
from bemps_core.settings import Settings
from bemps_core.storage.hashing import digest_file

SUFFIXES = {"xlsx": ".xlsx", "csv": ".csv", "label-studio": ".json"}


@dataclass(frozen=True)
class Request:
    """Which batch is wanted."""

    new: bool = False
    """Even though one is open."""
    search: str | None = None
    second_look: bool = False
    to_page: bool = False
    """For the labelling page's queue, and not as files."""
    audit: int | None = None
    """So many rows, all drawn at random."""
    new_rows: bool = False
    """An audit of the rows that the latest add-data brought."""

    def __post_init__(self) -> None:
        if (self.search is not None) + self.second_look + (self.audit is not None) > 1:
            raise UserError("Pass only one of --search, --second-look and --audit.")
        if self.audit is not None and (not isinstance(self.audit, Integral) or self.audit < 1):
            raise UserError("--audit needs a whole number of rows, 1 or more.")
        if self.new_rows and not self.audit:
            raise UserError("--new-rows goes with --audit N.")
        if self.search is not None and not self.search.strip():
            raise UserError("--search needs some words to look for.")

    @property
    def needs_round(self) -> bool:
        return bool(self.new or self.search or self.second_look or self.audit)


def record_batch(
    state: JournalState, record: Record, number: int, reasons: dict[str, Reason], settings: Settings, shown: Shown
) -> None:
    """Divide the rows into sheets. `open_files` then writes them."""
    generator = np.random.default_rng([settings.seed or 0, 5, number])
    # Shuffled, so that nothing marks the rows that were drawn at random.
    rows = generator.permutation(list(reasons)).tolist()
    shared = round(settings.overlap * len(rows)) if settings.overlap < 1 else int(settings.overlap)
    parts = [rows[:shared] for _ in range(settings.annotators)]
    for row in sorted(rows[shared:], key=lambda row: row not in state.answers):
        # A row that is asked again goes to someone who has not seen it, if there is anyone.
        seen = {state.sheets[answer.sheet].annotator for answer in state.answers.get(row, ()) if answer.sheet}
        parts[min(range(len(parts)), key=lambda k: (f"annotator {k + 1}" in seen, len(parts[k])))].append(row)
    suffix = SUFFIXES[settings.format]
    names = [f"batch-{number:03}{f'-{k}' if len(parts) > 1 else ''}{suffix}" for k in range(1, len(parts) + 1)]
    sheets = {name: generator.permutation(part).tolist() for name, part in zip(names, parts, strict=True)}
    record(events.Batch(number=number, reasons=reasons, sheets=sheets, suggestions=shown))


def record_queue(
    state: JournalState,
    record: Record,
    number: int,
    reasons: dict[str, Reason],
    guesses: dict[str, tuple[int, float]],
    shown: Shown,
) -> None:
    """The same for the labelling page, whose batches have no file."""
    rows = np.random.default_rng([5, number]).permutation(list(reasons)).tolist()
    record(events.Batch(number, reasons, {f"{QUEUE}{state.length}": rows}, guesses, shown))


def next_number(project: ProjectFolder, state: JournalState) -> int:
    return next(n for n in count(state.round + 1) if not any(project.batches.glob(f"batch-{n:03}*")))


def open_files(project: ProjectFolder, settings: Settings, batch: int | None = None) -> list[Path]:
    """The files that still await answers, or those of one batch. Any that is missing is written.

    So is any other that a killed command did not get to.
    """

    def missing(state: JournalState) -> list[Sheet]:
        written = {file.name for file in state.files}
        wanted = (sheet for sheet in state.open_files if batch in (None, sheet.batch) or sheet.name not in written)
        return [sheet for sheet in wanted if not (project.batches / sheet.name).exists()]

    if missing(state := project.journal.read()):
        with project.journal.writing() as (state, record):  # So that no two commands write one file.
            pool = StoredPool(project.pool, state.rows)
            for sheet in missing(state):
                _write(path := project.batches / sheet.name, sheet, state, pool, settings)
                record(events.File(name=sheet.name, digest=digest_file(path), saved=0))
    return [project.batches / sheet.name for sheet in state.open_files if batch in (None, sheet.batch)]


def waiting_rows(state: JournalState, pool: StoredPool, sheets: list[Sheet], settings: Settings) -> pd.DataFrame:
    """The rows of these sheets that still await an answer, each once, as annotators see them."""
    reasons = {row: sheet.reasons[row] for sheet in sheets for row in state.waiting(sheet)}
    rows = shown_rows(pool, state, pool.ids.get_indexer(list(reasons)), settings.show_columns)
    if any(sheet.suggestions for sheet in sheets):
        said = {row: suggestion_in_words(state, sheet, row) for sheet in sheets for row in sheet.reasons}
        rows[SUGGESTION] = [said[row] for row in reasons]
    if "doubted" in reasons.values():
        names, labels = state.classes.names, state.labels
        rows[EARLIER_LABEL] = [names.get(labels.get(row, -1)) if reasons[row] == "doubted" else None for row in reasons]
    return rows


def _write(path: Path, sheet: Sheet, state: JournalState, pool: StoredPool, settings: Settings) -> None:
    from bemps_core.project.batches.files import write_batch

    rows = waiting_rows(state, pool, [sheet], settings)
    if path.suffix == SUFFIXES["label-studio"]:
        rows[STUDIO_SHEET] = sheet.name
    classes = {name: state.classes.descriptions[number] for number, name in state.classes.names.items()}
    write_batch(path, rows, classes, pool, settings.separator)


def cancel(project: ProjectFolder, number: int | None = None) -> tuple[int, int]:
    """Return a batch's unanswered rows to the pool. Gives its number, and how many they were."""
    with project.journal.writing() as (state, record):
        numbers = sorted({sheet.batch for sheet in state.open_files})
        if not numbers:
            raise UserError("No batch is open." + " For the labelling page's rows, pass --queue." * bool(state.pending))
        if (number := numbers[0] if number is None and len(numbers) == 1 else number) not in numbers:
            raise UserError(f"Name a batch that is open: {', '.join(map(str, numbers))}.")
        assert number is not None
        return number, _end(state, record, [sheet for sheet in state.open_files if sheet.batch == number])


def cancel_queue(project: ProjectFolder) -> int:
    with project.journal.writing() as (state, record):
        return _end(state, record, [sheet for sheet in state.open_sheets if sheet.is_queue])


def _end(state: JournalState, record: Record, sheets: list[Sheet]) -> int:
    rows = {row for sheet in sheets for row in state.waiting(sheet)}
    record(events.Cancel(sheets=[sheet.name for sheet in sheets]))
    return len(rows)
