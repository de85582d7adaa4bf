"""A sheet as the file that an annotator fills in."""

import locale
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from bemps_core.atomic import replacing, write_text
from bemps_core.data.formulas import guarded
from bemps_core.data.workbooks import append_rows, save_workbook
from bemps_core.data.writing import write_csv
from bemps_core.progress import log
from bemps_core.project import label_studio
from bemps_core.project.classes import SKIP
from bemps_core.project.pool import Pool

SUFFIXES = {"xlsx": ".xlsx", "csv": ".csv", "label-studio": ".json"}
_TALLEST_ROW = 27
"""In lines. Excel hides the rest without a sign."""


def write_batch(path: Path, rows: pd.DataFrame, classes: Mapping[str, str], pool: Pool, separator: str | None) -> None:
    """`rows` are as annotators see them, and `classes` has each name's description."""
    if path.suffix == ".json":
        if not (config := path.with_suffix(".xml")).exists():
            write_text(config, label_studio.config(list(rows), classes))
        write_text(path, label_studio.tasks(rows))
    elif path.suffix == ".csv":
        ids = [row if guarded(row) != row else pool.guarded(row) for row in rows["id"]]  # One apostrophe is enough.
        write_csv(rows.assign(id=ids, label=None, note=None), path, separator or _announced(_list_separator()))
    else:
        with replacing(path) as temporary:
            save_workbook(_workbook(rows.assign(label=None, note=None), classes), temporary)


@cache
def _announced(separator: str) -> str:
    """No CSV opens in columns in every region's Excel and is also plain UTF-8 for programs, so this is said once."""
    other = ";" if separator == "," else ","
    log.info(
        f'The CSV has "{separator}" between its cells. If your annotators\' Excel opens it as one column, they can '
        f'type each label in the next free cell. For later batches, put separator = "{other}" in bemps.toml, or use '
        "--format xlsx."
    )
    return separator


def _list_separator() -> str:
    """The one that a spreadsheet expects under this machine's regional settings: a semicolon beside decimal commas."""
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "")
        return ";" if locale.localeconv()["decimal_point"] == "," else ","
    except locale.Error:  # The environment names a locale that is not installed.
        return ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def _workbook(rows: pd.DataFrame, classes: Mapping[str, str]) -> Workbook:
    book = Workbook()
    book.remove(book.worksheets[0])
    sheet, guide = book.create_sheet("Batch"), book.create_sheet("Classes")
    choices = {**classes, SKIP: "You cannot tell, or the row is not to be classified. It is never asked again."}
    _fill(sheet, rows, {"text": 90, "label": min(50, max(22, *(len(name) + 4 for name in choices))), "note": 32})
    _fill(guide, pd.DataFrame(choices.items(), columns=["class", "description"]), {"description": 90})

    letter = get_column_letter(len(rows.columns) - 1)
    for cell in sheet[letter][1:]:
        cell.fill = PatternFill("solid", fgColor="FFF8DC")
    # A list written into the rule could hold only 255 characters. A warning still lets a new class be typed.
    menu = DataValidation("list", f"Classes!$A$2:$A${len(choices) + 1}", allow_blank=True, errorStyle="warning")
    menu.showErrorMessage, menu.errorTitle = bool(classes), "Not one of the classes"
    menu.error = "Choose from the list, unless you mean to propose a new class."
    menu.add(f"{letter}2:{letter}{len(rows) + 1}")
    sheet.add_data_validation(menu)
    return book


def _fill(sheet: Worksheet, rows: pd.DataFrame, widths: Mapping[str, int]) -> None:
    append_rows(sheet, rows)
    sheet.freeze_panes = "A2"
    wrapped, ruled = Alignment(wrap_text=True, vertical="top"), Border(bottom=Side("thin", "D9D9D9"))
    for name, (header, *cells) in zip(rows, sheet.columns, strict=True):
        longest = max(len(str(cell.value or "")) for cell in (header, *cells))
        sheet.column_dimensions[header.column_letter].width = width = widths.get(name, min(50, longest + 3))
        header.font, header.fill = (
            Font("Calibri", 11, bold=True, color="FFFFFF"),
            PatternFill("solid", fgColor="1F3A5F"),
        )
        for cell in cells:
            cell.alignment, cell.border = wrapped, ruled
            if sum(len(line) // width + 1 for line in str(cell.value).splitlines()) > _TALLEST_ROW:
                cell.comment = Comment("Too long to show whole. Read it in the formula bar (Ctrl+Shift+U).", "bemps")
            if name in ("id", "label", "note", "class"):
                cell.number_format = "@"  # Or Excel would make 1 of 01, and a date of 1-2.
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
