"""Reading a delimited file by the separator and the quoting under which its first rows make the best table."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TextIO

from bemps_core.data.headers import SAMPLED_ROWS, find_heading, is_prose, is_usual_name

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


def find_dialect(text: TextIO, usual: str) -> Dialect:
    """`usual` is the separator that the file's extension stands for."""
    start = text.readline(20)
    if declared := _DECLARED.fullmatch(start):
        return Dialect(declared[1], skipped=1)
    dialects = [Dialect(*dialect) for dialect in _DIALECTS if dialect[1] or not start.startswith('"')]
    best = max(dialects, key=lambda dialect: _fit(dialect.reader(text), dialect.separator == usual))
    return best._replace(separator=_NO_SEPARATOR) if _is_one_column(text, best, usual) else best


def _is_one_column(text: TextIO, dialect: Dialect, usual: str) -> bool:
    """Whether the separator is only a mark in the texts: the header lacks it, or there is none and many rows do."""
    rows: dict[int, list[str | None]] = {}
    with suppress(csv.Error):
        for number, row in enumerate(islice(dialect.reader(text), SAMPLED_ROWS)):
            if any(map(str.strip, row)):
                rows[number] = [cell.strip() or None for cell in row[:_SAMPLED_CELLS]]
    if not rows or dialect.separator == "\t":
        return False
    heading, cells = find_heading(dict(rows)), list(rows.values())
    if heading.end > heading.start and len(cells[heading.start]) > 1 and not heading.is_doubtful:
        return False
    if 10 * sum(len(row) == 1 for row in cells[1:]) > len(cells):
        return heading.end == heading.start or len(cells[0]) == 1 or len(set(map(len, cells))) > 2
    if len(cells[0]) > 1 or not (is_usual_name(cells[0][0]) or any(map(is_prose, cells[min(1, len(cells) - 1)]))):
        return False
    # A comma in every row is a separator, unless a space follows it.
    text.seek(0)
    return dialect.separator != usual or not re.search(r",[^\s\d]", text.read(2000))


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
