import json

import pandas as pd
import pytest

from bemps_core.data.sources import read_split
from bemps_core.errors import UserError

CLEAN = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "text": [
            "My card hasn't arrived, it's been weeks",
            "The café charged me £5; why",
            'What does "pending" mean?',
            "First line\nsecond line",
        ],
        "label": ["NA", "None", "01", "NA"],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
RECORDS = CLEAN.to_dict("records")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV.encode()),
        ("a.CSV", CSV.encode("utf-8-sig")),
        ("a.csv", CSV.encode("utf-16")),
        ("a.csv", CSV.replace("\n", "\r\n").encode("cp1252")),
        ("a.csv", CLEAN.to_csv(index=False, sep=";").encode()),
        ("a.csv", CLEAN.to_csv(index=False, sep="\t").encode()),
        ("a.tsv", CLEAN.to_csv(index=False, sep="\t").encode()),
        ("a.csv", f"Tickets\n\n{CSV}".encode()),
        ("a.csv", f"Tickets,,\n,,\n{CSV},,\n\n".encode()),
        ("a.csv", CSV.replace("008", "id,text,label\n008").encode()),
        ("a.json", json.dumps(RECORDS, indent=2).encode()),
        ("a.json", json.dumps({"version": 1, "rows": RECORDS}).encode()),
        ("a.json", CLEAN.to_json().encode()),
        ("a.json", CLEAN.to_json(orient="split").encode()),
        ("a.json", CLEAN.to_json(orient="records", lines=True).encode()),
        ("a.jsonl", CLEAN.to_json(orient="records", lines=True).encode("utf-8-sig")),
        ("a.parquet", CLEAN.to_parquet()),
        ("a.parquet", CLEAN.set_index("id").to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_reads_like_the_clean_one(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_split(tmp_path / name).frame.to_dict("records") == RECORDS


def test_a_workbook_is_read_from_its_header_on(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
        book.sheets["Rows"]["A1"] = "Tickets"
    assert read_split(tmp_path / "a.xlsx").frame.to_dict("records") == RECORDS


def test_a_gap_rounds_no_long_number(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "a", "order": 2**60 + 1}, {"text": "b"}]))
    assert read_split(tmp_path / "a.json").frame["order"][0] == 2**60 + 1


def test_half_an_emoji_and_a_stray_list_stay_text(tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps([{"text": "😀 \\ud83d \ud83d", "tag": "a"}, {"text": "b", "tag": ["a"]}])
    )
    assert read_split(tmp_path / "a.json").frame.to_dict("list") == {
        "text": ["😀 \\ud83d \ufffd", "b"],
        "tag": ["a", '["a"]'],
    }


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}])
def test_parquet_is_read_in_any_encoding_and_with_nested_columns(tmp_path, options):
    nested = CLEAN.assign(tags=[["a", "b"]] * 4, meta=[{"by": "mail"}] * 4)
    nested.to_parquet(tmp_path / "a.parquet", row_group_size=2, **options)
    assert read_split(tmp_path / "a.parquet").frame[list(CLEAN)].to_dict("records") == RECORDS


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("odd", ["What is `` the washed vodka '' ?", "about ~5 of them", "C:\\temp\\, or */; so"])
def test_marks_that_could_quote_or_escape_do_not_hide_the_separator(tmp_path, separator, odd):
    rows = pd.DataFrame({"id": list("abcd"), "text": ["Who is it ?", 'The "new" one', odd, "Why ?"], "label": "x"})
    rows.to_csv(tmp_path / "a.csv", sep=separator, index=False)
    assert read_split(tmp_path / "a.csv").frame.to_dict("list") == rows.to_dict("list")


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_one_column_is_not_split_at_marks_in_its_texts(tmp_path, name, separator):
    texts = ["It is late; very late", "Yes, no, maybe", "this | that", "Well, it #39;s here", "Two\nlines"] * 4
    pd.DataFrame({"text": texts}).to_csv(tmp_path / name, sep=separator, index=False)
    assert read_split(tmp_path / name).frame.to_dict("list") == {"text": texts}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("weight, kg;height, m\n70,5;1,8\n61,2;1,6\n", {"weight, kg": ["70,5", "61,2"], "height, m": ["1,8", "1,6"]}),
        ("Export; March\n\nid,text\na,b\nc,d; e\n", {"id": ["a", "c"], "text": ["b", "d; e"]}),
        ("Export, March\nid;text\na;b, c\nd;e, f\n", {"id": ["a", "d"], "text": ["b, c", "e, f"]}),
        ('text\tn\n"It opens\t1\nand closes"\t2\n', {"text": ['"It opens', 'and closes"'], "n": ["1", "2"]}),
        ('n\ttext\tm\n1\t"a\nb"\t2\n3\t"c\nd"\t4\n', {"n": ["1", "3"], "text": ["a\nb", "c\nd"], "m": ["2", "4"]}),
    ],
)
def test_the_separator_is_the_one_that_makes_a_table(tmp_path, content, expected):
    (tmp_path / "a.csv").write_text(content)
    assert read_split(tmp_path / "a.csv").frame.to_dict("list") == expected


def test_a_tsv_that_quotes_nothing_keeps_its_quotation_marks(tmp_path):
    texts = ['"Great" it is not', '"An open quote', "plain words", 'a 5" disk']
    (tmp_path / "a.tsv").write_text("text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts))
    assert read_split(tmp_path / "a.tsv").frame["text"].tolist() == texts


def test_each_line_of_a_text_file_is_a_row(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one, two\r\n\r\nthree\r\n")
    assert read_split(tmp_path / "a.txt").frame.to_dict("list") == {"text": ["one, two", "three"]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", None, "does not exist"),
        ("a.pdf", b"%PDF", "not a known extension"),
        ("a.csv", b"", "no data rows"),
        ("a.csv", b"\n \n", "no data rows"),
        ("a.csv", b"text,label\n", "no data rows"),
        ("a.json", b"[]", "no data rows"),
        ("a.tsv", b'"text"\t"n"\n"a 5" disk"\t"1"\n', "quotation mark"),
        ("a.csv", b"text,Text\na,b\n", 'more than one column named "text"'),
        ("a.csv", b"text,label\na,x\nb,x\nc, d,y\ne,y\n", "data row 3: 3 cells"),
        ("a.csv", b'text,label\n"a,x\nb,y\n', "quotation mark"),
        ("a.csv", CLEAN.to_parquet(), "cannot be read"),
        ("a.parquet", CSV.encode(), "cannot be read"),
        ("a.xlsx", CSV.encode(), "cannot be read"),
        ("a.jsonl", b'{"a": 1}\n{"a": \n', "line 3"),
        ("a.json", b'[{"label": "a", "label": "b"}]', '"label" twice'),
        ("a.json", b"[1, 2]", "list of objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=rf"\A.*{name}.*{cause}.*\Z"):
        read_split(tmp_path / name)


def test_a_first_line_of_prose_is_no_header_whatever_its_words(tmp_path):
    (path := tmp_path / "lines.txt").write_text("Good review, bad comment\nIt came late\nFine, thanks\n")
    assert list(read_split(path).frame["text"]) == ["Good review, bad comment", "It came late", "Fine, thanks"]
