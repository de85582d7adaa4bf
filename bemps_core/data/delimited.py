"""CSV and other delimited text: its separator and quoting, and its rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sized
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TextIO

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import File, open_text
from bemps_core.data.headers import SAMPLED_ROWS, Row, find_heading, is_prose, is_usual_name, shares_values
from bemps_core.data.reading import Reading
from bemps_core.data.tables import OverfullRowError, Table, saved_with, under_header
from bemps_core.data.values import unguarded
from bemps_core.errors import UserError

# Ties go to the earlier. Commas are last, since they are also in headings and decimals. In many tab-separated
# corpora nothing is quoted, and a quotation mark is only text.
_DIALECTS = [("\t", True), ("\t", False), (";", True), ("|", True), (",", True)]
_FITTED_ROWS, _SAMPLED_CELLS = 1000, 1000
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)
"""A first line that tells Excel the separator."""
_NO_SEPARATOR = "\x1f"
_QUOTING = 'Remove it, or enclose the whole cell in quotation marks and write each one inside it as "".'
_NEIGHBOURS, _MOST_EXAMINED = 100, 50


class Dialect(NamedTuple):
    separator: str
    is_quoted: bool = True
    skipped: int = 0
    """The lines before the first row."""

    def reader(self, text: TextIO) -> Any:
        text.seek(0)
        quote = '"' if self.is_quoted else None
        lines = islice(text, self.skipped, None)
        return csv.reader(lines, delimiter=self.separator, quotechar=quote, skipinitialspace=True, strict=True)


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
    # A sentence has a space after its comma, and can still end each clause in a word such as "review".
    if first and sum(is_usual_name(name.strip('"')) for name in re.split(r"[,;](?! \w+ )|\t", first[0])) > 1:
        return [_read(text, find_dialect(text, "\t"), file, reading, allows_margin, notes)]
    if _has_columns(first):
        return [_read(text, find_dialect(text, "\t", is_known=True), file, reading, allows_margin, notes)]
    if 2 * sum("\t" in line for line in first) > len(first):
        notes.append(f"{file}: each line was read as one text, tabs and all. If it has columns, name it .tsv.")
    text.seek(0)
    lines = {number: line.rstrip("\n") for number, line in enumerate(text, 1) if line.strip()}
    name = lines.pop(min(lines)) if lines and reading.header else "text"
    return [Table(None, pd.DataFrame({name: pd.Series(lines, dtype="str")}), tuple(notes))]


def find_dialect(text: TextIO, usual: str, is_known: bool = False) -> Dialect:
    """`usual` is the separator that the file's extension stands for. If it `is_known`, no other is tried."""
    text.seek(0)
    start = text.readline(20)
    if declared := _DECLARED.fullmatch(start):
        return Dialect(declared[1], skipped=1)
    if theirs := saved_with(lambda separator: _first_rows(text, Dialect(separator))):
        return Dialect(theirs)
    dialects = [Dialect(*dialect) for dialect in _DIALECTS if dialect[1] or not start.startswith('"')]
    dialects = [dialect for dialect in dialects if dialect.separator == usual or not is_known]
    best = max(dialects, key=lambda dialect: _fit(dialect.reader(text), dialect.separator == usual))
    return best._replace(separator=_NO_SEPARATOR) if _is_one_column(text, best, usual) else best


def _first_rows(text: TextIO, dialect: Dialect) -> Iterator[list[str]]:
    """As far as they can be read."""
    with suppress(csv.Error):
        yield from islice(dialect.reader(text), SAMPLED_ROWS)


def _is_one_column(text: TextIO, dialect: Dialect, usual: str) -> bool:
    """Whether the separator is only a mark in the texts."""
    rows: dict[int, Row] = {
        number: [cell.strip() or None for cell in row[:_SAMPLED_CELLS]]
        for number, row in enumerate(_first_rows(text, dialect))
        if any(map(str.strip, row))
    }
    cells = list(rows.values())
    has_names = any(len(row) > 1 and any(map(is_usual_name, row)) and not any(map(is_prose, row)) for row in cells[:9])
    if len(cells) < 2 or has_names or dialect.separator == "\t":
        return False
    text.seek(0)
    after = re.findall(f"[{dialect.separator}](.)", re.sub('"[^"]*"', "", text.read(20_000)))
    is_punctuation = 2 * after.count(" ") > len(after)
    widths = Counter(map(len, cells[1:]))
    alike = max((count for width, count in widths.items() if width > 1), default=0)
    if is_punctuation and alike < 0.9 * widths.total() and (widths[1] or len(cells[0]) == 1):
        return True
    heading = find_heading(rows)
    if heading.end > heading.start and len(cells[heading.start]) > 1:
        return False
    # No row names the further columns. A title over a table with no header is told by what is below it.
    is_text = len(cells[0]) == 1 and (is_usual_name(cells[0][0]) or any(map(is_prose, cells[1])))
    return 2 * widths[1] > widths.total() or (is_text and (is_punctuation or dialect.separator != usual))


def _fit(reader: Any, is_usual: bool) -> tuple[float, ...]:
    """The shares of lines that are in rows of several cells, that are in rows of one width, and that start a row.

    The last keeps two stray quotation marks from joining lines. With one column, it is the share that could be read.
    """
    by_width, rows = Counter[int](), 0
    with suppress(csv.Error):  # The lines that led to it count against the dialect.
        for row in islice(reader, _FITTED_ROWS):
            by_width[len(row)] += reader.line_num - by_width.total()
            rows += bool(row)
    lines = max(1, reader.line_num - by_width.pop(0, 0))
    split = [count for width, count in by_width.items() if width > 1]
    alike = max(split, default=0) / lines
    # A mark that only some rows hold, and the first does not, is part of their text.
    if not (is_usual or next(iter(by_width), 0) > 1 or alike > 0.5):
        return ()
    return sum(split) / lines, alike, (rows if split else by_width[1]) / lines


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
