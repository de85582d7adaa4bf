"""Which rows of a CSV or a sheet are data, and what is said of the rest."""

import pandas as pd
import pytest
from sklearn.datasets import load_iris

from bemps_core.data.dataset import load_dataset
from bemps_core.data.files import read_tables
from bemps_core.data.reading import Reading
from bemps_core.data.sources import column_named, read_split
from bemps_core.errors import UserError

TEXTS = [f"My {thing} has not come yet" for thing in ("lamp", "annotation", "rug", "mug", "fan", "pen", "bed", "map")]
LABELS = ["late", "lost"] * 4
NUMBERED = [f"{n},{text}" for n, text in enumerate(TEXTS, 11)]
LABELLED = [f"{text},{label}" for text, label in zip(TEXTS, LABELS, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read(*lines, name="a.csv", **reading):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return read_split(tmp_path / name, Reading(**reading))

    return read


@pytest.mark.parametrize(
    ("name", "lines", "expected"),
    [
        ("a.csv", TEXTS, {"text": TEXTS}),
        ("a.csv", ["5.1,30"], {"column 1": ["5.1"], "column 2": ["30"]}),
        ("a.csv", ["100,30", "900,75"], {"column 1": ["100", "900"]}),
        ("a.csv", LABELLED, {"text": TEXTS, "label": LABELS}),
        ("a.csv", [f"{TEXTS[0]},", *LABELLED[1:]], {"text": TEXTS}),
        ("a.csv", NUMBERED, {"text": TEXTS, "column 1": [str(n) for n in range(11, 19)]}),
        ("a.txt", [*TEXTS[:4], *(line.replace(",", "\t") for line in LABELLED[4:])], {"text": TEXTS}),
        ("a.txt", [line.replace(",", "\t") for line in LABELLED], {"text": TEXTS, "label": LABELS}),
        ("a.txt", [f"{label}\t{text}" for text, label in zip(TEXTS, LABELS, strict=True)], {"label": LABELS}),
    ],
)
def test_a_first_row_like_the_rest_is_data(read, name, lines, expected):
    split = read(*lines, name=name)
    assert split.frame[list(expected)].to_dict("list") == expected
    assert "--no-header" in split.notes[0]


@pytest.mark.parametrize("names", [True, False])
def test_the_class_of_a_table_with_no_header_is_no_feature(tmp_path, names):
    iris = load_iris(as_frame=True)
    rows = iris.frame.assign(target=iris.target_names[iris.target]) if names else iris.frame
    rows.to_csv(tmp_path / "a.csv", index=False, header=False)
    data = load_dataset(str(tmp_path / "a.csv"))
    assert (len(data.pool.ids) + len(data.test.ids), data.pool.inputs.shape[1], len(data.classes)) == (150, 4, 3)


def test_a_doubtful_header_is_named_and_the_flags_decide(read):
    assert "--no-header" in read("apple", "pear", "plum").notes[0]
    assert read("apple", "pear", "plum", header=False).frame["text"].tolist() == ["apple", "pear", "plum"]
    assert read(*TEXTS, header=True).frame.to_dict("list") == {TEXTS[0]: TEXTS[1:]}


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (["0,1,2", "1,0,2", "2,1,0", "0,0,1"], ["0", "1", "2"]),
        (["Land,2019,2020", "Chad,3,4", "Peru,5,6", "Fiji,1,2"], ["Land", "2019", "2020"]),
        (["Why did you write to us?", *TEXTS], ["Why did you write to us?"]),
        (["Nr,Was ist mit der Bestellung passiert", *NUMBERED], ["Nr", "Was ist mit der Bestellung passiert"]),
        ([",tweets", *NUMBERED], ["Unnamed: 0", "tweets"]),
        (["Nr,Inhalt,", *(f"{line},x" for line in NUMBERED)], ["Nr", "Inhalt", "Unnamed: 2"]),
        (["text,", *LABELLED], ["text", "Unnamed: 1"]),
    ],
)
def test_an_odd_header_is_still_the_header(read, lines, names):
    assert (list(read(*lines).frame), len(read(*lines).frame)) == (names, len(lines) - 1)


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        (["What customers wrote in March,", ",", "text,label", *(f"{text}," for text in TEXTS)], "row 1"),
        (["März,", ",", "Inhalt,Art", *(f"{text}," for text in TEXTS)], "row 1"),
        (["March", "Exported by the service desk", "text", *TEXTS], "rows 1 and 2"),
        (["Report for March", "Customer comment", *TEXTS], "row 1"),
        (["Exported:,2024-03-01", "", "id,text", *NUMBERED], "row 1"),
        (["RespId,Q1", "Resp ID,What went wrong with it?", *NUMBERED], "row 2"),
        (["a,Q1", "Who,What went wrong", '"{""ImportId"":""a""}","{""ImportId"":""b""}"', *NUMBERED], "rows 2 and 3"),
        (["id,text,mass,size", ",,kg,cm", *(f"{line},1,2" for line in NUMBERED)], "row 2"),
        (["Feedback report,March 2024", "text,label", *LABELLED], "row 1"),
        (["id,text", *NUMBERED, "Total of all tickets,8"], "row 10"),
        (["id,text", *NUMBERED, "Total,8"], "row 10"),
        (["id,text", *NUMBERED, "", "Total: 8 tickets"], "row 11"),
        (["id,text,cost", *(f"{line},2" for line in NUMBERED), ",,16"], "row 10"),
        (["id,text,cost", *(f"{line},2" for line in NUMBERED), "May total,,16", "Grand Total,,16"], "rows 10 and 11"),
    ],
)
def test_titles_further_headers_and_totals_are_left_out_and_named(read, lines, told):
    split = read(*lines)
    assert TEXTS in split.frame.to_dict("list").values()
    assert f"left out ({told})" in " ".join(split.notes)


