"""Rows of cells, as a CSV or a sheet has them, made into a table under its header."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from statistics import mode

import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from bemps_core.data import limits
from bemps_core.data.containers import File
from bemps_core.data.headers import (
    SAMPLED_ROWS,
    Heading,
    Row,
    as_number,
    find_heading,
    is_prose,
    is_usual_name,
    totals,
)
from bemps_core.data.reading import Reading
from bemps_core.data.values import as_text
from bemps_core.errors import counted, numbered

_CHUNK = 20_000
_ROUNDED = r"\d[.,]\d+E\+[12]\d"
"""How Excel saves a long number in a CSV."""
_SEPARATORS = [(",", ";"), (";", ",")]
"""The file's, then the spreadsheet's."""
_MOST_PARTS = 1000
"""The cells that one row may have been cut into."""


@dataclass(frozen=True)
class Table:
    """`frame` is indexed by the row numbers that a spreadsheet shows. The user must be told the `notes`."""

    sheet: str | None
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    has_header: bool = True
    label_column: str | None = None
    """A guess, in a table with no header."""


class OverfullRowError(Exception):
    """A row has more cells than the table has columns."""

    def __init__(self, number: int, data_row: int, cells: int, columns: int) -> None:
        self.number, self.data_row, self.cells, self.columns = number, data_row, cells, columns


def under_header(
    grid: Iterable[Row],
    file: File,
    reading: Reading,
    *,
    sheet: str | None = None,
    expects_header: bool = True,
    allows_margin: bool = True,
) -> Table:
    """Without titles, further rows of the header and totals. The margin is what lies beyond the last column."""
    where = f'{file}, sheet "{sheet}"' if sheet else str(file)
    rows = _filled_rows(_split_again(grid), file)
    if not (first := dict(islice(rows, SAMPLED_ROWS))):
        return Table(sheet, pd.DataFrame())
    heading, numbers = find_heading(first, reading, expects_header), list(first)
    top = first[numbers[heading.start]]
    names = top if (has_header := heading.end > heading.start) else []
    body = ((number, row) for number, row in chain(islice(first.items(), heading.end, None), rows) if row != names)
    # With no header, the first row may be one that has no label yet.
    width = len(names) or max(len(top), mode([len(row) for row in first.values() if len(row) > 1] or [1]))
    frame = _frame(body, width, file, allows_margin)
    if frame.empty:
        return Table(sheet, frame)
    notes = _heading_notes(heading, numbers, top, where, reading.header)
    if sums := totals(frame):
        frame = frame.drop(sums)
        notes.append(f"{where}: totals were left out ({numbered('row', sums)}).")
    named = {place: name for place, name in enumerate(names) if name is not None}
    frame = frame[[place for place in frame if place in named or frame[place].notna().any()]].infer_objects()
    label = None
    if has_header:
        frame.columns = [named.get(place, f"Unnamed: {place}") for place in frame]
    else:
        frame.columns, label = _made_up_names(frame)
    return Table(sheet, frame, (*notes, *_rounded(frame, where)), has_header, label)


def saved_with(read: Callable[[str], Iterable[Row]]) -> str | None:
    """The spreadsheet's separator, if the file needs splitting again. `read` gives its rows under a separator."""
    for separator, theirs in _SEPARATORS:
        with suppress(csv.Error, ValueError):
            if names := _names(next(iter(read(theirs)), []), separator):
                rows = list(filter(None, _split_again(read(theirs))))
                plain = [row for row in read(separator) if len(row) >= len(names) and not row[-1].startswith(theirs)]
                if len(rows) > len(plain) and min(map(len, rows)) == len(names):
                    return theirs
    return None


def _filled_rows(grid: Iterable[Row], file: File) -> Iterator[tuple[int, Row]]:
    """The rows that are not blank, with their numbers."""
    for number, cells in enumerate(grid, 1):
        limits.COLUMNS.check(len(cells), file)
        row = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells]
        if row.count(None) < len(row):
            yield number, row


def _frame(body: Iterator[tuple[int, Row]], width: int, file: File, allows_margin: bool) -> pd.DataFrame:
    chunks, rows = list[pd.DataFrame](), 0
    # Python's strings take several times the memory of Arrow's, so only one chunk is ever held as them.
    while chunk := dict(islice(body, _CHUNK)):
        for data_row, (number, row) in enumerate(chunk.items(), 1 + rows):
            if len(row) > width and any(cell is not None for cell in row[width:]):
                if not allows_margin:
                    raise OverfullRowError(number, data_row, len(row), width)
                width = len(row)
        limits.check_filled_out(rows := rows + len(chunk), width, file)
        padded = [row if len(row) == width else [*row[:width], *[None] * (width - len(row))] for row in chunk.values()]
        cells = pd.DataFrame(padded, list(chunk), dtype=object)
        chunks.append(cells.astype({i: "str" for i in cells if infer_dtype(cells[i]) == "string"}))
    return pd.concat(chunks) if chunks else pd.DataFrame()


