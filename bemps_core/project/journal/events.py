"""The journal's format: each kind of event, and its facts.

An event is stored as its name in `KINDS` and its fields as JSON, so these names must never change. A new field needs
a default, with which older events are read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Reason = Literal["random", "chosen", "searched", "disputed", "doubted"]
Shown = dict[str, dict[str, Sequence[int]]]
"""The suggestions that annotators are shown, by row and then by source."""
AnswerKey = tuple[str, int, str]
"""An answer's `row`, `file` and `who`."""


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
class Creation:
    id: str
    name: str
    layout: dict[str, Any]
    """A `Layout`."""


@dataclass(frozen=True)
class Data:
    """Rows were added, and the pool now has so many."""

    source: str
    rows: int
    distinct: int
    digest: str


@dataclass(frozen=True)
class Drift:
    """Some of the rows that brought the pool to this size were unlike those before them."""

    rows: int
    share: float
    """Of the added rows; an estimate."""


@dataclass(frozen=True)
class Suggestions:
    """A source's suggestions have changed. It now has so many, or with none at all it is gone."""

    source: str
    rows: int
    unread: int
    """The other rows that it answered, in whose answers no class could be read."""


@dataclass(frozen=True)
class SuggestionColumn:
    """This column of the pool holds a machine's labels."""

    name: str
    source: str


@dataclass(frozen=True)
class Cover:
    rows: int


@dataclass(frozen=True)
class Naming:
    """A class was added, renamed or described."""

    number: int
    name: str
    description: str


@dataclass(frozen=True)
class Merge:
    number: int
    into: int


@dataclass(frozen=True)
class Batch:
    number: int
    reasons: dict[str, Reason]
    sheets: dict[str, list[str]]
    """Each sheet's rows, by its name."""
    guesses: dict[str, tuple[int, float]] = field(default_factory=dict)
    suggestions: Shown = field(default_factory=dict)


@dataclass(frozen=True)
class Cancel:
    sheets: list[str]


@dataclass(frozen=True)
class Answer:
    row: str
    label: int | None
    """None for a skip."""
    note: str
    who: str
    """Stored as it was typed. In the state it is folded, and `JournalState.annotators` has its spelling."""
    sheet: str | None
    file: int
    """Its place in `JournalState.files`, in which each answer from the page counts as a file of its own."""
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
    of_new_rows: bool = False
    """Whether it passed over all but the rows of the latest add-data."""


@dataclass(frozen=True)
class Estimate:
    """What one model predicted. It never saw the label of a row in `predictions`, unless that is `frequent`.

    Format 1 has only the fields without a default.
    """

    labels: int
    digest: str
    """Of all that it was computed from."""
    predictions: dict[str, int]
    shares: list[tuple[int, float]]
    """Each class, and its share of the rows that `predict` would give."""
    focus: dict[str, Any] | None
    rows: int
    """In the pool at the time."""
    confidences: dict[str, float] = field(default_factory=dict)
    quantiles: Sequence[float] = ()
    """Of the confidence, over all rows but the frequent ones."""
    labelled: Sequence[tuple[int, float]] = ()
    """The part of each of the `shares` that people labelled."""
    readable: int = 0
    """The rows that have something to read."""
    copies: dict[str, int] = field(default_factory=dict)
    """Of the rows that occur more than once."""
    frequent: Sequence[str] = ()
    new: Sequence[str] = ()
    """The rows that came with the latest add-data, which brought `new_rows` in all."""
    new_rows: int = 0
    chosen: int = 0
    """The labels that are not of the random sample."""
    accuracy: dict[str, Any] | None = None
    """As it was measured at the time."""
    is_best: bool = False
    """Whether the model was the `best` preset's."""


@dataclass(frozen=True)
class Gold:
    """A gold set is kept from now on, in place of any other."""

    name: str
    digest: str
    """Of the project's copy."""
    rows: int
    left_out: dict[str, int]
    """The other rows of its file, by cause."""
    reserved: list[str]
    """The rows of the pool that are not to be asked, since they are in it."""


@dataclass(frozen=True)
class GoldDrop:
    """No gold set is kept any more."""


@dataclass(frozen=True)
class GoldScore:
    """How one model did on a gold set. Both are named by their digests."""

    gold: str
    model: str
    labels: int
    figures: dict[str, Any] | None
    """None if the project's copy could not be read."""


@dataclass(frozen=True)
class Refusal:
    """The file of this name had a problem."""

    name: str


@dataclass(frozen=True)
class PageAnswer:
    key: str
    saved: float
    who: str
    row: str
    label: int | None
    note: str
    sheet: str | None
    why: Reason | None


@dataclass(frozen=True)
class Undo:
    row: str
    key: str


@dataclass(frozen=True)
class Retraction:
    answers: list[AnswerKey]


@dataclass(frozen=True)
class Reattribution:
    answers: list[AnswerKey]
    to: str


KINDS: dict[str, type] = {
    "project": Creation,
    "data": Data,
    "drift": Drift,
    "suggestions": Suggestions,
    "suggestion_column": SuggestionColumn,
    "cover": Cover,
    "class": Naming,
    "merge": Merge,
    "batch": Batch,
    "draw": Draw,
    "cancel": Cancel,
    "file": File,
    "refusal": Refusal,
    "answer": Answer,
    "page_answer": PageAnswer,
    "undo": Undo,
    "retraction": Retraction,
    "attribution": Reattribution,
    "estimate": Estimate,
    "gold": Gold,
    "gold_drop": GoldDrop,
    "gold_score": GoldScore,
}
Record = Callable[[object], None]
"""Adds an event to the journal."""
