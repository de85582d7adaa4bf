"""A sheet as the file that an annotator fills in: a workbook, a CSV, or Label Studio's tasks."""

import json
import locale
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd
from openpyxl import Workbook
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from bemps_core.data.excel import NOT_IN_XML, append_rows, save_workbook
from bemps_core.data.exports import STUDIO_ID, STUDIO_SHEET
from bemps_core.data.values import guarded
from bemps_core.data.write import write_csv
from bemps_core.progress import log
from bemps_core.project.journal.classes import SKIP
from bemps_core.project.pool import StoredPool
from bemps_core.storage.atomic import replacing, write_text

_TALLEST_ROW = 27
"""In lines. Excel hides the rest without a sign."""


def write_batch(
    path: Path, rows: pd.DataFrame, classes: Mapping[str, str], pool: StoredPool, separator: str | None
) -> None:
    """`rows` are as annotators see them, and `classes` has each name's description."""
    if path.suffix == ".json":
        if not (config := path.with_suffix(".xml")).exists():
            write_text(config, _studio_config(list(rows), classes))
        write_text(path, _studio_tasks(rows))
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


def _studio_tasks(rows: pd.DataFrame) -> str:
    """`rows` has `id`, `STUDIO_SHEET`, perhaps `text`, and the columns to show with it."""

    def data(row: dict[str, Any]) -> dict[str, Any]:
        top = {name: row.pop(name) for name in ("id", "text", STUDIO_SHEET) if name in row}
        return top | {STUDIO_ID: top["id"], "fields": row or {"id": top["id"]}}

    records = json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
    return json.dumps([{"data": data(row)} for row in records], indent=1, ensure_ascii=False)


def _studio_config(columns: list[str], classes: Mapping[str, str]) -> str:
    """It suits every batch of a project, so the table is there even when only a second look would fill it."""
    view, target = Element("View"), "text" if "text" in columns else "fields"
    if "text" in columns:
        SubElement(view, "Text", name="text", value="$text")
    SubElement(view, "Table", name="fields", value="$fields")
    if len(classes) > 10:
        SubElement(view, "Filter", name="filter", toName="label", minlength="1")
    if classes:
        choices = SubElement(view, "Choices", name="label", toName=target, choice="single")
        for name, description in {**classes, SKIP: "Never ask this again"}.items():
            # It takes a $ in a value for a field of the task, and exports an alias in the value's place.
            alias = {"alias": name} if "$" in name else {}
            SubElement(choices, "Choice", alias, value=name.replace("$", "＄"), hint=description)
    else:
        SubElement(view, "TextArea", name="label", toName=target, maxSubmissions="1", placeholder="Class")
    SubElement(view, "TextArea", name="note", toName=target, maxSubmissions="1", editable="true", placeholder="Note")
    indent(view)
    return NOT_IN_XML.sub("", tostring(view, encoding="unicode")) + "\n"
