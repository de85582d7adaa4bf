"""Reading a delimited file by the separator and the quoting under which its first rows make the best table."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TextIO

from bemps_core.data.headers import SAMPLED_ROWS, Row, find_heading, is_prose, is_usual_name
from bemps_core.data.unsplit import saved_with

# Ties go to the earlier. Commas are last, since they are also in headings and decimals. In many tab-separated
# corpora nothing is quoted, and a quotation mark is only text.
_DIALECTS = [("\t", True), ("\t", False), (";", True), ("|", True), (",", True)]
_FITTED_ROWS, _SAMPLED_CELLS = 1000, 1000
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)
"""A first line that tells Excel the separator."""
_NO_SEPARATOR = "\x1f"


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
