"""Changing a project's classes. No answer is touched, so none can be lost."""

from collections import Counter
from typing import Literal

from bemps_core.data.cells import fold
from bemps_core.data.spellings import names_several, placeholders, plain, trimmed
from bemps_core.errors import UserError
from bemps_core.project.classes import SKIP, misspelt
from bemps_core.project.journal import Record
from bemps_core.project.ledger import Ledger

NewClasses = Literal["never", "unless misspelt", "always"]
_IF_A_CLASS = "If it is a class, add it first with bemps classes --add."


def add_class(ledger: Ledger, record: Record, name: str) -> int:
    ledger.classes.check_free(name)
    number = len(ledger.classes.descriptions)
    record("class", number=number, name=" ".join(name.split()), description="")
    return number


def class_from_label(
    ledger: Ledger, record: Record, label: str, policy: NewClasses, known: list[str], uses: Counter[str]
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
        raise UserError(f'"{label}" is not a class. {ledger.classes.hint(label)}')
    return add_class(ledger, record, label)


def describe_class(ledger: Ledger, record: Record, name: str, description: str) -> None:
    number = ledger.classes.require(name)
    record("class", number=number, name=ledger.classes.names[number], description=description.strip())


def rename_class(ledger: Ledger, record: Record, name: str, new: str) -> None:
    number = ledger.classes.require(name)
    ledger.classes.check_free(new, number)
    record("class", number=number, name=" ".join(new.split()), description=ledger.classes.descriptions[number])


def merge_classes(ledger: Ledger, record: Record, name: str, into: str) -> None:
    number, other = ledger.classes.require(name), ledger.classes.require(into)
    if number == other:
        raise UserError(f'"{name}" and "{into}" are one class already.')
    record("merge", number=number, into=other)
