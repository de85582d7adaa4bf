"""A project's classes. Answers hold a class's number, so its name can change without touching them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from bemps_core.data import limits
from bemps_core.data.cells import bare, fold
from bemps_core.data.spellings import plain
from bemps_core.data.workbooks import NOT_IN_XML
from bemps_core.errors import UserError
from bemps_core.phrases import suggest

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
