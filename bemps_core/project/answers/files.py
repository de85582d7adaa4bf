"""Reading a file of answers, whatever has been done to it, or a DataFrame of them."""

import time
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.exports import STUDIO_ID, STUDIO_SHEET, annotations
from bemps_core.data.files import read_tables
from bemps_core.data.frames import FRAME, as_table
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.tables import Table
from bemps_core.data.values import as_text, fold
from bemps_core.errors import UserError, listed
from bemps_core.project.batches.columns import EARLIER_LABEL
from bemps_core.project.journal.events import Layout
from bemps_core.storage.hashing import digest as digest_of
from bemps_core.storage.hashing import digest_file


@dataclass(frozen=True)
class Reply:
    place: str
    """Such as "row 14"."""
    id: str
    label: str
    note: str = ""
    who: str = ""
    cells: dict[str, str] = field(default_factory=dict)
    """The row's cells that are not blank, by folded header."""

    @property
    def is_task(self) -> bool:
        """Whether it is Label Studio's."""
        return STUDIO_ID in self.cells

    @property
    def sheet(self) -> str:
        return self.cells.get(STUDIO_SHEET, "")

    @property
    def is_second_look(self) -> bool:
        return any(EARLIER_LABEL in part for part in (*self.cells, self.cells.get("fields", "")))

    @property
    def time(self) -> float | None:
        """When it was last changed, where the file records that."""
        try:
            return datetime.fromisoformat(self.cells["updated_at"]).timestamp() if self.is_task else None
        except (KeyError, ValueError):
            return None


@dataclass(frozen=True)
class AnswerFile:
    name: str
    digest: str
    replies: list[Reply]
    saved: float = field(default_factory=time.time)
    path: str = ""
    editor: str = ""
    notes: tuple[str, ...] = ()


def digest_if_readable(path: Path) -> str:
    """Reading the file itself will say what is wrong."""
    try:
        return digest_file(path) if path.is_file() and path.stat().st_size <= limits.FILE.most else "unreadable"
    except OSError:
        return "unreadable"


def read_answers(path: Path, digest: str, layout: Layout, reading: Reading = AS_FOUND) -> AnswerFile:
    """The replies on every sheet that has ids and labels."""
    limits.ANSWERS.check(path.stat().st_size if path.is_file() else 0, path)
    tables = read_tables(path, reading)
    frames = {table.sheet: _in_our_columns(table, layout, path) for table in tables}
    answered = {sheet: frame for sheet, frame in frames.items() if {"id", "label"} <= set(frame)}
    if not answered:
        name = "label" if any("id" in frame for frame in frames.values()) else "id"
        raise UserError(f'{path.name} has no column "{name}". Answers need the columns id and label.')
    replies: list[Reply] = []
    for sheet, frame in answered.items():
        limits.CLASSES.check(as_text(frame["label"]).nunique(), path.name)
        replies += _replies(frame, f'sheet "{sheet}", ' * (len(answered) > 1))
    notes = [note for table in tables if table.sheet in answered for note in table.notes]
    if others := [str(sheet) for sheet, frame in frames.items() if sheet not in answered and "class" not in frame]:
        notes.append(f"{path.name}: sheets without the columns id and label were not read: {listed(others)}.")
    saved, editor = _last_saved(path)
    return AnswerFile(path.name, digest, replies, saved, editor=editor, notes=tuple(notes))


def read_frame(given: pd.DataFrame, layout: Layout) -> AnswerFile:
    """Every DataFrame counts as one file that was saved again, so a changed one corrects the last."""
    frame = _in_our_columns(Table(None, as_table(given, [layout.id or ""])), layout, Path(FRAME))
    if missing := [name for name in ("id", "label") if name not in frame]:
        raise UserError(f'{FRAME} has no column "{missing[0]}". Answers need the columns id and label.')
    limits.CLASSES.check(as_text(frame["label"]).nunique(), FRAME)
    places = (f"row {name}" for name in given.index[frame.index])
    replies = [replace(reply, place=place) for reply, place in zip(_replies(frame, ""), places, strict=True)]
    said = sorted((reply.id, reply.label, reply.note, reply.who, reply.is_second_look) for reply in replies)
    return AnswerFile(FRAME, digest_of(said), replies, path=FRAME)


def _in_our_columns(table: Table, layout: Layout, path: Path) -> pd.DataFrame:
    """Under folded headers. The project's own names for the id and the label serve as well as ours."""
    if not table.has_header and len(table.frame.columns) == 2:
        return table.frame.set_axis(["id", "label"], axis="columns")
    try:
        frame = annotations(table.frame.rename(columns=fold))
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from error
    if STUDIO_ID in frame:
        frame["id"] = frame[STUDIO_ID]
        if "annotator" in frame:  # Its users' numbers are not those of our files.
            frame["annotator"] = "user " + as_text(frame["annotator"])
    theirs = {"id": fold(layout.id or ""), "label": fold(layout.label or "")}
    return frame.rename(columns={name: ours for ours, name in theirs.items() if ours not in frame})


def _replies(frame: pd.DataFrame, where: str) -> Iterator[Reply]:
    """A remark beside the last column is kept with the note."""
    margin = list(takewhile(lambda name: name.startswith("unnamed: "), reversed(frame.columns)))
    for number, row in zip(frame.index, frame.apply(as_text).to_dict("records"), strict=True):
        cells = {name: cell for name, cell in row.items() if pd.notna(cell)}
        note = "; ".join(cells[name] for name in ("note", *reversed(margin)) if name in cells)
        row_id, label, who = (cells.get(name, "") for name in ("id", "label", "annotator"))
        yield Reply(f"{where}row {number}", row_id, label, note, who, cells)


def _last_saved(path: Path) -> tuple[float, str]:
    """When, and by whom. A file's own date may be that of its download, but a workbook remembers both."""
    moment = min(time.time(), path.stat().st_mtime)
    if path.suffix.lower() != ".xlsx":
        return moment, ""
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, read_only=True)) as book:
        facts = book.properties
    return min(moment, facts.modified.replace(tzinfo=UTC).timestamp() + 1), facts.lastModifiedBy or ""
