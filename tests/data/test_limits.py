"""Input past a limit is refused by a process that may not hold 2 GB."""

import gzip
import io
import json
import os
import resource
import tarfile
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from bemps_core.data import limits
from bemps_core.data.sources import read_split
from bemps_core.errors import UserError

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
STRINGS = (
    b'<Override PartName="/xl/sharedStrings.xml" '
    b'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/>'
)


def hollow(size, start=b"text\n"):
    def write(path):
        path.write_bytes(start)
        os.truncate(path, size)

    return write


def workbook(rows, strings=None, start=""):
    """`rows` are chunks of a sheet's XML."""

    def write(path):
        openpyxl.Workbook().save(empty := io.BytesIO())
        with zipfile.ZipFile(empty) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
            for name in set(old.namelist()) - {sheet := "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"}:
                new.writestr(name, old.read(name).replace(b"</Types>", STRINGS + b"</Types>"))
            new.writestr("xl/sharedStrings.xml", f"<sst {MAIN}><si><t>{strings}</t></si></sst>")
            with new.open(sheet, "w") as file:
                for chunk in (start, f"<worksheet {MAIN}><sheetData>", *rows, "</sheetData></worksheet>"):
                    file.write(chunk.encode())

    return write


def repeated(path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int32), ["a" * 10**5])
    parquet.write_table(pa.table({"text": texts}), path, store_schema=False)


def gzipped(chunk, times):
    """Members that follow each other are one stream."""
    return lambda path: path.write_bytes(gzip.compress(chunk) * times)


def promising(path):
    (member := tarfile.TarInfo("a.csv")).size = 5 * 10**9
    path.write_bytes(gzip.compress(member.tobuf()))


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", "a,b\n" + "1,2\n" * 21 * 10**6)


def repeating(rows, columns, text):
    def write(path):
        row = f'<table:table-row table:number-rows-repeated="{rows}">'
        cell = f'<table:table-cell office:value-type="string" table:number-columns-repeated="{columns}">'
        with zipfile.ZipFile(path, "w") as archive:
            ends = "</table:table-cell></table:table-row></table:table>"
            archive.writestr("content.xml", f'<table:table table:name="a">{row}{cell}<text:p>{text}</text:p>{ends}')

    return write


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
CASES = {
    "huge.csv": (hollow(5 * 10**9), "4,000,000,000 bytes"),
    "line.csv": (hollow(3 * 10**9), "characters in a row"),
    "line.txt": (hollow(3 * 10**9), "characters in a row"),
    "cell.csv": (lambda path: path.write_text('text\n"' + "a line\n" * 2 * 10**6 + '"\n'), "characters in a row"),
    "cell.jsonl": (lambda path: path.write_text(json.dumps({"text": "a" * 11 * 10**6})), "characters in a row"),
    "tall.csv": (lambda path: path.write_text("a,b\n" + '1,"2"\n' * 21 * 10**6), "20,000,000 rows"),
    "tall.jsonl": (lambda path: path.write_text('{"a":1}\n' * 21 * 10**6), "20,000,000 rows"),
    "wide.csv": (lambda path: path.write_text(("a," * 10**6 + "\n") * 3), "20,000 columns"),
    "wide.json": (lambda path: path.write_text(json.dumps([{f"k{n}": 1} for n in range(10**5)])), "20,000 columns"),
    "gaps.json": (lambda path: path.write_text(json.dumps([{f"k{n}": 1} for n in range(19_000)])), "more cells"),
    "deep.json": (lambda path: path.write_text("[" * 10**6), "50 levels"),
    "classes.csv": (
        lambda path: path.write_text("text,label\n" + "".join(f"a b c {n},c{n % 2001}\n" for n in range(10**4))),
        "2,000 classes",
    ),
    "bomb.xlsx": (workbook([" " * 10**7] * 110), "unpacked workbook"),
    "shared.xlsx": (workbook(['<row><c t="s"><v>0</v></c></row>'] * 10**4, "a" * 10**6), "unpacked workbook"),
    "far.xlsx": (workbook(f'<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>' for n in range(1, 10**5)), "more cells"),
    "low.xlsx": (workbook(['<row r="2000000000"><c><v>1</v></c></row>']), "more rows than a sheet"),
    "entities.xlsx": (workbook(["&e10;"], start=f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]>'), "cannot be read"),
    "repeated.ods": (repeating(10**6, 10**3, "a"), "more cells"),
    "long.ods": (repeating(10**4, 10, "a" * 10**5), "unpacked workbook"),
    "bomb.csv.gz": (gzipped(b"a\n" * 5 * 10**6, 500), "unpacked, is past"),
    "bomb.tar.gz": (promising, "unpacked, is past"),
    "tall.zip": (zipped, "20,000,000 rows"),
    "tall.parquet": (lambda path: parquet.write_table(pa.table({"a": pa.nulls(10**8)}), path), "20,000,000 rows"),
    "repeated.parquet": (repeated, "unpacked, is past"),
}


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused(bemps, tmp_path, name):
    write, cause = CASES[name]
    write(path := tmp_path / name)
    cap = lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))  # noqa: E731
    said = bemps("init", tmp_path / "job", path, status=2, preexec_fn=cap, env={"OMP_NUM_THREADS": "2"}).stderr
    assert (name in said, cause in said, said.count("\n")) == (True, True, 1), said
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_of_answers_has_a_smaller_limit(job):
    hollow(3 * 10**8)(path := job.folder / "answers.csv")
    assert "for a file of answers" in job.add_files(path).problems[0]


def test_that_limit_holds_once_the_file_is_unpacked(job):
    gzipped(b"a\n" * 5 * 10**6, 30)(path := job.folder / "answers.csv.gz")
    assert "for a file of answers" in job.add_files(path).problems[0]


def test_nesting_is_counted_outside_strings_and_up_to_the_limit(tmp_path):
    def read(depth):
        text = json.dumps('\\"' + "[{" * 100)
        (path := tmp_path / "a.json").write_text(f'[{{"text": {text}, "deep": {"[" * depth + "]" * depth}}}]')
        return read_split(path).frame

    assert len(read(limits.NESTING.most - 2)) == 1
    with pytest.raises(UserError, match="nesting"):
        read(limits.NESTING.most - 1)
