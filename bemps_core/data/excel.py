"""Cells into and out of workbooks, so that text stays text."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import date, time
from io import BytesIO, StringIO
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.parsers import expat
from zipfile import ZipFile

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import File
from bemps_core.data.reading import Reading
from bemps_core.data.tables import Table, under_header
from bemps_core.errors import UserError, listed, suggest

LONGEST_CELL = 32_767
"""In UTF-16, where an emoji counts twice."""
MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
Merge = tuple[int, int, int]
"""A merged cell's first row, the row after its last, and its first column, all from 0."""

_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_MERGE = re.compile(rb"mergeCell\s+ref=.([A-Z]+)(\d+):[A-Z]+(\d+)\D")


class _Sheet(NamedTuple):
    name: str
    is_visible: bool
    rows: Iterable[list[Any]]
    merges: Iterable[Merge]


def read_sheets(file: File, reading: Reading, allows_margin: bool) -> list[Table]:
    """The sheet that the user named, or else each visible one that holds a table. A sheet's cells cannot shift."""
    with file.seekable() as stream, warnings.catch_warnings(action="ignore"):  # Of styles that would not be saved.
        sheets = _OPENERS[file.suffix](stream, file)
        grids = _Grids(file)

        def tables(chosen: Iterable[_Sheet]) -> list[Table]:
            found = (under_header(grids.of(sheet), file, reading, sheet=sheet.name) for sheet in chosen)
            return [table for table in found if not table.frame.empty]

        if reading.sheet is not None:
            return tables([_named(sheets, reading.sheet, file)])
        hidden = [sheet for sheet in sheets if not sheet.is_visible]
        if not (shown := tables(sheet for sheet in sheets if sheet.is_visible)):
            return tables(hidden)
    note = f"{file}: hidden sheets were left out: {listed([sheet.name for sheet in hidden])}. --sheet reads one."
    return [replace(table, notes=(*table.notes, note)) for table in shown] if hidden else shown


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


def _named(sheets: list[_Sheet], name: str, file: File) -> _Sheet:
    for sheet in sheets:
        if sheet.name.strip().casefold() == name.strip().casefold():
            return sheet
    raise UserError(f'{file} has no sheet "{name}". {suggest(name, [sheet.name for sheet in sheets])}')


class _Grids:
    """Reads a workbook's sheets, and holds them all together to the limits."""

    def __init__(self, file: File) -> None:
        self._file, self._cells, self._characters = file, 0, 0

    def of(self, sheet: _Sheet) -> list[list[Any]]:
        """Its rows. Each of those that a merged cell spans has that cell's value."""
        rows: list[list[Any]] = []
        for row in sheet.rows:
            self._count(row)
            while row and row[-1] in (None, ""):
                row.pop()
            if len(rows) > MOST_ROWS:
                raise ValueError("it has more rows than a sheet can")
            rows.append(row)
        for top, end, column in sheet.merges:
            if top < len(rows) and column < len(rows[top]):
                for row in rows[top + 1 : end]:
                    self._count([rows[top][column], *(gaps := [None] * (column + 1 - len(row)))])
                    if row:
                        row += gaps
                        row[column] = rows[top][column]
        return rows

    def _count(self, cells: list[Any]) -> None:
        # Every cell can point at one long text.
        self._characters += sum(len(cell) for cell in cells if isinstance(cell, str))
        self._cells += len(cells)
        limits.WORKBOOK.check(self._characters, self._file)
        limits.GAPS.check(self._cells - self._file.size, self._file)


def _checked(stream: IO[bytes], file: File) -> ZipFile:
    archive = ZipFile(stream)
    limits.WORKBOOK.check(sum(part.file_size for part in archive.infolist()), file)
    return archive


