import numpy as np
import openpyxl
import pandas as pd
import pytest

from bemps_core.data.sources import read_split
from bemps_core.data.write import of_one_type, write_output
from bemps_core.errors import UserError
from bemps_core.storage.exported import check_model_folder


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"])
def test_a_table_written_in_pieces_is_the_table_written_whole(tmp_path, suffix):
    rows = pd.DataFrame(
        {"text": list("abcde"), "late": pd.Series([None] * 4 + ["x"], dtype=object), "p": np.arange(5) / 4}
    )
    chunks = tmp_path / f"chunks{suffix}"
    assert write_output([rows[:2], rows[2:4], rows[4:]], chunks) == 5
    write_output([rows], whole := tmp_path / f"whole{suffix}")
    pd.testing.assert_frame_equal(read_split(chunks).frame, read_split(whole).frame)


def test_a_cell_is_not_spelt_according_to_its_chunk(tmp_path):
    moments = pd.to_datetime(["2020-01-01 00:00", "2020-01-01 00:00", "2020-01-02 03:00"])
    rows = pd.DataFrame({"at": moments, "n": pd.Series([2**60 + 1, None, 3], dtype=object), "more": [{}, {}, {"a": 1}]})
    write_output([rows[:2], rows[2:]], tmp_path / "out.csv")
    assert read_split(tmp_path / "out.csv").frame.iloc[0, :2].tolist() == ["2020-01-01 00:00:00", str(2**60 + 1)]
    typed = rows.apply(of_one_type)
    write_output([typed[:2], typed[2:]], tmp_path / "out.parquet")
    assert read_split(tmp_path / "out.parquet").frame["more"][2] == {"a": 1}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"])
def test_every_format_is_written_with_text_as_text(tmp_path, suffix):
    rows = pd.DataFrame({"id": ["007", "NA"], "text": ["=1+1", "é;\n,\t荷"], "n": ["-5", "-x"]})
    write_output([rows], path := tmp_path / f"out{suffix}")
    assert read_split(path).frame.to_numpy().tolist() == rows.to_numpy().tolist()
    assert not suffix.endswith("sv") or "'=1+1" in path.read_text("utf-8")
    assert suffix != ".xlsx" or openpyxl.load_workbook(path).active["B2"].data_type == "s"


def test_only_our_own_untouched_output_is_replaced(tmp_path):
    for value in (1, 2):
        write_output([pd.DataFrame({"a": [value]})], path := tmp_path / "out.csv")
    path.write_text(edited := path.read_text() + "mine\n")
    with pytest.raises(UserError, match="not as bemps wrote it"):
        write_output([pd.DataFrame({"a": [3]})], path)
    with pytest.raises(UserError, match="other than a model"):
        check_model_folder(tmp_path, force=True)
    assert path.read_text() == edited


def test_a_column_of_mixed_cells_can_go_to_parquet(tmp_path):
    write_output([pd.DataFrame({"mixed": [1, "two"]})], tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["mixed"].tolist() == ["1", "two"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_our_csv_reads_back_with_exactly_the_apostrophes_that_went_in(tmp_path, suffix):
    texts = ["@home", "'@home' it says", "''=1", "'tis late", "'", "+", "-5", "'-5", "- a list"]
    write_output([rows := pd.DataFrame({"id": list("abcdefghi"), "=text": texts})], path := tmp_path / f"a{suffix}")
    assert read_split(path).frame.to_dict("list") == rows.to_dict("list")


@pytest.mark.parametrize(("other", "encoding"), [("late", "utf-8"), ("@work", "utf-8-sig")])
def test_another_programs_csv_keeps_its_apostrophes(tmp_path, other, encoding):
    (tmp_path / "a.csv").write_bytes(f"text\r\n'@home' it says\r\n{other}\r\n".encode(encoding))
    assert read_split(tmp_path / "a.csv").frame["text"].tolist() == ["'@home' it says", other]
