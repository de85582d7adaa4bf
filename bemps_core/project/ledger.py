"""What the journal's events add up to: the labels, and what is still out."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from bemps_core.data.cells import fold
from bemps_core.errors import UserError
from bemps_core.project.classes import Classes

Reason = Literal["random", "chosen", "searched", "disputed", "doubted"]
ASKED_AGAIN = ("disputed", "doubted")
QUEUE, PAGE = "queue-", "the labelling page"
DATA = "data"
"""Who gave the labels that came with the rows."""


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
    """One annotator's part of a batch, which goes out as the file `name`; or a batch in the page's queue."""

    name: str
    batch: int
    annotator: str
    reasons: dict[str, Reason]
    """Its rows' ids, in order, and why each is there."""
    shared: frozenset[str]
    """The rows that another sheet of the batch has too."""
    spellings: dict[str, int]
    """The classes' names when it went out."""
    since: int
    """The length of `Ledger.files` then."""
    time: float
    guesses: dict[str, tuple[int, float]]
    """For the page: the class that the model expected of a chosen row, and its probability."""

    @property
    def is_queue(self) -> bool:
        return self.name.startswith(QUEUE)


@dataclass(frozen=True)
class Answer:
    row: str
    label: int | None
    """None for a skip."""
    note: str
    who: str
    """Folded. `Ledger.annotators` has the name as it was typed."""
    sheet: str | None
    file: int
    """Its place in `Ledger.files`, in which each answer from the page counts as a file of its own."""
    why: Reason | None = None
    """How the page came to ask for a row that is on no sheet."""
    twin: str | None = None
    """The id of the row that came with this label, if it is not `row` but identical to it."""
    time: float | None = None
    """In seconds since 1970: when it was given if its file says so, and otherwise when it was saved."""

    @property
    def voter(self) -> tuple[str, str | None]:
        """A voter's later answer replaces their earlier one. Whoever is asked again gets a new vote."""
        return self.who, self.sheet or self.why or self.twin


@dataclass(frozen=True)
class File:
    name: str
    digest: str
    saved: float
    """The latest moment at which it can have been saved, in seconds since 1970."""
    path: str = ""
    """Relative to the project, if it is inside. Format 1 has none."""
    editor: str = ""
    """Who last saved it, as a workbook records that."""
    annotator: str = ""
    """Whose its answers are, where they name nobody."""
    repeats: Sequence[str] = ()
    """The people whose answers it only repeated, folded."""


@dataclass(frozen=True)
class Draw:
    """A stretch of the pool's random order."""

    rows: list[str]
    awaited: list[str]
    """Those of them that had no answer yet."""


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
    rows: int
    """In the pool at the time."""