def _open_xlsx(stream: IO[bytes], file: File) -> list[_Sheet]:
    from openpyxl import load_workbook
    from openpyxl.utils import column_index_from_string

    def rows(sheet: Any) -> Iterator[list[Any]]:
        sheet.reset_dimensions()  # What a sheet says of its own size is often wrong.
        for cells in sheet.rows:
            yield [None if cell.data_type == "e" else unescaped(cell.value) for cell in cells]

    def merges(sheet: Any) -> Iterator[Merge]:
        """openpyxl gives them only with every cell in memory, at many times the size."""
        with closing(sheet._get_source()) as xml:
            block = b""
            while more := xml.read(2**20):
                for letters, top, bottom in _MERGE.findall(block := block[-100:] + more):
                    yield int(top) - 1, int(bottom), column_index_from_string(letters.decode()) - 1

    _checked(stream, file)
    book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    return [_Sheet(one.title, one.sheet_state == "visible", rows(one), merges(one)) for one in book.worksheets]


def _open_xls(stream: IO[bytes], file: File) -> list[_Sheet]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return None if cell.ctype == xlrd.XL_CELL_ERROR else _whole(cell.value)

    def rows(sheet: Any) -> Iterator[list[Any]]:
        return (list(map(value, cells)) for cells in sheet.get_rows())

    limits.WORKBOOK.check(file.size, file)
    book = xlrd.open_workbook(file_contents=stream.read(), logfile=StringIO(), formatting_info=True, ragged_rows=True)
    return [
        _Sheet(sheet.name, not sheet.visibility, rows(sheet), [merge[:3] for merge in sheet.merged_cells])
        for sheet in book.sheets()
    ]


def _open_ods(stream: IO[bytes], file: File) -> list[_Sheet]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def rows(name: str) -> Iterator[list[Any]]:
        for cells in book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False):
            yield list(map(_whole, cells))

    with _checked(stream, file).open("content.xml") as xml:
        outline = _Outline(xml, file)
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    return [
        _Sheet(sheet.name, sheet.visible == SheetVisibleEnum.Visible, rows(sheet.name), outline.merges[sheet.name])
        for sheet in book.sheets_metadata
    ]


class _Outline:
    """What calamine does not tell of an OpenDocument workbook: its merged cells, and its size before it is unpacked.

    A row or a cell can ask to be repeated any number of times.
    """

    def __init__(self, xml: IO[bytes], file: File) -> None:
        self.merges: dict[str, list[Merge]] = {}
        self._file, self._sheet = file, ""
        self._row = self._height = self._column = self._copies = self._width = 0
        self._area = self._earlier_area = self._characters = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, lambda text: self._count(len(text))
        parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._sheet, self._earlier_area = attributes["table:name"], self._area
            self.merges[self._sheet] = []
            self._row = self._height = self._width = 0
        elif tag == "table:table-row":
            self._row, self._column = self._row + self._height, 0
            self._height = int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._cell(attributes)
        elif tag == "text:s":
            self._count(int(attributes.get("text:c", 1)))

    def _cell(self, attributes: dict[str, str]) -> None:
        if (span := int(attributes.get("table:number-rows-spanned", 1))) > 1:
            self.merges[self._sheet].append((self._row, self._row + span, self._column))
        repeats = int(attributes.get("table:number-columns-repeated", 1))
        self._column, self._copies = self._column + repeats, repeats * self._height
        if any(name.startswith("office:") or name == "table:formula" for name in attributes):
            self._width = max(self._width, self._column)
            self._area = self._earlier_area + (self._row + self._height) * self._width
            limits.GAPS.check(self._area - self._file.size, self._file)
            self._count(len(attributes.get("office:string-value", "")))

    def _count(self, characters: int) -> None:
        self._characters += characters * self._copies
        limits.WORKBOOK.check(self._characters, self._file)


def _whole(cell: Any) -> Any:
    """These formats keep every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


_OPENERS: dict[str, Callable[[IO[bytes], File], list[_Sheet]]] = {
    ".xlsx": _open_xlsx,
    ".xlsm": _open_xlsx,
    ".xls": _open_xls,
    ".ods": _open_ods,
}
