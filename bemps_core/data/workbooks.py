"""Cells into Excel's workbooks, so that text stays text."""

import math
import re
from datetime import date, time
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

LONGEST_CELL = 32_767
"""In UTF-16, where an emoji counts twice."""
MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


def unescaped(cell: Any) -> Any:
    """Excel stores a carriage return as _x000D_, and openpyxl leaves it so."""
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), cell) if isinstance(cell, str) and "_x" in cell else cell


def append_rows(sheet: Any, frame: pd.DataFrame, header: bool = True) -> int:
    """Add the header and the rows to an openpyxl sheet, and count the cells that were too long for it."""
    from openpyxl.cell import WriteOnlyCell

    shortened = 0

    def cell(value: Any) -> Any:
        nonlocal shortened
        if pd.isna(value) is True:
            return None
        if _is_exact(value):
            return value
        text = _LIKE_AN_ESCAPE.sub("_x005F_", NOT_IN_XML.sub("", str(value)))
        if len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
            text, shortened = units[: 2 * LONGEST_CELL - 2].decode("utf-16-le", "ignore") + "…", shortened + 1
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"
        return written

    for row in [*[frame.columns] * header, *frame.astype(object).itertuples(index=False)]:
        sheet.append([cell(value) for value in row])
    return shortened


def save_workbook(book: Any, path: Path) -> None:
    """In memory first: on a full disk, openpyxl leaves an open archive that fails again as it is collected."""
    book.save(packed := BytesIO())
    path.write_bytes(packed.getbuffer())


def _is_exact(value: Any) -> bool:
    """Excel keeps 15 digits of a number, no infinity, no time zone, and no date before 1900."""
    if isinstance(value, date | time):
        return not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < 10**15