def _heading_notes(heading: Heading, numbers: list[int], top: Row, where: str, header: bool | None) -> list[str]:
    number, start = numbers[heading.start], str(next(cell for cell in top if cell is not None))[:40]
    notes = []
    if above := numbers[: heading.start]:
        notes.append(f"{where}: what is above the table was left out ({numbered('row', above)}).")
    if further := numbers[heading.start + 1 : heading.end]:
        notes.append(f"{where}: further rows of the header were left out ({numbered('row', further)}).")
    if heading.is_doubtful:
        notes.append(f'{where}: row {number} ("{start}") was taken as the header. If it is data, pass --no-header.')
    if heading.end == heading.start and header is None:
        notes.append(
            f'{where}: row {number} ("{start}") is like the rest, so it was read as data, as with --no-header. '
            "If it names the columns, pass --header."
        )
    return notes


def _made_up_names(frame: pd.DataFrame) -> tuple[list[str], str | None]:
    """A text and its class get their usual names. A table's columns go by place, so that all its files agree."""
    names = [f"column {place + 1}" for place in range(len(frame.columns))]
    columns = {name: cells.head(1000).dropna() for name, (_, cells) in zip(names, frame.items(), strict=True)}
    words = [name for name, cells in columns.items() if cells.map(as_number).isna().mean() > 0.5]
    texts = [name for name in words if columns[name].map(is_prose).mean() > 0.3]
    classes = [name for name, cells in columns.items() if name not in texts and _could_be_classes(cells, name in words)]
    if len(names) == 1:
        return ["text"], None
    if len(texts) == 1 and len(names) < 4:
        if len(names) == 2 and not classes:  # In a short file no class need repeat.
            classes = [
                name for name in words if name not in texts and not columns[name].astype(str).str.contains(r"\d").any()
            ]
        usual = {texts[0]: "text"} | ({classes[0]: "label"} if len(classes) == 1 else {})
        return [usual.get(name, name) for name in names], None
    likely = [*(words if len(words) == 1 else []), names[-1], names[0]]
    return names, next((name for name in likely if name in classes), None)


def _could_be_classes(cells: pd.Series, are_words: bool) -> bool:
    if are_words:
        return bool(cells.nunique() < 0.9 * len(cells))
    return bool(cells.nunique() <= min(100, len(cells) / 2) and as_text(cells).str.fullmatch(r"-?\d+").all())


def _rounded(frame: pd.DataFrame, where: str) -> Iterator[str]:
    for name, cells in frame.items():
        if isinstance(cells.dtype, pd.StringDtype):
            cells = cells[cells.str.contains("E+", regex=False)]
            cells = cells[cells.str.fullmatch(_ROUNDED)]
        else:
            if not is_numeric_dtype(cells):
                cells = cells.astype(object)[cells.map(type).isin([int, float])]
            cells = cells[cells.astype(float).abs().between(1e15, 1e30)]
        if len(cells):
            yield (
                f'{where}: "{name}" has {counted(len(cells), "long number")} that Excel has probably rounded, the '
                f"first in row {cells.index[0]} ({cells.iloc[0]}). Rounded ids no longer match their source: "
                "export the column again as text."
            )


def _split_again(grid: Iterable[Row]) -> Iterator[Row]:
    """Mend a CSV that a spreadsheet opened under the wrong separator, which put each row in one cell."""
    rows = iter(grid)
    first = next(rows, [])
    for separator, theirs in _SEPARATORS:
        if names := _names(first, separator):
            return chain([names], _split(rows, names, separator, theirs))
    return chain([first], rows)


def _names(first: Row, separator: str) -> list[str]:
    """Those of a header that is all in one cell."""
    names = _cells(first[0], separator) if first and isinstance(first[0], str) else []
    is_header = sum(map(is_usual_name, names)) > 1 and all(not cell or cell in names for cell in first[1:])
    return names if is_header else []


def _split(rows: Iterator[Row], names: list[str], separator: str, theirs: str) -> Iterator[Row]:
    """The spreadsheet has cut each text at its own separator and at line breaks. What is typed beside is an answer."""
    line, parts = "", 0
    label = names.index("label") if "label" in names else len(names)
    for row in rows:
        rest = ["" if cell is None else str(cell) for cell in row]
        cells: list[str] = []
        while any(rest) and len(cells) < len(names):
            line, parts = line + rest.pop(0), parts + 1
            cells = _cells(line, separator)
            line += theirs * any(rest)
        if line and not cells and parts < _MOST_PARTS:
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
        line, parts = "", 0
    if line:
        raise ValueError("each row is in one cell, and a quotation mark in one of them is never closed")


def _cells(line: str, separator: str) -> list[str]:
    """Nothing, while a quotation mark is open."""
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, strict=True), [])
    return []
