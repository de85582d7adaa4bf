"""Dealing a batch out among annotators, and keeping its files in place until it is answered."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from bemps_core.errors import UserError
from bemps_core.hashing import digest_file
from bemps_core.project import label_studio
from bemps_core.project.batch_files import SUFFIXES, write_batch
from bemps_core.project.folder import Project
from bemps_core.project.journal import Record
from bemps_core.project.ledger import QUEUE, Ledger, Reason, Sheet
from bemps_core.project.pool import Pool
from bemps_core.project.shown import EARLIER_LABEL, shown_rows
from bemps_core.settings import Settings


@dataclass(frozen=True)
class Request:
    """Which batch is wanted."""

    new: bool = False
    """Even though one is open."""
    search: str | None = None
    second_look: bool = False
    to_page: bool = False
    """For the labelling page's queue, and not as files."""

    def __post_init__(self) -> None:
        if self.search is not None and self.second_look:
            raise UserError("Pass --search or --second-look, not both.")
        if self.search is not None and not self.search.strip():
            raise UserError("--search needs some words to look for.")

    @property
    def needs_round(self) -> bool:
        return bool(self.new or self.search or self.second_look)


def record_batch(
    ledger: Ledger, record: Record, number: int, reasons: Mapping[str, Reason], settings: Settings
) -> None:
    """Deal the rows into sheets. `open_files` then writes them."""
    generator = np.random.default_rng([settings.seed or 0, 5, number])
    # Shuffled, so that nothing marks the rows that were drawn at random.
    rows = generator.permutation(list(reasons)).tolist()
    shared = round(settings.overlap * len(rows)) if settings.overlap < 1 else int(settings.overlap)
    hands = [rows[:shared] for _ in range(settings.annotators)]
    for row in sorted(rows[shared:], key=lambda row: row not in ledger.answers):
        # A row that is asked again goes to someone who has not seen it, if there is anyone.
        seen = {ledger.sheets[answer.sheet].annotator for answer in ledger.answers.get(row, ()) if answer.sheet}
        hands[min(range(len(hands)), key=lambda k: (f"annotator {k + 1}" in seen, len(hands[k])))].append(row)
    sheets = {
        f"batch-{number:03}{f'-{k}' if len(hands) > 1 else ''}{SUFFIXES[settings.format]}": generator.permutation(
            hand
        ).tolist()
        for k, hand in enumerate(hands, 1)
    }
    record("batch", number=number, reasons=reasons, sheets=sheets)


def record_queue(
    ledger: Ledger, record: Record, number: int, reasons: Mapping[str, Reason], guesses: Mapping[str, Any]
) -> None:
    """The same for the labelling page, whose batches have no file."""
    rows = np.random.default_rng([5, number]).permutation(list(reasons)).tolist()
    record("batch", number=number, reasons=reasons, sheets={f"{QUEUE}{ledger.length}": rows}, guesses=guesses)


def next_number(project: Project, ledger: Ledger) -> int:
    return next(n for n in count(ledger.round + 1) if not any(project.batches.glob(f"batch-{n:03}*")))


def open_files(project: Project, settings: Settings, batch: int | None = None) -> list[Path]:
    """The files that still await answers, or those of one batch. Any that is missing is written.

    So is any other that a killed command did not get to.
    """

    def missing(ledger: Ledger) -> list[Sheet]:
        written = {file.name for file in ledger.files}
        wanted = (sheet for sheet in ledger.open_files if batch in (None, sheet.batch) or sheet.name not in written)
        return [sheet for sheet in wanted if not (project.batches / sheet.name).exists()]

    if missing(ledger := project.journal.read()):
        with project.journal.writing() as (ledger, record):  # So that no two commands write one file.
            pool = Pool(project.pool, ledger.rows)
            for sheet in missing(ledger):
                _write(path := project.batches / sheet.name, sheet, ledger, pool, settings)
                record("file", name=sheet.name, digest=digest_file(path), saved=0)
    return [project.batches / sheet.name for sheet in ledger.open_files if batch in (None, sheet.batch)]


def _write(path: Path, sheet: Sheet, ledger: Ledger, pool: Pool, settings: Settings) -> None:
    ids, names, labels = ledger.waiting(sheet), ledger.classes.names, ledger.labels
    rows = shown_rows(pool, ledger.layout, pool.ids.get_indexer(ids), settings.show_columns)
    if "doubted" in sheet.reasons.values():
        rows[EARLIER_LABEL] = [names.get(labels.get(row, -1)) for row in ids]
    if path.suffix == SUFFIXES["label-studio"]:
        rows[label_studio.SHEET] = sheet.name
    classes = {name: ledger.classes.descriptions[number] for number, name in names.items()}
    write_batch(path, rows, classes, pool, settings.separator)


def cancel(project: Project, number: int | None = None) -> tuple[int, int]:
    """Return a batch's unanswered rows to the pool. Gives its number, and how many they were."""
    with project.journal.writing() as (ledger, record):
        numbers = sorted({sheet.batch for sheet in ledger.open_files})
        if not numbers:
            raise UserError(
                "No batch is open." + " For the labelling page's rows, pass --queue." * bool(ledger.pending)
            )
        if (number := numbers[0] if number is None and len(numbers) == 1 else number) not in numbers:
            raise UserError(f"Name a batch that is open: {', '.join(map(str, numbers))}.")
        assert number is not None
        return number, _end(ledger, record, [sheet for sheet in ledger.open_files if sheet.batch == number])


def cancel_queue(project: Project) -> int:
    with project.journal.writing() as (ledger, record):
        return _end(ledger, record, [sheet for sheet in ledger.open_sheets if sheet.is_queue])


def _end(ledger: Ledger, record: Record, sheets: list[Sheet]) -> int:
    rows = {row for sheet in sheets for row in ledger.waiting(sheet)}
    record("cancel", sheets=[sheet.name for sheet in sheets])
    return len(rows)
