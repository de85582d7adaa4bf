"""Writing a table in the format of its file's extension, so that text stays text."""

import re
from collections.abc import Callable, Iterable
from datetime import date, time
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bemps_core.atomic import replacing
from bemps_core.data.cells import as_text, fold
from bemps_core.errors import UserError
from bemps_core.hashing import digest_file
from bemps_core.home import home

LONGEST_CELL = 32_767
_MOST_SHEET_ROWS = 1_048_575
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.,]+(e[+-]?\d+)?$)", re.IGNORECASE)


def beside(frame: pd.DataFrame, ours: Iterable[str]) -> pd.DataFrame:
    """The user's columns, renamed where one of ours has the same name."""
    clashing = set(map(fold, ours))
    taken = clashing | set(map(fold, frame))

    def free(name: str) -> str:
        return free(f"{name} (data)") if fold(name) in taken else name

    return frame.rename(columns=lambda name: free(name) if fold(name) in clashing else name)


def joined(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([beside(theirs, ours), ours], axis="columns")


def check_output(path: Path) -> None:
    """Refuse a format that cannot be written, and a file that someone else wrote or has changed since."""
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f'{path}: "{path.suffix}" cannot be written. Use one of {", ".join(_WRITERS)}.')
    if path.is_dir() or (path.exists() and path.stat().st_size and not _receipt(path).exists()):
        raise UserError(f"{path} exists, and is not as bemps wrote it. Choose another name, or delete it first.")


def write_output(frame: pd.DataFrame, path: Path) -> None:
    """Write a result, which a later one may replace."""
    check_output(path)
    write_table(frame, path)
    (receipt := _receipt(path)).parent.mkdir(exist_ok=True)
    receipt.touch()


def write_table(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as temporary:
        _WRITERS[path.suffix.lower()](frame, temporary)


def append_rows(sheet: Any, frame: pd.DataFrame) -> None:
    """Add the header and the rows to an openpyxl sheet."""
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        if pd.isna(value) is True:
            return None
        # Excel keeps 15 digits of a number, and no time zone.
        is_exact = isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15)
        if is_exact or (isinstance(value, date | time) and not getattr(value, "tzinfo", None)):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub("", str(value))[:LONGEST_CELL])
        text.data_type = "s"
        return text

    for row in [frame.columns, *frame.astype(object).itertuples(index=False)]:
        sheet.append([cell(value) for value in row])


def storable(cells: pd.Series) -> pd.Series:
    """A spreadsheet's column can mix numbers, dates and words, and Parquet's cannot."""
    try:
        pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return as_text(cells)
    return cells


def _receipt(path: Path) -> Path:
    return home() / "written" / digest_file(path)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook

    if len(frame) > _MOST_SHEET_ROWS:
        raise UserError(f"A sheet holds {_MOST_SHEET_ROWS:,} rows, not {len(frame):,}. Write a .csv or .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Rows")
    sheet.freeze_panes = "A2"
    append_rows(sheet, frame)
    book.save(path)


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    def guard(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    guarded = frame.apply(lambda cells: cells.map(guard) if cells.dtype.kind == "O" else cells).rename(columns=guard)
    # Without a byte-order mark Excel reads UTF-8 as a code page.
    guarded.to_csv(path, sep=separator, index=False, encoding="utf-8-sig")


def _write_json(frame: pd.DataFrame, path: Path, lines: bool) -> None:
    frame.to_json(path, orient="records", lines=lines, force_ascii=False, date_format="iso", double_precision=15)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": lambda frame, path: _write_delimited(frame, path, ","),
    ".tsv": lambda frame, path: _write_delimited(frame, path, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": lambda frame, path: frame.apply(storable).to_parquet(path, index=False),
    ".json": lambda frame, path: _write_json(frame, path, False),
    ".jsonl": lambda frame, path: _write_json(frame, path, True),
}
