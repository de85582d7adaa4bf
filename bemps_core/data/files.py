"""A file as a table, whatever its format. Nothing here knows what a column means."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import COMPRESSIONS, File, explaining, one_file, open_text
from bemps_core.data.delimited import read_delimited, read_lines
from bemps_core.data.excel import read_sheets
from bemps_core.data.json import read_records
from bemps_core.data.parquet import read_parquet
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.tables import Table
from bemps_core.data.values import fold
from bemps_core.errors import UserError, listed


def read_table(file: File, reading: Reading) -> Table:
    """A file of data, under a RangeIndex. Of a workbook, the sheets that share a header and hold the most."""
    tables, groups = _read(file, reading, limits.FILE, allows_margin=False), defaultdict(list)
    for table in tables:
        names = frozenset(name for name in map(fold, table.frame) if not name.startswith("unnamed: "))
        groups[table.has_header, names].append(table)
    chosen = max(groups.values(), key=lambda group: sum(map(_bulk, group)) if len(groups) > 1 else 0)
    read, notes = [str(table.sheet) for table in chosen], []
    if len(read) > 1:
        notes.append(f"{file}: the sheets {listed(read)} have the same columns, and were joined. --sheet reads one.")
    if others := [str(table.sheet) for table in tables if str(table.sheet) not in read]:
        notes.append(
            f"{file}: read {listed(read)}, and left out {listed(others)}. To read another sheet, pass --sheet."
        )
    return joined(chosen, file, notes)


def read_tables(path: Path, reading: Reading = AS_FOUND) -> list[Table]:
    """A file of answers: each sheet that holds a table. Remarks beside the last column are in unnamed columns."""
    with one_file(path, limits.ANSWERS) as file:
        tables = _read(file, reading, limits.ANSWERS, allows_margin=True)
    for table in tables:
        if len(tables) == 1 or {"id", "label"} & set(map(fold, table.frame)):  # A summary may be as it likes.
            _check_names(table, path)
        check_frame(table.frame, path)
    return tables


def joined(tables: list[Table], origin: object, notes: list[str]) -> Table:
    """One below the other, with the columns spelt as in the first."""
    spellings: dict[str, str] = {}
    for table in tables:
        _check_names(table, origin)
    frames = [table.frame.rename(columns=lambda name: spellings.setdefault(fold(name), name)) for table in tables]
    check_frame(frame := pd.concat(frames, ignore_index=True), origin)
    told = dict.fromkeys([*notes, *(note for table in tables for note in table.notes)])
    return replace(tables[0], sheet=tables[0].sheet if len(tables) == 1 else None, frame=frame, notes=tuple(told))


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


def _read(file: File, reading: Reading, limit: limits.Limit, allows_margin: bool) -> list[Table]:
    if file.suffix not in READERS:
        raise UserError(
            f'{file}: "{file.suffix}" is not a known extension. Use one of {", ".join(READERS)}, '
            f"which {', '.join(COMPRESSIONS)} or .zip may follow."
        )
    with explaining(file.path):
        file = file.unpacked(limit)
        tables = READERS[file.suffix](file, reading, allows_margin) if file.size else []
    if not (tables := [table for table in tables if not table.frame.empty]):
        raise UserError(
            f"{file} has no data rows. Check that it is the right file and was saved whole, or pass --no-header if "
            "its only row is data."
        )
    return [replace(one, frame=one.frame.rename(columns=lambda name: " ".join(str(name).split()))) for one in tables]


def _bulk(table: Table) -> float:
    """Between its count of cells and of characters: a cover page can have a long paragraph, or many short entries."""
    lengths = [len(str(cell)) for cell in table.frame.head(100).to_numpy(object).flat if pd.notna(cell)]
    return float(table.frame.count().sum() * fmean(lengths) ** 0.5)


def _check_names(table: Table, origin: object) -> None:
    if repeated := [name for name, count in Counter(map(fold, table.frame)).items() if count > 1]:
        raise UserError(
            f'{origin} has more than one column named "{repeated[0]}". Give each its own name, or pass --no-header '
            "if the first row is data."
        )


def _numbered(frame: pd.DataFrame, notes: list[str]) -> list[Table]:
    frame = frame.dropna(how="all")
    return [Table(None, frame.set_axis(range(1, len(frame) + 1)), tuple(notes))]


def _read_json(file: File, reading: Reading, allows_margin: bool) -> list[Table]:
    text = open_text(file, reading.encoding, notes := list[str]()).read()
    limits.ROWS.check(text.count("\n{"), file)
    return _numbered(read_records(text, file), notes)


def _read_parquet(file: File, reading: Reading, allows_margin: bool) -> list[Table]:
    return _numbered(read_parquet(file), [])


READERS: dict[str, Callable[[File, Reading, bool], list[Table]]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_sheets,
    ".xlsm": read_sheets,
    ".xls": read_sheets,
    ".ods": read_sheets,
    ".parquet": _read_parquet,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".txt": read_lines,
}
