"""What a person does on the page. Each action has a key of its own, so sending it again does no harm."""

import time
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from bemps_core.data.values import fold
from bemps_core.errors import UserError
from bemps_core.project.journal import events
from bemps_core.project.journal.events import Record
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import StoredPool

Key = Annotated[str, Field(min_length=8, max_length=64)]
Name = Annotated[str, Field(max_length=100, pattern=r"\S")]


class Give(BaseModel):
    kind: Literal["answer"]
    key: Key
    who: Name
    row: str
    label: int | None
    note: str = Field(default="", max_length=5000)
    sheet: str | None = None
    why: Literal["searched", "doubted"] | None = None
    """How a row that is not from the queue came to be asked."""
    seen: int | None = None
    """The length of `JournalState.files` when its earlier answers were shown."""

    def record(self, state: JournalState, record: Record, pool: StoredPool) -> None:
        if self.key in state.keys:
            return
        sheet = state.sheets.get(self.sheet or "")
        if self.row not in (pool.distinct if self.why and not self.sheet else sheet.reasons if sheet else ()):
            raise UserError(f'This project did not ask for a row "{self.row}".')
        if self.label is not None and self.label not in state.classes.descriptions:
            raise UserError("This project has no such class.")
        for vote in state.votes(self.row) if self.seen is not None else ():
            if state.is_ruling(vote) and vote.file >= (self.seen or 0) and vote.who != fold(self.who):
                raise UserError(
                    f"{state.annotators[vote.who]} settled that row while you had it open, and their ruling stands. "
                    "To change it, open the row in History."
                )
        who, note = " ".join(self.who.split()), self.note.strip()
        record(events.PageAnswer(self.key, time.time(), who, self.row, self.label, note, self.sheet, self.why))


class Undo(BaseModel):
    kind: Literal["undo"]
    key: Key
    row: str
    target: Key
    """The key of the answer to take back."""

    def record(self, state: JournalState, record: Record, pool: StoredPool) -> None:
        if any(answer.file == state.keys.get(self.target) for answer in state.answers.get(self.row, ())):
            record(events.Undo(row=self.row, key=self.target))


Action = Annotated[Give | Undo, Field(discriminator="kind")]