@pytest.mark.parametrize(
    "lines",
    [
        ["text", *TEXTS, "Total"],
        ["text,label", *LABELLED, "Total waste of money,"],
        ["text,label", *(f"{text},{n % 2}" for n, text in enumerate(TEXTS)), "total,1"],
        ["id,text", "first,A row with a word for its id", *NUMBERED],
        ["Betrag;Datum;Rabatt", "4.500;03.04.2025;3 %", *["120,5;2025-01-01;0%"] * 5],
        ["name,age,size", "Bob,unknown,unknown", *(f"{name},30,2" for name in ("Ann", "Eve", "Ida", "Joe", "Kim"))],
        ["subject,message", "Subject,I forgot to fill that in", *(f"Late,{text}" for text in TEXTS)],
        ["kind,size", "part,1", "total,2", "part,3", "total,4"],
        ["text,spam", "Hello,spam", *(f"{text},spam" for text in TEXTS)],
        ["id,age,size", "10,unknown,unknown", *(f"{n},30,2" for n in range(11, 19))],
    ],
)
def test_a_row_that_only_resembles_those_is_kept(read, lines):
    assert (len(read(*lines).frame), read(*lines).notes) == (len(lines) - 1, ())


@pytest.mark.parametrize("header", [["title"], ["Betreff"], []])
@pytest.mark.parametrize("marks", [[" | Help"] * 8, ["|Help"] * 8, [", sadly"] * 8, [", a, b", "", ", c", "; d"] * 2])
def test_one_column_is_whole_whatever_marks_its_texts_hold(read, header, marks):
    texts = [text + mark for text, mark in zip(TEXTS, marks, strict=True)]
    split = read(*header, *texts)
    if header or len(set(marks)) > 1:
        assert split.frame.to_numpy().tolist() == [[text] for text in texts]
    else:  # Nothing tells these from two columns.
        assert "--no-header" in split.notes[0]


def test_a_text_file_is_a_table_only_if_its_lines_agree(read):
    assert read("text,label", *LABELLED, name="a.txt").frame["label"].tolist() == LABELS
    lines = [f"\t{TEXTS[0]}", "One\ttab", *LABELLED]
    assert read(*lines, name="a.txt").frame["text"].tolist() == lines


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize(("header", "rows"), [("id,text", NUMBERED), ("text,label", LABELLED)])
@pytest.mark.parametrize("closed_in", [None, 3, 6])
def test_stray_quotation_marks_are_refused_at_their_line(read, separator, header, rows, closed_in):
    rows = list(rows)
    rows[2] = rows[2].replace("My", '"My')
    if closed_in:
        rows[closed_in] = rows[closed_in].replace("yet", 'yet 24"')
    with pytest.raises(UserError, match="line 4: a quotation mark"):
        read(*(line.replace(",", separator) for line in (header, *rows)))


@pytest.mark.parametrize("text", ["Hi,\nit is late", "A title\n\nIts abstract", "Due\n12,50 EUR", "a, b\nc, d\ne, f"])
@pytest.mark.parametrize("columns", [["id", "text"], ["text", "label"], ["id", "text", "label"]])
def test_a_text_of_several_lines_is_no_stray_quotation(tmp_path, text, columns):
    rows = pd.DataFrame({"id": map(str, range(11, 20)), "text": [*TEXTS, text], "label": [*LABELS, "late"]})[columns]
    rows.to_csv(tmp_path / "a.csv", index=False)
    assert read_split(tmp_path / "a.csv").frame.to_dict("list") == rows.to_dict("list")


