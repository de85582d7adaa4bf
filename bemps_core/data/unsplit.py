"""A CSV that a spreadsheet opened as one column, because its list separator is another, and then saved."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from bemps_core.data.headers import Row, is_usual_name

_MOST_PIECES = 1000


def split_again(grid: Iterable[Row]) -> Iterator[Row]:
    """Any other grid is left as it is."""
    rows = iter(grid)
    first = next(rows, [])
    for separator, theirs in (",;", ";,"):
        names = _cells(first[0], separator) if first and isinstance(first[0], str) else []
        if sum(map(is_usual_name, names)) > 1 and all(not cell or cell in names for cell in first[1:]):
            return chain([names], _split(rows, names, separator, theirs))
    return chain([first], rows)


def _split(rows: Iterator[Row], names: list[str], separator: str, theirs: str) -> Iterator[Row]:
    """The spreadsheet has cut each text at its own separator and at line breaks. What is typed beside is an answer."""
    line, pieces = "", 0
    answers = range(names.index("label") if "label" in names else len(names), len(names))
    for row in rows:
        rest = ["" if cell is None else str(cell) for cell in row]
        cells: list[str] = []
        while any(rest) and len(cells) < len(names):
            line, pieces = line + rest.pop(0), pieces + 1
            cells = _cells(line, separator)
            line += theirs * any(rest)
        if line and not cells and pieces < _MOST_PIECES:
            line += "\n"
            yield []  # So that the rows keep their numbers.
            continue
        if line and not cells:
            break
        typed = list(filter(None, rest))
        for place in answers:
            if typed and not cells[place]:
                cells[place] = typed.pop(0)
        yield cells + typed
        line, pieces = "", 0
    if line:
        raise ValueError("each row is in one cell, and a quotation mark in one of them is never closed")


def _cells(line: str, separator: str) -> list[str]:
    """Nothing, while a quotation mark is open."""
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, strict=True), [])
    return []
