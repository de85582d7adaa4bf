"""Reading a file of answers, whatever has been done to it."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bemps_core.data.cells import as_text, fold
from bemps_core.data.files import read_numbered
from bemps_core.errors import UserError
from bemps_core.hashing import digest_file
from bemps_core.project import label_studio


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


@dataclass(frozen=True)
class AnswerFile:
    name: str
    digest: str
    replies: list[Reply]
    saved: str | None = None


def read_answers(path: Path) -> AnswerFile:
    digest = digest_file(path) if path.is_file() else ""
    frame = read_numbered(path).rename(columns=fold)
    if label_studio.is_tasks(frame):
        frame = label_studio.flatten(frame)
    if label_studio.ID in frame:
        frame["id"] = frame[label_studio.ID]
    for name in ("id", "label"):
        if name not in frame:
            raise UserError(f'{path.name} has no column "{name}". An answer needs the batch\'s id and a label.')
    replies = []
    for number, row in zip(frame.index, frame.apply(as_text).to_dict("records"), strict=True):
        cells = {name: cell for name, cell in row.items() if pd.notna(cell)}
        parts = (cells.get(name, "") for name in ("id", "label", "note", "annotator"))
        replies.append(Reply(f"row {number}", *parts, cells))  # type: ignore[call-arg]
    return AnswerFile(path.name, digest, replies, _saved(path))


def _saved(path: Path) -> str | None:
    """A file's own date is that of its download, but a workbook remembers when it was saved."""
    if path.suffix.lower() != ".xlsx":
        return None
    from openpyxl import load_workbook

    book = load_workbook(path, read_only=True)
    book.close()
    return str(book.properties.modified.isoformat(timespec="seconds"))