def test_lines_that_quotation_marks_join_in_one_column_are_named(read):
    assert "lines 3 to 6" in read("text", TEXTS[0], '"Opened', *TEXTS[1:3], 'closed at 24"', *TEXTS[3:]).notes[0]


def test_a_remark_is_kept_in_answers_and_a_shifted_row_is_refused_in_data(tmp_path, read):
    with pytest.raises(UserError, match="line 6, data row 3: 3 cells"):
        read("sep=,", "id,label", '1,"two\nlines"', "2,late", "3,lost,not sure", "4,late")
    [table] = read_tables(tmp_path / "a.csv")
    assert table.frame.loc[4].tolist() == ["3", "lost", "not sure"]


@pytest.mark.parametrize("first", ["sep=;", "\ufeffsep=;", '"sep=;"', "sep=;;"])
def test_a_declared_separator_is_obeyed(read, first):
    assert read(first, "a,b;c", "1,2;x", "3,4;y").frame.to_dict("list") == {"a,b": ["1,2", "3,4"], "c": ["x", "y"]}


def test_numbers_that_excel_rounded_are_named(read):
    assert '"id" has 1 long number' in read("id,text", *NUMBERED, "1.23457E+18,Where is it").notes[0]
    assert not read("id,text", "1234567890123456789,Where is it", "1234567890123456788,It costs 1.5e+20").notes


@pytest.mark.parametrize(
    "lines",
    [
        ["text,label", *LABELLED, "Average,"],
        ["text,day", *(f"{text},2024-01-0{n + 1}" for n, text in enumerate(TEXTS)), "Average,2024-02-01"],
        ["text,stars,label", *(f"{text},{n % 5},late" for n, text in enumerate(TEXTS)), "Average,3,"],
        ["firm,price,litres", "Shell,1,2", "BP,3,4", "Esso,5,6", "Total,7,10"],
        ["loss,price,label", "part,1,0", "total,3,1", "part,5,1", "total,7,", "total,9,"],
        ["size,label", "1,a", "2,b", "3,a", "6,"],
        ["Q1,Q2", *(f"{text},{text} either" for text in TEXTS)],
        ["text,label", "Text,other", *LABELLED],
        ["text,label", "-,-", *LABELLED],
        ["age,size,label", "unknown,unknown,", *(f"{n},2,late" for n in range(11, 19))],
        ["Inhalt", *TEXTS[:2], "No comment", *TEXTS[2:]],
        ["Inhalt,Art", *LABELLED[:2], "Quick question,feedback", *LABELLED[2:]],
        ["country,2019,2020", "Chad,30,4000", "Peru,5000,60", "Fiji,1500,2500"],
        ["1,2,3,kind", "4,0,1,a", "2,2,5,b", "0,3,1,a", "1,1,1,b"],
    ],
)
def test_an_ordinary_file_keeps_its_header_and_every_row(read, lines):
    frame = read(*lines).frame
    assert (list(frame), len(frame)) == (lines[0].split(","), len(lines) - 1)


@pytest.mark.parametrize(
    "last",
    [["Total,$20.10"], ["Total,$20.00", "Average,$2.50"], ["Total: 8"], ["Total,$99"], ["Total,"], ["", "Mean,2"]],
)
def test_a_total_under_texts_is_known_by_its_figures(read, last):
    assert read("text,cost", *(f"{text},$2.50" for text in TEXTS), *last).frame["text"].tolist() == TEXTS


def test_a_first_text_with_a_class_of_its_own_is_data(read):
    assert len(read("The courier left my parcel out in the rain all night,wet", *LABELLED).frame) == 9


def test_a_first_text_that_looks_like_a_name_is_mentioned(read):
    assert "--no-header" in read("No comment", *TEXTS).notes[0]


def test_lines_that_end_in_the_separator_are_no_swallowed_rows(read):
    program = "\n".join(f"int {name};" for name in "abcdef")
    assert read("text;label", f'"{program}";C', *(f"{text};late" for text in TEXTS)).frame["text"][0] == program


def test_a_column_that_is_asked_for_settles_the_header_or_the_flag_is_named(read):
    lines = ["Tell us what went wrong with it", *TEXTS]
    assert read(*lines, columns=(lines[0],)).frame.to_dict("list") == {lines[0]: TEXTS}
    with pytest.raises(UserError, match=r"has no column.*--header"):
        column_named(read(*lines), lines[0])
