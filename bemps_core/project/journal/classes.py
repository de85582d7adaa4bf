"""A project's classes, and changing them. Answers hold a class's number, so no change touches one."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal

from bemps_core.data import limits
from bemps_core.data.excel import NOT_IN_XML
from bemps_core.data.labels import names_several, placeholders, plain, trimmed
from bemps_core.data.values import bare, fold
from bemps_core.errors import UserError, suggest
from bemps_core.project.journal import events
from bemps_core.project.journal.events import Record

SKIP = "skip"


@dataclass
class Classes:
    names: dict[int, str] = field(default_factory=dict)
    descriptions: dict[int, str] = field(default_factory=dict)
    spellings: dict[str, int] = field(default_factory=dict)
    """Every name that a class has had, folded, since files with the old ones may still be out."""
    merged: dict[int, int] = field(default_factory=dict)

    def put(self, number: int, name: str, description: str) -> None:
        self.names[number], self.descriptions[number], self.spellings[fold(name)] = name, description, number

    def merge(self, number: int, into: int) -> None:
        del self.names[number]
        self.merged[number] = into

    @property
    def by_name(self) -> dict[str, int]:
        """Today's number for each class's name, and for those that it once had."""
        earlier = {name: self.current(number) for name, number in self.spellings.items()}
        today = {name: number for number, name in self.names.items()}
        return {name: number for name, number in earlier.items() if name not in map(fold, today)} | today

    def current(self, number: int) -> int:
        while number in self.merged:
            number = self.merged[number]
        return number

    def find_exactly(self, name: str) -> int | None:
        """In the user's own data, 01 and 1 are two classes."""
        return self.find(name) if fold(name) in self.spellings else None

    def find(self, name: str, issued: Mapping[str, int] | None = None) -> int | None:
        """The class of this name, by the spellings with which a file was `issued` before today's."""
        spellings = self.spellings | dict(issued or {})
        if (key := fold(name)) not in spellings:
            # A CSV comes back with a guard against formulas, and Excel drops the zero of 01.
            alike = [known for known in spellings if bare(known) == bare(key)]
            alike = alike or [known for known in spellings if plain(known) == plain(key)]
            if len({self.current(spellings[known]) for known in alike}) != 1:
                return None
            key = alike[0]
        return self.current(spellings[key])

    def require(self, name: str) -> int:
        if (number := self.find(name)) is None:
            raise UserError(f'"{name}" is not a class. {self.hint(name)}')
        return number

    def hint(self, name: str) -> str:
        if not self.names:
            return "The project has no classes yet."
        near = get_close_matches(fold(name), folded := {fold(known): known for known in self.names.values()}, n=1)
        return suggest(folded[near[0]] if near else name, self.names.values())

    def check_free(self, name: str, number: int | None = None) -> None:
        """Refuse a name that class `number`, or a new class, cannot take."""
        limits.CLASSES.check(len(self.names) + (number is None), "The project")
        limits.CLASS_NAME.check(len(name), f'"{name[:40]}…"')
        if NOT_IN_XML.search(" ".join(name.split())):  # No workbook could bring it back.
            raise UserError(f"{name!r} has a control character, so it cannot be a class. Remove that.")
        if fold(name) in ("", SKIP):
            raise UserError(f'A class cannot be called "{name}": as an answer, that means no class.')
        if any(fold(name) == fold(known) and other != number for other, known in self.names.items()):
            raise UserError(f'There is a class "{name}" already. To join two classes, use bemps classes --merge.')


def misspelt(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that this looks like a slip for. "tier 1" is no slip for "tier 2"."""
    rivals = {fold(other): other for other in names if re.findall(r"\d+", other) == re.findall(r"\d+", name)}
    rivals.pop(fold(name), None)
    near = get_close_matches(fold(name), rivals, n=1, cutoff=0.66)
    return rivals[near[0]] if near else None


if TYPE_CHECKING:
    from bemps_core.project.journal.state import JournalState

NewClasses = Literal["never", "unless misspelt", "always"]
_IF_A_CLASS = "If it is a class, add it first with bemps classes --add."


def add_class(state: "JournalState", record: Record, name: str) -> int:
    state.classes.check_free(name)
    number = len(state.classes.descriptions)
    record(events.Naming(number=number, name=" ".join(name.split()), description=""))
    return number


def class_from_label(
    state: "JournalState", record: Record, label: str, policy: NewClasses, known: list[str], uses: Counter[str]
) -> int:
    """Make a class of a file's unknown label. `known` are the classes before the file, and `uses` counts its labels."""
    if names_several(label, set(map(plain, [*known, *uses]))):
        raise UserError(f'"{label}" names several classes, and a row can have only one. Keep one. {_IF_A_CLASS}')
    if plain(label) == SKIP:
        raise UserError(f'"{label}" is not a class. Did you mean "{SKIP}"?')
    could_be_gap = policy != "never" and placeholders([label], are_all=True)
    if could_be_gap and fold(label) in placeholders(filter(None, uses), known):
        raise UserError(f'"{label}" means no label. Leave the cell empty, or answer "{SKIP}". {_IF_A_CLASS}')
    if fold(trimmed(label)) in uses:
        label = trimmed(label)
    if policy == "unless misspelt":
        # A slip is made once, and the word that was meant may come further down.
        others = [SKIP, *uses] if uses[fold(label)] == 1 else []
        if meant := misspelt(label, [*others, *known]):
            raise UserError(f'"{label}" is not a class. Did you mean "{meant}"?')
    if policy == "never" or (policy != "always" and not any(map(str.isalnum, label))):
        raise UserError(f'"{label}" is not a class. {state.classes.hint(label)}')
    return add_class(state, record, label)


def describe_class(state: "JournalState", record: Record, name: str, description: str) -> None:
    number = state.classes.require(name)
    record(events.Naming(number=number, name=state.classes.names[number], description=description.strip()))


def rename_class(state: "JournalState", record: Record, name: str, new: str) -> None:
    number = state.classes.require(name)
    state.classes.check_free(new, number)
    record(events.Naming(number=number, name=" ".join(new.split()), description=state.classes.descriptions[number]))


def merge_classes(state: "JournalState", record: Record, name: str, into: str) -> None:
    number, other = state.classes.require(name), state.classes.require(into)
    if number == other:
        raise UserError(f'"{name}" and "{into}" are one class already.')
    record(events.Merge(number=number, into=other))
