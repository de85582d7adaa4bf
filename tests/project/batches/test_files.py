"""What goes out in a CSV batch or an export comes back the same."""

import csv
import json
import locale

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from bemps_core.data.sources import read_split
from bemps_core.data.values import as_text
from bemps_core.progress import log
from bemps_core.project.batches import files

WORDS = ["Größe", "late; very late", "yes, no", "two\nlines", 'a "so-called" one; or, not', "@home"]


@pytest.fixture
def wordy(make):
    rows = pd.DataFrame({"id": list("abcdef"), "word": WORDS, "size": [n + 0.5 for n in range(6)]})
    return make(rows, ["+", "b"], feature_columns=["word", "size"], trees=3, format="csv")


@pytest.mark.parametrize(
    ("mark", "flags", "separator"), [(".", {}, ","), (",", {}, ";"), (",", {"separator": ","}, ",")]
)
def test_a_batch_has_the_separator_of_the_machines_region(wordy, monkeypatch, mark, flags, separator):
    region = locale.localeconv() | {"decimal_point": mark}
    monkeypatch.setattr(locale, "localeconv", lambda: region)
    [batch] = wordy.next(**flags)
    rows = pd.read_csv(batch, sep=separator, decimal="," if separator == ";" else ".")
    assert (batch.read_bytes()[:3], rows["size"].sum(), "Größe" in set(rows["word"])) == (b"\xef\xbb\xbf", 18, True)
    rows.assign(label="b").to_csv(batch, sep=";", decimal=",", index=False)
    assert (wordy.add_files(batch).problems, len(wordy.labels)) == ([], 6)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_batch_that_opened_as_one_column_gives_its_answers(wordy, suffix):
    [batch] = wordy.next(separator=",")
    header, *lines = (line.split(";") for line in batch.read_text("utf-8-sig").splitlines())
    rows = [header, *([*cells, "b"] if cells[-1].endswith(",,") else cells for cells in lines)]
    if suffix == ".csv":
        with (path := wordy.folder / "back.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path := wordy.folder / "back.xlsx")
    assert (wordy.add_files(path).problems, wordy.labels) == ([], dict.fromkeys("abcdef", "b"))


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_long_number_beside_gaps_is_never_rounded(make, bemps, tmp_path, suffix):
    orders = [None if n % 3 else 1234567890123456789 + n for n in range(12)]
    rows = [{"size": n % 5, "order": order, "label": "ab"[n % 2]} for n, order in enumerate(orders)]
    if suffix == ".jsonl":
        (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    else:
        parquet.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    job = make(path, feature_columns=["size"], trees=3).project.path
    bemps("export", job, "--labels", tmp_path / "out.jsonl")
    bemps("predict", job, path, "--out", tmp_path / "out.csv")
    for name in ("out.jsonl", "out.csv"):
        assert as_text(read_split(tmp_path / name).frame["order"]).dropna().tolist() == [str(n) for n in orders if n]


def test_a_csv_batch_says_what_to_do_if_excel_shows_one_column(wordy, caplog):
    files._announced.cache_clear()
    with caplog.at_level("INFO", "bemps"):
        log.addHandler(caplog.handler)
        wordy.next()
        log.removeHandler(caplog.handler)
    assert "in bemps.toml, or use --format xlsx" in caplog.text
