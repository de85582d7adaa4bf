"""What the journal's events add up to: the labels, and what is still out."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from bemps_core.project.classes import Classes

Reason = Literal["random", "chosen", "searched", "disputed", "doubted"]
ASKED_AGAIN = ("disputed", "doubted")


@dataclass(frozen=True)
class Layout:
    """What was understood of the data when the project was made. `text` or `features` is empty."""

    id: str | None
    label: str | None
    text: list[str]
    features: dict[str, Any]
    """Each feature's type."""

    @property
    def kind(self) -> str:
        return "text" if self.text else "table"


@dataclass(frozen=True)
class Sheet:
    """One annotator's part of a batch, which goes out as the file `name`."""

    name: str
    batch: int
    annotator: str
    reasons: dict[str, Reason]
    """Its rows' ids, in order, and why each is there."""
    shared: frozenset[str]
    """The rows that another sheet of the batch has too."""
    spellings: dict[str, int]
    """The classes' names when it went out."""


@dataclass(frozen=True)
class Answer:
    row: str
    label: int | None
    """None for a skip."""
    note: str
    who: str
    sheet: str | None
    file: int
    """Its place in `Ledger.files`."""


@dataclass(frozen=True)
class File:
    name: str
    digest: str
    saved: str | None
    """When a workbook says that it was last saved."""


@dataclass(frozen=True)
class Estimate:
    """What one model predicted. It never saw the label of a row in `predictions`."""

    labels: int
    digest: str
    """Of all that it was computed from."""
    predictions: dict[str, int]
    shares: list[tuple[int, float]]
    """Each class, and the share of the pool that is predicted to be of it."""
    focus: dict[str, Any] | None


class Ledger:
    id: str
    name: str
    layout: Layout

    def __init__(self) -> None:
        self.rows = 0
        self.classes = Classes()
        self.sheets: dict[str, Sheet] = {}
        self.cancelled: set[int] = set()
        self.drawn: set[str] = set()
        self.files: list[File] = []
        self.answers: defaultdict[str, list[Answer]] = defaultdict(list)
        self.estimates: list[Estimate] = []

    def apply(self, kind: str, facts: dict[str, Any]) -> None:
        getattr(self, f"_on_{kind}")(**facts)
        vars(self).pop("tallies", None)

    def _on_project(self, id: str, name: str, layout: dict[str, Any]) -> None:
        self.id, self.name, self.layout = id, name, Layout(**layout)

    def _on_data(self, source: str, rows: int) -> None:
        self.rows = rows

    def _on_class(self, number: int, name: str, description: str) -> None:
        self.classes.put(number, name, description)

    def _on_merge(self, number: int, into: int) -> None:
        self.classes.merge(number, into)

    def _on_batch(self, number: int, reasons: dict[str, Reason], sheets: dict[str, list[str]]) -> None:
        copies = Counter(row for rows in sheets.values() for row in rows)
        for place, (name, rows) in enumerate(sheets.items(), 1):
            shared = frozenset(row for row in rows if copies[row] > 1)
            own = {row: reasons[row] for row in rows}
            self.sheets[name] = Sheet(name, number, f"annotator {place}", own, shared, dict(self.classes.spellings))

    def _on_draw(self, rows: list[str]) -> None:
        self.drawn.update(rows)

    def _on_cancel(self, number: int) -> None:
        self.cancelled.add(number)

    def _on_file(self, **facts: Any) -> None:
        self.files.append(File(**facts))

    def _on_answer(self, **facts: Any) -> None:
        self.answers[facts["row"]].append(Answer(**facts))

    def _on_estimate(self, **facts: Any) -> None:
        self.estimates.append(Estimate(**facts))

    def reason(self, answer: Answer) -> Reason | None:
        return self.sheets[answer.sheet].reasons[answer.row] if answer.sheet else None

    def voter(self, answer: Answer) -> tuple[str, str | None]:
        """A voter's later answer replaces their earlier one. Whoever is asked again gets a new vote."""
        return answer.who, answer.sheet if self.reason(answer) in ASKED_AGAIN else None

    def label(self, answer: Answer) -> int | None:
        return None if answer.label is None else self.classes.current(answer.label)

    def votes(self, row: str) -> list[Answer]:
        """The answers that count. A second look was shown the earlier label, so it replaces all before it."""
        votes: dict[tuple[str, str | None], Answer] = {}
        for answer in self.answers.get(row, ()):
            if self.reason(answer) == "doubted" and answer.label is not None and self.voter(answer) not in votes:
                votes.clear()
            votes[self.voter(answer)] = answer
        return list(votes.values())

    @cached_property
    def tallies(self) -> dict[str, list[int]]:
        """For each answered row, the classes with the most votes: none if it was skipped, several in a conflict."""
        tallies = {}
        for row in self.answers:
            counts = Counter(label for vote in self.votes(row) if (label := self.label(vote)) is not None)
            tallies[row] = [label for label, count in counts.items() if count == max(counts.values())]
        return tallies

    @property
    def labels(self) -> dict[str, int]:
        return {row: top[0] for row, top in self.tallies.items() if len(top) == 1}

    @property
    def skipped(self) -> list[str]:
        return [row for row, top in self.tallies.items() if not top]

    @property
    def conflicts(self) -> list[str]:
        return [row for row, top in self.tallies.items() if len(top) > 1]

    def waiting(self, sheet: Sheet) -> list[str]:
        """The rows of a sheet whose answer is still wanted."""

        def is_waiting(row: str, reason: Reason) -> bool:
            answers = self.answers.get(row, [])
            if row in sheet.shared or reason in ASKED_AGAIN:
                return all(answer.sheet != sheet.name for answer in answers)
            return not answers

        return (
            [] if sheet.batch in self.cancelled else [row for row, why in sheet.reasons.items() if is_waiting(row, why)]
        )

    @property
    def open_sheets(self) -> list[Sheet]:
        return [sheet for sheet in self.sheets.values() if self.waiting(sheet)]

    @property
    def pending(self) -> set[str]:
        return {row for sheet in self.sheets.values() for row in self.waiting(sheet)}

    @property
    def round(self) -> int:
        """The number of the latest batch."""
        return max((sheet.batch for sheet in self.sheets.values()), default=0)

    def checked(self, estimate: Estimate) -> dict[str, tuple[int, int]]:
        """The estimate's prediction and today's label, for each row of the random sample that has both."""
        return {
            row: (self.classes.current(estimate.predictions[row]), top[0])
            for row in sorted(self.drawn)
            if row in estimate.predictions and len(top := self.tallies.get(row, [])) == 1
        }

    def predicted_share(self, estimate: Estimate, number: int) -> float:
        return sum(share for other, share in estimate.shares if self.classes.current(other) == number)