def _file_name(name: str) -> str:
    """The journal may be someone else's, and must not lead us out of its folder."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(name)
    return name


class Ledger:
    id: str
    name: str
    layout: Layout

    def __init__(self) -> None:
        self.length = 0
        """The events so far."""
        self.rows = self.distinct = self.covered = 0
        self.sources: set[str] = set()
        """The digests of the files that the rows came from."""
        self.classes = Classes()
        self.sheets: dict[str, Sheet] = {}
        self.cancelled: set[str] = set()
        self.draws: defaultdict[int, list[Draw]] = defaultdict(list)
        """By the size of the pool: a sample of the old rows says nothing of new ones, so a larger pool starts anew."""
        self.read: dict[str, str] = {}
        """The digest of each file that there is no reason to read again, by its name."""
        self.refused: set[str] = set()
        self.files: list[File] = []
        self.answers: defaultdict[str, list[Answer]] = defaultdict(list)
        self.retracted: list[Answer] = []
        """Those that were taken back, by a command or by the page's Undo."""
        self.annotators: dict[str, str] = {}
        """Each name as it was typed, by its folded form."""
        self.keys: dict[str, int] = {}
        """The `file` of each answer from the page, by the key that the page gave it."""
        self.estimates: list[Estimate] = []

    def copy(self) -> "Ledger":
        """One to which events can be applied. The lists in `answers` and `draws` are replaced, never changed."""
        other = Ledger()
        vars(other).update({name: copy(value) for name, value in vars(self).items()}, classes=deepcopy(self.classes))
        return other

    def apply(self, time: float, kind: str, facts: dict[str, Any]) -> None:
        self._time = time
        getattr(self, f"_on_{kind}")(**facts)
        self.length += 1
        vars(self).pop("tallies", None)

    def _on_project(self, id: str, name: str, layout: dict[str, Any]) -> None:
        self.id, self.name, self.layout = _file_name(id), name, Layout(**layout)

    def _on_data(self, source: str, rows: int, distinct: int, digest: str) -> None:
        self.distinct = distinct
        self.sources.add(digest)
        self.rows = rows
        self._forget_refused()

    def _on_cover(self, rows: int) -> None:
        self.covered = rows

    def _on_class(self, number: int, name: str, description: str) -> None:
        self.classes.put(number, name, description)
        self._forget_refused()

    def _on_merge(self, number: int, into: int) -> None:
        self.classes.merge(number, into)

    def _on_batch(
        self, number: int, reasons: dict[str, Reason], sheets: dict[str, list[str]], guesses: Any = ()
    ) -> None:
        copies = Counter(row for rows in sheets.values() for row in rows)
        for place, (name, rows) in enumerate(sheets.items(), 1):
            shared = frozenset(row for row in rows if copies[row] > 1)
            own = {row: reasons[row] for row in rows}
            self.sheets[_file_name(name)] = Sheet(
                name,
                number,
                f"annotator {place}",
                own,
                shared,
                dict(self.classes.spellings),
                len(self.files),
                self._time,
                dict(guesses),
            )

    def _on_draw(self, **facts: Any) -> None:
        self.draws[self.rows] = [*self.draws[self.rows], Draw(**facts)]

    def _on_cancel(self, sheets: list[str]) -> None:
        self.cancelled.update(sheets)

    def _on_file(self, **facts: Any) -> None:
        self.files.append(File(**facts))
        self.refused.discard(facts["name"])
        self.read[facts["name"]] = facts["digest"]

    def _on_refusal(self, name: str) -> None:
        self.refused.add(name)

    def _forget_refused(self) -> None:
        """A new class or row may be what a refused answer lacked."""
        while self.refused:
            self.read.pop(self.refused.pop(), None)

    def _on_answer(self, who: str, time: float | None = None, **facts: Any) -> None:
        if who.startswith(f"{DATA}, "):  # How format 1 names a twin.
            who, facts["twin"] = who.split(", ", 1)
        answer = Answer(who=self.meet(who), time=time or self._time, **facts)
        self.answers[answer.row] = [*self.answers[answer.row], answer]

    def meet(self, name: str) -> str:
        """The folded name. It keeps its first spelling, until one with capitals replaces one without."""
        if self.annotators.get(who := fold(name), who) == who:
            self.annotators[who] = name
        return who

    def _on_page_answer(self, key: str, saved: float, **facts: Any) -> None:
        self.keys[key] = len(self.files)
        self.files.append(File(PAGE, key, saved))
        self._on_answer(file=self.keys[key], **facts)

    def _on_undo(self, row: str, key: str) -> None:
        self._on_retraction(
            [(row, answer.file, answer.who) for answer in self.answers[row] if answer.file == self.keys[key]]
        )

    def _on_retraction(self, answers: list[tuple[str, int, str]]) -> None:
        for row, file, who in answers:
            given = self.answers.pop(row, [])
            self.retracted += [answer for answer in given if (answer.file, answer.who) == (file, who)]
            if kept := [answer for answer in given if (answer.file, answer.who) != (file, who)]:
                self.answers[row] = kept

    def _on_attribution(self, answers: list[tuple[str, int, str]], to: str) -> None:
        for row, file, who in answers:
            self.answers[row] = [
                replace(answer, who=self.meet(to)) if (answer.file, answer.who) == (file, who) else answer
                for answer in self.answers[row]
            ]

    def _on_estimate(self, **facts: Any) -> None:
        self.estimates.append(Estimate(**facts))

    def reason(self, answer: Answer) -> Reason | None:
        return self.sheets[answer.sheet].reasons[answer.row] if answer.sheet else answer.why

    def is_ruling(self, answer: Answer) -> bool:
        return self.reason(answer) == "doubted" and answer.label is not None

    def is_from_page(self, answer: Answer) -> bool:
        return self.files[answer.file].name == PAGE

    def label(self, answer: Answer) -> int | None:
        return None if answer.label is None else self.classes.current(answer.label)

    def votes(self, row: str) -> list[Answer]:
        """The answers that count. A ruling replaces all before it, and stands against those who have not seen it."""
        votes: dict[tuple[str, str | None], Answer] = {}
        ruling = None
        for answer in self.answers.get(row, ()):
            has_seen = ruling is None or self._has_seen(answer, ruling)
            if has_seen and self.is_ruling(answer):
                votes, ruling = {answer.voter: answer}, answer
            elif has_seen or answer.voter in votes or self.batch(answer) == self.batch(ruling) != 0:
                votes[answer.voter] = answer
        return list(votes.values())

    def _has_seen(self, answer: Answer, ruling: Answer) -> bool:
        """Whether the row was put to the answer's annotator after the ruling."""
        if answer.sheet:
            return self.sheets[answer.sheet].since > ruling.file
        return answer.why == "doubted" and self.is_from_page(answer)

    def batch(self, answer: Answer | None) -> int:
        return self.sheets[answer.sheet].batch if answer and answer.sheet else 0

    @property
    def own_labels(self) -> dict[str, int]:
        """Where identical rows came with different labels, each one's own, by its id."""
        found: dict[str, int] = {}
        for row in [row for row, answers in self.answers.items() if any(answer.twin for answer in answers)]:
            came = [vote for vote in self.votes(row) if vote.who == DATA]
            labels = {vote.twin or row: label for vote in came if (label := self.label(vote)) is not None}
            found |= labels if len(set(labels.values())) > 1 else {}
        return found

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

    @property
    def disputed(self) -> list[str]:
        """The conflicts that are to be asked again: not those that are out, nor those that someone has given up on."""
        pending = self.pending
        return [
            row
            for row in self.conflicts
            if row not in pending and all(vote.label is not None for vote in self.votes(row))
        ]

    @property
    def spent(self) -> int:
        """The rows that count against the budget."""
        return len(self.pending | self.labels.keys() | set(self.conflicts))

    @property
    def can_learn(self) -> bool:
        return len(set(self.labels.values())) > 1

    def require_labels(self) -> None:
        if not self.can_learn:
            raise UserError("A model needs labels of two classes or more. Get a batch with bemps next.")

    def waiting(self, sheet: Sheet) -> list[str]:
        """The rows of a sheet whose answer is still wanted."""

        def is_waiting(row: str, reason: Reason) -> bool:
            answers = self.answers.get(row, [])
            if row in sheet.shared or reason in ASKED_AGAIN:
                is_settled = any(one.why and self.is_ruling(one) and one.file >= sheet.since for one in answers)
                return not is_settled and all(answer.sheet != sheet.name for answer in answers)
            return not answers

        return (
            [] if sheet.name in self.cancelled else [row for row, why in sheet.reasons.items() if is_waiting(row, why)]
        )

    @property
    def open_sheets(self) -> list[Sheet]:
        return [sheet for sheet in self.sheets.values() if self.waiting(sheet)]

    @property
    def open_files(self) -> list[Sheet]:
        return [sheet for sheet in self.open_sheets if not sheet.is_queue]

    @property
    def pending(self) -> set[str]:
        return {row for sheet in self.sheets.values() for row in self.waiting(sheet)}

    @property
    def taken(self) -> set[str]:
        """The rows that are answered or out."""
        return self.pending | self.answers.keys()

    @property
    def round(self) -> int:
        """The number of the latest batch."""
        return max((sheet.batch for sheet in self.sheets.values()), default=0)

    @property
    def drawn(self) -> set[str]:
        return {row for draw in self.draws[self.rows] for row in draw.rows}

    def checked(self, estimate: Estimate) -> dict[str, tuple[int, int]]:
        """The estimate's prediction and today's label, for each row of the random sample that has both.

        Rows that someone searched for are left out.
        """
        sample = []
        for draw in self.draws[estimate.rows]:
            # Rows that had a label already may be easier or harder than the rest, so they count only in step with them.
            answered = [row for row in draw.awaited if row in self.answers]
            end = draw.rows.index(draw.awaited[len(answered)]) if answered != draw.awaited else None
            sample += draw.rows[:end] + answered
        return {
            row: (self.classes.current(estimate.predictions[row]), top[0])
            for row in sample
            if row in estimate.predictions
            and len(top := self.tallies.get(row, [])) == 1
            and self.reason(self.answers[row][0]) != "searched"
        }

    def predicted_share(self, estimate: Estimate, number: int) -> float:
        return sum(share for other, share in estimate.shares if self.classes.current(other) == number)
