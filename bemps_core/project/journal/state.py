"""What the journal's events add up to: the labels, and what is still out."""

import re
from collections import Counter, defaultdict
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

from bemps_core.data.values import fold
from bemps_core.errors import UserError
from bemps_core.project.journal import events
from bemps_core.project.journal.classes import Classes
from bemps_core.project.journal.events import Answer, AnswerKey, Draw, Estimate, File, Layout, Reason, Shown

ASKED_AGAIN = ("disputed", "doubted")
QUEUE, PAGE = "queue-", "the labelling page"
DATA = "data"
"""Who gave the labels that came with the rows."""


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
    """The length of `JournalState.files` then."""
    time: float
    guesses: dict[str, tuple[int, float]]
    """For the page: the class that the model expected of a chosen row, and its probability."""
    suggestions: Shown

    @property
    def is_queue(self) -> bool:
        return self.name.startswith(QUEUE)


def _file_name(name: str) -> str:
    """The journal may be someone else's, and must not lead us out of its folder."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(name)
    return name


class JournalState:
    id: str
    name: str
    layout: Layout

    def __init__(self) -> None:
        self.length = 0
        """The events so far."""
        self.rows = self.distinct = self.covered = 0
        self.older = 0
        """The rows that there were before the latest add-data, if there has been one."""
        self.sources: set[str] = set()
        """The digests of the files that the rows came from."""
        self.unlike: dict[int, float] = {}
        """Where added rows were unlike the pool, about what share of them, by the pool's size with them."""
        self.suggesters: dict[str, events.Suggestions] = {}
        """The sources of suggestions."""
        self.suggested_at = self.estimated_at = 0
        """The journal's length when the suggestions last changed, and when a model was last measured."""
        self.suggestion_columns: dict[str, str] = {}
        """The source of each column of the pool that holds suggestions."""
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
        self.gold: events.Gold | None = None
        self.gold_scores: list[events.GoldScore] = []
        """On every gold set that was ever kept."""
        self.is_gold_damaged = False
        self.reserved = frozenset[str]()
        """The rows that are not asked, because they are in the gold set."""

    def copy(self) -> "JournalState":
        """One to which events can be applied. The lists in `answers` and `draws` are replaced, never changed."""
        other = JournalState()
        vars(other).update(
            {name: copy(value) for name, value in vars(self).copy().items()}, classes=deepcopy(self.classes)
        )
        return other

    def apply(self, event: object, time: float) -> None:
        match event:
            case events.Creation():
                self.id, self.name, self.layout = _file_name(event.id), event.name, Layout(**event.layout)
            case events.Data():
                self.older = self.rows if event.rows > self.rows else self.older
                self.rows, self.distinct = event.rows, event.distinct
                self.sources.add(event.digest)
                self._forget_refused()
            case events.Drift():
                self.unlike[event.rows] = event.share
            case events.Suggestions():
                self.suggesters[event.source], self.suggested_at = event, self.length
                if not event.rows + event.unread:
                    del self.suggesters[event.source]
            case events.SuggestionColumn():
                self.suggestion_columns[event.name] = event.source
            case events.Cover():
                self.covered = event.rows
            case events.Naming():
                self.classes.put(event.number, event.name, event.description)
                self._forget_refused()
            case events.Merge():
                self.classes.merge(event.number, event.into)
            case events.Batch():
                self._issue(event, time)
            case Draw():
                self.draws[self.rows] = [*self.draws[self.rows], event]
            case events.Cancel():
                self.cancelled.update(event.sheets)
            case File():
                self.files.append(event)
                self.refused.discard(event.name)
                self.read[event.name] = event.digest
            case events.Refusal():
                self.refused.add(event.name)
            case Answer():
                self._add(event, time)
            case events.PageAnswer():
                self.keys[event.key] = file = len(self.files)
                self.files.append(File(PAGE, event.key, event.saved))
                self._add(Answer(event.row, event.label, event.note, event.who, event.sheet, file, event.why), time)
            case events.Undo():
                undone = [answer for answer in self.answers[event.row] if answer.file == self.keys[event.key]]
                self._retract([(answer.row, answer.file, answer.who) for answer in undone])
            case events.Retraction():
                self._retract(event.answers)
            case events.Reattribution():
                self._reattribute(event.answers, self.meet(event.to))
            case Estimate():
                self.estimates.append(event)
                self.estimated_at = self.length
            case events.Gold():
                self.gold, self.reserved, self.is_gold_damaged = event, frozenset(event.reserved), False
            case events.GoldDrop():
                self.gold, self.reserved = None, frozenset()
            case events.GoldScore():
                self.gold_scores.append(event)
                self.is_gold_damaged = event.figures is None
        self.length += 1
        for derived in ("tallies", "own_labels"):
            vars(self).pop(derived, None)

    def _issue(self, batch: events.Batch, time: float) -> None:
        copies = Counter(row for rows in batch.sheets.values() for row in rows)
        for place, (name, rows) in enumerate(batch.sheets.items(), 1):
            self.sheets[_file_name(name)] = Sheet(
                name,
                batch.number,
                f"annotator {place}",
                {row: batch.reasons[row] for row in rows},
                frozenset(row for row in rows if copies[row] > 1),
                dict(self.classes.spellings),
                len(self.files),
                time,
                batch.guesses,
                batch.suggestions,
            )

    def _forget_refused(self) -> None:
        """A new class or row may be what a refused answer lacked."""
        while self.refused:
            self.read.pop(self.refused.pop(), None)

    def _add(self, answer: Answer, time: float) -> None:
        who, twin = answer.who, answer.twin
        if who.startswith(f"{DATA}, "):  # How format 1 names a twin.
            who, twin = who.split(", ", 1)
        answer = replace(answer, who=self.meet(who), twin=twin, time=answer.time or time)
        self.answers[answer.row] = [*self.answers[answer.row], answer]

    def meet(self, name: str) -> str:
        """The folded name. It keeps its first spelling, until one with capitals replaces one without."""
        if self.annotators.get(who := fold(name), who) == who:
            self.annotators[who] = name
        return who

    def _retract(self, answers: list[AnswerKey]) -> None:
        for row, file, who in answers:
            given = self.answers.pop(row, [])
            self.retracted += [answer for answer in given if (answer.file, answer.who) == (file, who)]
            if kept := [answer for answer in given if (answer.file, answer.who) != (file, who)]:
                self.answers[row] = kept

    def _reattribute(self, answers: list[AnswerKey], to: str) -> None:
        for row, file, who in answers:
            self.answers[row] = [
                replace(answer, who=to) if (answer.file, answer.who) == (file, who) else answer
                for answer in self.answers[row]
            ]

    def reason(self, answer: Answer) -> Reason | None:
        return self.sheets[answer.sheet].reasons[answer.row] if answer.sheet else answer.why

    def is_ruling(self, answer: Answer) -> bool:
        return self.reason(answer) == "doubted" and answer.label is not None

    def saw_suggestion(self, answer: Answer) -> bool:
        return answer.sheet is not None and answer.row in self.sheets[answer.sheet].suggestions

    def suggester(self, name: str) -> str:
        """A source's name as the project spells it."""
        return next((known for known in self.suggesters if fold(known) == fold(name)), " ".join(name.split()))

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

    @cached_property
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
    def has_two_classes(self) -> bool:
        """Among people's labels."""
        return len(set(self.labels.values())) > 1

    @property
    def can_learn(self) -> bool:
        """From labels or from suggestions."""
        has_suggestions = any(source.rows for source in self.suggesters.values())
        return (has_suggestions and len(self.classes.names) > 1) or self.has_two_classes

    def require_labels(self, or_suggestions: bool = False) -> None:
        if not (self.can_learn if or_suggestions else self.has_two_classes):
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
        """The rows that are answered, out or reserved."""
        return self.pending | self.answers.keys() | self.reserved

    @property
    def round(self) -> int:
        """The number of the latest batch."""
        return max((sheet.batch for sheet in self.sheets.values()), default=0)

    @property
    def drawn(self) -> set[str]:
        return {row for draw in self.draws[self.rows] for row in draw.rows}
