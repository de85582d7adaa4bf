from datetime import datetime

import openpyxl
import pytest
import xlwt
from odf import opendocument, table, text

from bemps_core.data.files import read_tables
from bemps_core.data.reading import Reading
from bemps_core.data.sources import read_split
from bemps_core.errors import UserError

ROWS = [[n, f"Message number {n} is late"] for n in range(1, 9)]
HEADER = ["id", "text"]
COVER = [["Support export"], ["Made by the service desk"], ["Do not share"]]


def write_xlsx(path, sheets, merges):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for top, bottom, column in merges:
            sheet.merge_cells(None, top + 1, column + 1, bottom + 1, column + 1)
    book.save(path)


def write_xls(path, sheets, merges):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for top, bottom, column in merges:
            sheet.merge(top, bottom, column, column)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                form = "yyyy-mm-dd" if isinstance(cell, datetime) else "General"
                sheet.write(number, column, cell, xlwt.easyxf(num_format_str=form))
    book.save(path)


def write_ods(path, sheets, merges):
    def written(cell, span):
        if isinstance(cell, datetime):
            return table.TableCell(valuetype="date", datevalue=cell.isoformat())
        if not isinstance(cell, str):
            return table.TableCell(valuetype="float", value=cell)
        element = table.TableCell(valuetype="string", numberrowsspanned=span)
        element.addElement(text.P(text=cell))
        return element

    book, spans = opendocument.OpenDocumentSpreadsheet(), {(top, at): end - top + 1 for top, end, at in merges}
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for number, row in enumerate(rows):
            sheet.addElement(line := table.TableRow())
            for column, cell in enumerate(row):
                line.addElement(written(cell, spans.get((number, column), 1)))
    book.save(path)


@pytest.fixture(params=[write_xlsx, write_xls, write_ods])
def book(request, tmp_path):
    def write(merges=(), **sheets):
        request.param(path := tmp_path / request.param.__name__.replace("_", "."), sheets, merges)
        return path

    return write


def test_sheets_with_the_same_columns_are_joined_and_the_others_named(book):
    path = book(About=COVER, May=[HEADER, *ROWS[:4]], June=[["Text", "ID"], *(row[::-1] for row in ROWS[4:])])
    split = read_split(path)
    assert split.frame.to_numpy().tolist() == ROWS
    assert ('"May", "June"' in split.notes[0], 'left out "About"' in split.notes[1]) == (True, True)
    assert [one.sheet for one in read_tables(path)] == ["About", "May", "June"]
    assert read_split(path, Reading(sheet="may")).frame.to_numpy().tolist() == ROWS[:4]
    with pytest.raises(UserError, match=r'no sheet "Jnue". Did you mean "June"'):
        read_split(path, Reading(sheet="Jnue"))


def test_a_sheet_that_is_left_out_may_be_as_it_likes(book):
    path = book(Summary=[["count", "count"], [1, 2], [3, 4]], Rows=[HEADER, *ROWS])
    assert len(read_split(path).frame) == len(read_tables(path)[1].frame) == len(ROWS)


def test_a_cover_of_many_short_entries_is_not_the_data(book):
    path = book(Cover=[[f"k{n}", f"v{n}"] for n in range(12)], Rows=[HEADER, *ROWS])
    assert read_split(path).frame.to_numpy().tolist() == ROWS


def test_a_merged_cell_counts_for_each_of_its_rows(book):
    rows = [[*row, *{0: ["late"], 3: ["lost"]}.get(number, [])] for number, row in enumerate(ROWS)]
    labels = read_split(book([(1, 3, 2), (4, 7, 2)], Rows=[[*HEADER, "label"], *rows])).frame["label"]
    assert labels.fillna("").tolist() == ["late"] * 3 + ["lost"] * 4 + [""]


def test_cells_keep_their_kinds_and_rows_their_numbers(book):
    moment = datetime(2024, 3, 1, 12, 30)
    [found] = read_tables(book(Rows=[["March"], [], ["id", "at", "code"], [1, moment, "007"], [2, moment, "NA", "hm"]]))
    assert found.frame.loc[5].tolist() == [2, moment, "NA", "hm"]


def test_ids_that_excel_rounded_are_named(book):
    [note] = read_split(book(Rows=[HEADER, *ROWS, [1.23456789012345e18, "Too long"]])).notes
    assert '"id" has 1 long number that Excel has probably rounded, the first in row 10' in note


def test_a_hidden_sheet_is_named_and_read_only_on_request(tmp_path):
    write_xlsx(path := tmp_path / "a.xlsx", {"Old": [HEADER, *ROWS[:3]], "New": [HEADER, *ROWS[3:]]}, [])
    (book := openpyxl.load_workbook(path))["Old"].sheet_state = "hidden"
    book.save(path)
    assert (len(read_split(path).frame), '"Old"' in read_split(path).notes[0]) == (5, True)
    assert len(read_split(path, Reading(sheet="Old")).frame) == 3
