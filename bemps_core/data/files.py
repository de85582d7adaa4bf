"""A file as a frame, whatever its format. Nothing here knows what a column means."""

import csv
import io
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.cells import fold
from bemps_core.data.dialects import best_reader
from bemps_core.data.grids import SHEET_ROW, under_header
from bemps_core.data.parquet import read_parquet
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.records import read_records
from bemps_core.data.workbooks import read_sheet
from bemps_core.errors import UserError
from bemps_core.phrases import one_line


@dataclass(frozen=True)
class Table:
    """`frame` is indexed by the row numbers that a spreadsheet shows. The user must be told the `notes`."""

    sheet: str | None
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()


def read_tables(path: Path, reading: Reading = AS_FOUND) -> list[Table]:
    """Each sheet of a workbook that holds a table, or the one table of any other file."""
    return [Table(None, read_numbered(path))]


def read_file(path: Path) -> pd.DataFrame:
    """The file's rows without the blank ones, under a RangeIndex. The cells of a CSV stay strings."""
    return read_numbered(path).reset_index(drop=True)


def read_numbered(path: Path) -> pd.DataFrame:
    """The same rows, under the numbers that a spreadsheet would show beside them."""
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise UserError(f"{path} {cause}. Give the path of a data file.")
    suffix = path.suffix.lower()
    if suffix not in READERS:
        raise UserError(f'{path}: "{suffix}" is not a known extension. Use one of {", ".join(READERS)}.')
    limits.FILE.check(size := path.stat().st_size, path)
    try:
        frame = READERS[suffix](path).dropna(how="all") if size else pd.DataFrame()
    except (UserError, PermissionError):
        raise
    except MemoryError:
        raise UserError(f"{path} is too large for this machine's memory. Use a sample of it.") from None
    except Exception as error:  # A damaged file fails in as many ways as there are parsers.
        raise UserError(
            f"{path} cannot be read as {suffix} ({one_line(error)}). "
            "Correct it, or save it again in the format of its extension."
        ) from error
    if frame.empty:
        raise UserError(f"{path} has no data rows. Check that it is the right file and was saved whole.")
    frame.columns = [" ".join(str(name).split()) for name in frame.columns]
    if repeated := [name for name, count in Counter(map(fold, frame.columns)).items() if count > 1]:
        raise UserError(f'{path} has more than one column named "{repeated[0]}". Give each its own name.')
    check_frame(frame, path)
    return frame if frame.index.name == SHEET_ROW else frame.set_axis(range(1, len(frame) + 1))


def check_frame(frame: pd.DataFrame, origin: object) -> None:
    def lengths(cells: pd.Series) -> pd.Series:
        if isinstance(cells.dtype, pd.StringDtype):
            return cells.str.len().fillna(0)
        return cells.astype(object).map(lambda cell: len(cell) if isinstance(cell, str | bytes) else 0)

    limits.check_shape(len(frame), len(frame.columns), origin)
    texts = (cells for _, cells in frame.items() if cells.dtype.kind == "O")
    characters = sum(map(lengths, texts), pd.Series(0, frame.index)).to_numpy()
    if len(characters):
        limits.ROW.check(characters.max(), f"{origin}, data row {characters.argmax() + 1},")


def _open_text(path: Path) -> TextIO:
    import chardet

    raw = path.read_bytes()
    encoding = chardet.detect(raw, max_bytes=len(raw), prefer_superset=True)["encoding"]
    if encoding is None:
        raise ValueError("it is not text")
    return io.TextIOWrapper(io.BytesIO(raw), encoding)


def _read_delimited(path: Path) -> pd.DataFrame:
    limits.check_lines(path, quoted=True)
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW.most + 1))
    reader = best_reader(_open_text(path), "\t" if path.suffix.lower() == ".tsv" else ",")
    try:
        return under_header(reader, path)
    except csv.Error as error:
        if "field limit" in str(error):
            limits.ROW.check(csv.field_size_limit(), f"{path}, line {reader.line_num},")
        raise UserError(
            f"{path}: a quotation mark on or before line {reader.line_num} does not enclose a whole cell. "
            'Close it, and write a quotation mark inside a cell as "".'
        ) from error


def _read_workbook(path: Path) -> pd.DataFrame:
    return under_header(read_sheet(path), path)


def _read_json(path: Path) -> pd.DataFrame:
    text = _open_text(path).read()
    limits.ROWS.check(text.count("\n{"), path)
    return read_records(text, path)


def _read_lines(path: Path) -> pd.DataFrame:
    limits.check_lines(path)
    return pd.DataFrame({"text": [line for line in _open_text(path).read().split("\n") if line.strip()]})


READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".xlsx": _read_workbook,
    ".parquet": read_parquet,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".txt": _read_lines,
}
