"""Writing a table in the format of its file's extension, so that text stays text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from bemps_core.data.excel import MOST_COLUMNS, MOST_ROWS, append_rows, save_workbook
from bemps_core.data.values import as_text, fold, guarded
from bemps_core.errors import UserError, counted
from bemps_core.progress import log
from bemps_core.storage.atomic import replacing, scratch
from bemps_core.storage.receipts import is_ours, keep_receipt

Chunks = Iterable[pd.DataFrame]
"""A table's rows, some at a time."""

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
"""With these, a reader takes a CSV for a binary file."""


def beside(frame: pd.DataFrame, ours: Iterable[str]) -> pd.DataFrame:
    """The user's columns, renamed where one of ours has the same name."""
    clashing = set(map(fold, ours))
    taken = clashing | set(map(fold, frame))

    def free(name: str) -> str:
        return free(f"{name} (data)") if fold(name) in taken else name

    return frame.rename(columns=lambda name: free(name) if fold(name) in clashing else name)


def joined(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([beside(theirs, ours), ours], axis="columns")


def check_output(path: Path, force: bool = False) -> None:
    """Refuse a format that cannot be written, and unless forced, a file that is not known to be as we wrote it."""
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f'{path}: "{path.suffix}" cannot be written. Use one of {", ".join(_WRITERS)}.')
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")
    if not force and path.exists() and path.stat().st_size and not is_ours(path):
        raise UserError(
            f"{path} exists, and is not as bemps wrote it with this BEMPS_HOME. "
            "Choose another name, or pass --force to replace it."
        )


def check_size(path: Path, rows: int, columns: int = 0) -> None:
    for count, most, unit in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if path.suffix.lower() == ".xlsx" and count > most:
            raise UserError(f"A sheet holds {most:,} {unit}, not {count:,}. Write a .csv or .parquet file.")


def write_output(chunks: Chunks, path: Path, force: bool = False) -> int:
    """Write a result, which a later one may replace, and count its rows. Only one chunk need be in memory."""
    check_output(path, force)
    rows = 0

    def counting() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for chunk in chunks:
            check_size(path, rows := rows + len(chunk), len(chunk.columns))
            yield chunk

    with replacing(path) as temporary:
        _WRITERS[path.suffix.lower()](counting(), temporary)
        check_output(path, force)  # The chunks may have taken hours.
        keep_receipt(temporary)
    return rows


def write_csv(frame: pd.DataFrame, path: Path, separator: str) -> None:
    with replacing(path) as temporary:
        _write_delimited([frame], temporary, separator)


def storable(cells: pd.Series) -> pd.Series:
    """A spreadsheet's column can mix numbers, dates and words, and Parquet's cannot."""
    try:
        pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return as_text(cells)
    return cells


def of_one_type(cells: pd.Series) -> pd.Series:
    """A column whose chunks Parquet will all take for the same type."""
    if (cells := storable(cells)).dtype != object:
        return cells
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells, from_pandas=True)), cells.index)


def _write_workbook(chunks: Chunks, path: Path) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Rows")
    sheet.freeze_panes = "A2"
    shortened = sum(append_rows(sheet, chunk, header=not number) for number, chunk in enumerate(chunks))
    save_workbook(book, path)
    if shortened:
        log.warning("Cut to fit Excel: %s. Any other format keeps the whole text.", counted(shortened, "cell"))


def _write_delimited(chunks: Chunks, path: Path, separator: str) -> None:
    def guard(value: object) -> object:
        return guarded(_CONTROL.sub("", value)) if isinstance(value, str) else value

    def written(cells: pd.Series) -> pd.Series:
        """Cell by cell, so that none is spelt according to the others in its chunk."""
        if cells.dtype.kind == "M":
            return cells.map(str, na_action="ignore")
        return pd.Series(list(map(guard, cells)), cells.index, object) if cells.dtype.kind == "O" else cells

    decimal = "," if separator == ";" else "."  # Or a spreadsheet that expects semicolons makes a date of 4.5.
    # Without a byte-order mark Excel reads UTF-8 as a code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for number, chunk in enumerate(chunks):
            chunk.apply(written).rename(columns=guard).to_csv(
                file, sep=separator, decimal=decimal, index=False, header=not number, lineterminator="\r\n"
            )


def _write_parquet(chunks: Chunks, path: Path) -> None:
    """A column's type may show only in a late chunk, so each is stored apart until all have been seen."""
    from pyarrow import parquet

    with scratch(path) as folder:
        folder.mkdir()
        parts = []
        for number, chunk in enumerate(chunks):
            parts.append(folder / str(number))
            table = pa.Table.from_pandas(chunk.apply(storable), preserve_index=False)
            # pandas cannot read back its own notes on nested Arrow columns.
            parquet.write_table(
                table.replace_schema_metadata() if any(map(pa.types.is_nested, table.schema.types)) else table,
                parts[-1],
            )
        schema = pa.unify_schemas(list(map(parquet.read_schema, parts)), promote_options="permissive")
        with parquet.ParquetWriter(path, schema) as file:
            for part in parts:
                file.write_table(parquet.read_table(part).cast(schema))


def _write_json(chunks: Chunks, path: Path, lines: bool) -> None:
    options = {"orient": "records", "lines": lines, "force_ascii": False, "date_format": "iso", "double_precision": 15}
    with path.open("w", encoding="utf-8") as file:
        file.write("" if lines else "[")
        for number, chunk in enumerate(chunks):
            text = chunk.to_json(**options)
            file.write(text if lines else "," * bool(number) + text[1:-1])
        file.write("" if lines else "]")


_WRITERS: dict[str, Callable[[Chunks, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".json": partial(_write_json, lines=False),
    ".jsonl": partial(_write_json, lines=True),
}
