"""A CSV that a spreadsheet opened as one column, because its list separator is another, and then saved."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from bemps_core.data.headers import Row, is_usual_name

_SEPARATORS = [(",", ";"), (";", ",")]
"""The file's, then the spreadsheet's."""
_MOST_PIECES = 1000


def split_again(grid: Iterable[Row]) -> Iterator[Row]:
    """Any other grid is left as it is."""
    rows = iter(grid)
    first = next(rows, [])
    for separator, theirs in _SEPARATORS:
        if names := _names(first, separator):
            return chain([names], _split(rows, names, separator, theirs))
    return chain([first], rows)


def saved_with(read: Callable[[str], Iterable[Row]]) -> str | None:
    """The spreadsheet's separator, if the file is such a one. `read` gives its first rows under a separator."""
    for separator, theirs in _SEPARATORS:
        with suppress(csv.Error, ValueError):
            if names := _names(next(iter(read(theirs)), []), separator):
                rows = list(filter(None, split_again(read(theirs))))
                plain = [row for row in read(separator) if len(row) >= len(names) and not row[-1].startswith(theirs)]
                if len(rows) > len(plain) and min(map(len, rows)) == len(names):
                    return theirs
    return None


def _names(first: Row, separator: str) -> list[str]:
    """Those of a header that is all in one cell."""
    names = _cells(first[0], separator) if first and isinstance(first[0], str) else []
    is_header = sum(map(is_usual_name, names)) > 1 and all(not cell or cell in names for cell in first[1:])
    return names if is_header else []


def _split(rows: Iterator[Row], names: list[str], separator: str, theirs: str) -> Iterator[Row]:
    """The spreadsheet has cut each text at its own separator and at line breaks. What is typed beside is an answer."""
    line, pieces = "", 0
    label = names.index("label") if "label" in names else len(names)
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
        for place in range(label, len(cells)):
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
