"""How large an input may be. Each limit is checked before the memory that it guards is spent."""

import re
from typing import TYPE_CHECKING, NamedTuple

from bemps_core.errors import UserError

if TYPE_CHECKING:
    from bemps_core.data.containers import File


class Limit(NamedTuple):
    most: int
    unit: str
    fix: str

    def check(self, count: int, what: object) -> None:
        if count > self.most:
            raise UserError(f"{what} is past the limit of {self.most:,} {self.unit}. {self.fix}")


_SAMPLE = "Use a sample of it."
FILE = Limit(4 * 10**9, "bytes", _SAMPLE)
FILES = Limit(10**6, "files in a folder or an archive", "Put the texts in one CSV file.")
ANSWERS = Limit(2 * 10**8, "bytes for a file of answers", "Keep only the answered rows, or only id and label.")
WORKBOOK = Limit(10**9, "bytes for an unpacked workbook", "Save it as CSV or Parquet.")
ROW = Limit(10**7, "characters in a row", "Shorten the row, or look for a missing quotation mark or line break.")
ROWS = Limit(2 * 10**7, "rows", _SAMPLE)
COLUMNS = Limit(20_000, "columns", "Keep those that matter, or put the numbers in one column as a list.")
CELLS = Limit(10**9, "cells", _SAMPLE)
GAPS = Limit(2 * 10**7, "more cells than it has bytes", "Look for a stray cell far to the right of the table.")
NESTING = Limit(50, "levels of nesting", "Flatten the rows.")
CLASSES = Limit(2000, "classes", "Check that the label column is the right one, or group the classes.")
SOURCES = Limit(20, "sources of suggestions", "Drop the worst with bemps add-suggestions --drop NAME.")
CLASS_NAME = Limit(500, "characters in a class's name", "Put the rest in its description.")

_NOT_A_BRACKET = re.compile(r'(?:"(?:[^"\\]+|\\.?)*+"?|[^][{}"]+)++')


def check_shape(rows: int, columns: int, origin: object) -> None:
    COLUMNS.check(columns, origin)
    ROWS.check(rows, origin)
    CELLS.check(rows * columns, origin)


def check_filled_out(rows: int, columns: int, file: "File") -> None:
    """For the formats in which a row can leave cells out, so that a small file can stand for a huge table."""
    check_shape(rows, columns, file)
    GAPS.check(rows * columns - file.size, file)


def check_lines(file: "File", quoted: bool = False) -> None:
    """Without reading it all at once. In a `quoted` file, a line break between quotation marks ends no row."""
    length = lines = marks = 0
    with file.open() as stream:
        while block := stream.read(2**20):
            length = 0 if b"\n" in block or b"\r" in block else length + len(block)
            ROW.check(length // 4, file)  # No encoding takes more than four bytes a character.
            parts = block.split(b'"') if quoted else [block]
            lines, marks = lines + b"".join(parts[marks % 2 :: 2]).count(b"\n"), marks + len(parts) - 1
            ROWS.check(lines - 1, file)


def check_nesting(json: str, file: "File") -> None:
    depth = 0
    for bracket in _NOT_A_BRACKET.sub("", json):
        depth += 1 if bracket in "[{" else -1
        if depth > NESTING.most:
            NESTING.check(depth, file)
