"""Text files of rows: CSV, TSV, and one text a line."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TextIO

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import File
from bemps_core.data.decoding import open_text
from bemps_core.data.dialects import Dialect, find_dialect
from bemps_core.data.formulas import unguarded
from bemps_core.data.grids import OverfullRowError, Table, under_header
from bemps_core.data.headers import is_usual_name, shares_values
from bemps_core.data.reading import Reading
from bemps_core.errors import UserError

_QUOTING = 'Remove it, or enclose the whole cell in quotation marks and write each one inside it as "".'
_NEIGHBOURS, _MOST_EXAMINED = 100, 50


class _Joined(NamedTuple):
    """A row that quotation marks stretch over several lines, and the `rows` that those lines would be."""

    number: int
    first_line: int
    last_line: int
    rows: list[list[str]]


def read_delimited(file: File, reading: Reading, allows_margin: bool) -> list[Table]:
    limits.check_lines(file, quoted=True)
    text = open_text(file, reading.encoding, notes := list[str]())
    dialect = find_dialect(text, "\t" if file.suffix == ".tsv" else ",")
    return [_read(text, dialect, file, reading, allows_margin, notes)]


def read_lines(file: File, reading: Reading, allows_margin: bool) -> list[Table]:
    """One text a line, unless the lines are those of a table."""
    limits.check_lines(file)
    text = open_text(file, reading.encoding, notes := list[str]())
    first = list(islice(filter(None, map(str.strip, text)), 1000))
    if first and sum(is_usual_name(name.strip('"')) for name in re.split("[,;\t]", first[0])) > 1:
        return [_read(text, find_dialect(text, "\t"), file, reading, allows_margin, notes)]
    if _has_columns(first):
        return [_read(text, find_dialect(text, "\t", is_known=True), file, reading, allows_margin, notes)]
    if 2 * sum("\t" in line for line in first) > len(first):
        notes.append(f"{file}: each line was read as one text, tabs and all. If it has columns, name it .tsv.")
    text.seek(0)
    lines = {number: line.rstrip("\n") for number, line in enumerate(text, 1) if line.strip()}
    name = lines.pop(min(lines)) if lines and reading.header else "text"
    return [Table(None, pd.DataFrame({name: pd.Series(lines, dtype="str")}), tuple(notes))]


def _has_columns(lines: list[str]) -> bool:
    """Whether lines have the same number of tabs: most of them, or some before a class that repeats."""
    tabbed = [line.split("\t") for line in lines if "\t" in line]
    is_even = bool(tabbed) and max(Counter(map(len, tabbed)).values()) >= 0.9 * len(tabbed)
    return is_even and (2 * len(tabbed) > len(lines) or len({cells[-1] for cells in tabbed}) < len(tabbed) - 1)


def _read(text: TextIO, dialect: Dialect, file: File, reading: Reading, allows_margin: bool, notes: list[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW.most + 1))
    rows = _rows(text, dialect, file, joined := list[_Joined]())
    try:
        table = under_header(rows, file, reading, expects_header=file.suffix != ".txt", allows_margin=allows_margin)
    except OverfullRowError as row:
        next(islice(reader := dialect.reader(text), row.number - 1, row.number - 1), None)
        raise UserError(
            f"{file}, line {dialect.skipped + reader.line_num + 1}, data row {row.data_row}: {row.cells} cells in a "
            f"table of {row.columns} columns. Put quotation marks around any cell that holds the separator, or give "
            "the further column a name in the header."
        ) from None
    frame = table.frame
    if not frame.empty:
        notes += _check_joined(joined, frame, dialect, file)
        if _is_as_we_write(file):
            frame = frame.apply(unguarded).set_axis(unguarded(frame.columns.to_series()).tolist(), axis="columns")
    return replace(table, frame=frame, notes=(*notes, *table.notes))


def _rows(text: TextIO, dialect: Dialect, file: File, joined: list[_Joined]) -> Iterator[list[str]]:
    """Those of several lines are also put in `joined`."""
    reader, line = dialect.reader(text), dialect.skipped + 1
    try:
        for number, row in enumerate(reader, 1):
            if (last := dialect.skipped + reader.line_num) > line:
                joined.append(_Joined(number, line, last, _swallowed(row, dialect.separator)))
            line = last + 1
            yield row
    except csv.Error as error:
        if "field limit" in str(error):
            limits.ROW.check(csv.field_size_limit(), f"{file}, line {line},")
        raise UserError(f"{file}, line {line}: a quotation mark does not enclose a whole cell. {_QUOTING}") from error


def _swallowed(row: list[str], separator: str) -> list[list[str]]:
    """The row's lines as rows, if nearly all have cells and do not read like prose, with a space after the mark."""
    lines = separator.join(row).split("\n", _MOST_EXAMINED + 1)[:_MOST_EXAMINED]
    rows = [line.split(separator) for line in lines if separator in line and f"{separator} " not in line]
    return rows if _are_most(len(rows), lines) else []


def _are_most(count: int, lines: Sized) -> bool:
    return 3 * count > 2 * len(lines)


def _check_joined(joined: list[_Joined], frame: pd.DataFrame, dialect: Dialect, file: File) -> list[str]:
    """Two stray quotation marks make one good cell of all the rows between them. Where that is not sure, it is told."""
    suspects = sorted((row for row in joined if row.rows), key=lambda row: -len(row.rows))
    for suspect in suspects[:_MOST_EXAMINED]:
        # Where many texts have several lines, a line or two will look like a row by chance.
        if (len(suspect.rows) > 3 or len(suspects) == len(joined)) and _are_rows(suspect, frame, dialect):
            raise UserError(
                f"{file}, line {suspect.first_line}: a quotation mark opens a cell that runs on to line "
                f"{suspect.last_line}, and swallows the rows in between. {_QUOTING}"
            )
    return [
        f"{file}: lines {row.first_line} to {row.last_line} were read as one row, since quotation marks enclose them."
        for row in joined
        if len(joined) < 4 and (len(row.rows) > 3 or frame.notna().any().sum() == 1)
    ]


def _are_rows(suspect: _Joined, frame: pd.DataFrame, dialect: Dialect) -> bool:
    at = int(frame.index.searchsorted(suspect.number))
    near = frame.iloc[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS].drop(suspect.number, errors="ignore")
    others = near.astype(object).where(near.notna(), None).to_numpy().tolist()
    ids = set(near.iloc[:, 0]) if near.iloc[:, 0].is_unique else set()
    whole = [row for row in suspect.rows if len(row) == len(frame.columns) and row[0] not in ids]
    if not near.iloc[:, -1].hasnans:  # Lines of a letter or a program end in the separator, and these rows do not.
        whole = [row for row in whole if row[-1]]
    if len(whole) > 4 and dialect.separator != ",":
        return _are_most(len(whole), suspect.rows)
    return _are_most(sum(shares_values([cell or None for cell in row], others) for row in whole), suspect.rows)


def _is_as_we_write(file: File) -> bool:
    """With a byte-order mark, and a carriage return in the first line."""
    with file.open() as stream:
        return bool(re.match(rb"\xef\xbb\xbf[^\n]*\r", stream.read(2**20)))
