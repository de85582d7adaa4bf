import json
import subprocess
import time
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from bemps_core.errors import UserError
from bemps_core.project.answers import collect
from bemps_core.project.answers.export import labelled_rows
from bemps_core.project.batches import cancel, open_files
from bemps_core.project.batches.columns import changed_column
from bemps_core.project.journal import classes

AWKWARD = {
    "007": "=SUM(A1:A9) is what I typed",
    "1-2": "+44 20 7946 0000, call me back",
    "12345678901234567890": "two\r\nlines\x07 and a  bell",
    "1E5": "Ünïcödé 荷物 🙂 'quoted\" <b>",
    "MAR1": "00123",
    "-5": "long " * 8000,
}
CLASSES = ["01", "NA", "TRUE", "=x", "a, b", *(f"class number {n}" for n in range(145))]


def counts(job):
    return tuple(job.status[name] for name in ("labelled", "pending", "skipped", "conflicts"))


@pytest.fixture
def awkward(make, tiny_model, tmp_path):
    pd.DataFrame(AWKWARD.items(), columns=["id", "text"]).to_parquet(tmp_path / "awkward.parquet")
    return make(tmp_path / "awkward.parquet", CLASSES, model=tiny_model, descriptions={"NA": "North America"})


@pytest.fixture
def libreoffice(program):
    soffice = program("LibreOffice", "soffice")

    def convert(path, kind):
        profile, out = f"-env:UserInstallation={(path.parents[2] / 'profile').as_uri()}", path.parent / "saved"
        as_utf8 = ["--infilter=CSV:44,34,76"] * (path.suffix == ".csv")
        subprocess.run(
            [soffice, profile, *as_utf8, "--headless", "--convert-to", kind, "--outdir", out, path], check=True
        )
        return out / f"{path.stem}.{kind}"

    return convert


def test_a_workbook_is_pleasant_and_holds_no_formula(awkward):
    book = openpyxl.load_workbook(awkward.next()[0])
    sheet, guide = book.worksheets
    [menu] = sheet.data_validations.dataValidation
    assert (sheet.freeze_panes, sheet["B2"].alignment.wrap_text, str(menu.sqref)) == ("A2", True, "C2:C7")
    assert [row[0].value for row in guide[menu.formula1.split("!")[1].replace("$", "")]] == [*CLASSES, "skip"]
    assert guide["B3"].value == "North America"
    assert {cell.data_type for one in book for row in one.rows for cell in row if cell.value} == {"s"}


def test_a_workbook_that_libreoffice_saved_comes_back_whole(awkward, libreoffice):
    wanted = dict(zip(AWKWARD, ["01", "NA", "TRUE", "a, b", "class number 144", "NA"], strict=True))
    saved = libreoffice(awkward.fill(awkward.next()[0], lambda row: wanted[row["id"]]), "xlsx")
    assert (awkward.add_files(saved).problems, awkward.labels) == ([], wanted)
    assert openpyxl.load_workbook(saved).worksheets[0].data_validations.dataValidation[0].formula1.endswith("$152")


def test_a_csv_that_a_spreadsheet_has_reinterpreted_comes_back_whole(awkward, libreoffice):
    wanted = dict(zip(AWKWARD, ["01", "NA", "TRUE", "'=x", "a, b", "NA"], strict=True))
    rows = awkward.read(path := awkward.next(format="csv")[0])
    assert not rows["text"].str.match("[=+]").any()
    rows.assign(label=rows["id"].str.lstrip("'").map(wanted)).to_csv(path, index=False, encoding="utf-8-sig")
    assert awkward.add_files(libreoffice(path, "xlsx")).problems == []
    assert awkward.labels == wanted | {"1E5": "=x"}


def test_label_studio_tasks_go_out_and_both_its_exports_come_back(awkward, tmp_path):
    [path] = awkward.next(format="label-studio")
    tasks = json.loads(path.read_bytes())
    assert {task["data"]["id"]: task["data"]["text"] for task in tasks} == {k: v.strip() for k, v in AWKWARD.items()}
    assert [choice.get("value") for choice in ElementTree.parse(path.with_suffix(".xml")).iter("Choice")][
        :-1
    ] == CLASSES

    def by(user, label):
        parts = [
            {"from_name": "label", "value": {"choices": [label]}},
            {"from_name": "note", "value": {"text": ["hm"]}},
        ]
        return {"completed_by": user, "was_cancelled": False, "result": parts}

    annotations = [[by(1, "NA")], [by(1, "NA"), by(2, "01")], [{"completed_by": 1, "was_cancelled": True}], []]
    full = [
        task | {"id": n, "annotations": some} for n, (task, some) in enumerate(zip(tasks, annotations, strict=False))
    ]
    (tmp_path / "full.json").write_text(json.dumps(full))
    (tmp_path / "min.json").write_text(json.dumps([tasks[4]["data"] | {"id": 7, "label": "01", "annotator": 1}]))
    assert awkward.add_files(tmp_path / "full.json", tmp_path / "min.json").problems == []
    assert awkward.labels == {tasks[0]["data"]["id"]: "NA", tasks[4]["data"]["id"]: "01"}
    assert counts(awkward) == (2, 3, 0, 1)
    assert "hm" in labelled_rows(awkward.project)["note"].tolist()


def test_answers_may_be_partial_sorted_recased_widened_and_sent_twice(job, by_size, tmp_path):
    rows = job.read(job.next()[0])
    rows["label"] = [f" {by_size(row).upper()} " for _, row in rows[:7].iterrows()] + ["Skip", "", ""]
    sent = rows.sort_values("size").assign(mine="x").rename(columns=str.title)
    sent.iloc[:, ::-1].to_csv(tmp_path / "back.csv", index=False, sep=";")
    outcome = job.add_files(tmp_path / "back.csv", tmp_path / "back.csv")
    assert outcome.notes == ["back.csv: 8 answers saved.", "back.csv: 0 answers saved, 8 known already."]
    assert job.labels == {row["id"]: by_size(row) for _, row in rows[:7].iterrows()}
    assert counts(job) == (7, 2, 1, 0)


def test_each_bad_row_is_reported_and_the_good_ones_are_saved(job, tmp_path):
    rows = job.read(job.next()[0]).assign(label="big")
    rows.loc[1, "label"], rows.loc[2, "id"], rows.loc[3, "id"] = "smal", "elsewhere-1", ""
    rows.loc[[4, 5], "size"] = rows["size"][[5, 4]].to_numpy()
    pd.concat([rows, rows[6:7].assign(label="small")]).to_excel(tmp_path / "back.xlsx", index=False, startrow=2)
    problems = job.add_files(tmp_path / "back.xlsx", tmp_path / "missing.csv").problems
    expected = [
        "missing.csv does not exist",
        'row 5: "smal" is not a class. Did you mean "small"?',
        "row 6: this project",
    ]
    expected += [
        "row 7: the id is empty",
        'row 8: "size" is not what',
        "row 9:",
        "row 10: the file has another",
        "row 14:",
    ]
    assert [part in problem for part, problem in zip(expected, problems, strict=True)] == [True] * 8
    assert (set(job.labels), list(job.status["classes"])) == (set(rows["id"][[0, 7, 8, 9]]), ["big", "small"])


def test_a_text_column_sorted_alone_and_another_projects_file_are_refused(text_job, make, messages, minilm):
    job, _ = text_job
    rows = job.read(job.next()[0]).assign(label="login")
    assert len(job.add(rows.assign(text=rows["text"][::-1].to_numpy())).problems) == 20
    twin = make(messages[["text"]], ["login"], model=minilm.folder)
    [problem] = twin.add(rows, force=False).problems
    assert ("has none of its ids" in problem, job.labels, twin.labels) == (True, {}, {})


def test_new_classes_need_leave_unless_there_are_none_yet(job, make, things):
    assert job.add({"t1": "huge"}).problems
    assert (job.add({"t1": "huge"}, new_classes=True).problems, job.labels) == ([], {"t1": "huge"})
    for values in ({}, {"focus": "refund"}):
        bare, labels = make(things, **values), ["rfnd", "refund", "refund", "tiny", "skp", "?", "spam", "sapm"]
        assert len(bare.add({f"t{n}": label for n, label in enumerate(labels)}).problems) == 5
        assert bare.status["classes"] == {"refund": 2, "tiny": 1}


def test_a_correction_stands_however_the_old_copy_comes_again(job):
    rows = job.read(job.next()[0]).assign(label=["big"] * 6 + [""] * 4)
    first = rows["id"][0]
    job.add(rows, "batch-001.csv")
    job.add({first: "small"}, "fix.csv", annotator="1")
    for copy in (rows, rows[::-1], rows.assign(label="big")):
        assert "old copy" in job.add(copy, "again.csv").notes[1]
        assert job.labels[first] == "small"
    assert counts(job) == (10, 0, 0, 0)
    job.add({first: "big"}, "changed my mind.csv", annotator="annotator 1")
    assert job.labels[first] == "big"
    job.add({first: "small"}, "fix.csv", force=True)
    assert job.labels[first] == "small"


def test_an_older_workbook_that_arrives_late_undoes_nothing(job, tmp_path):
    [path] = job.next()
    older = job.fill(path, lambda _: "big", tmp_path / "monday.xlsx")
    time.sleep(1.1)
    job.add_files(job.fill(path, lambda _: "small", tmp_path / "tuesday.xlsx"), older, annotator="Ann")
    assert set(job.labels.values()) == {"small"}


def test_the_inbox_is_read_once_and_a_bad_file_is_reported_once(job):
    job.fill(job.next()[0], lambda _: "big", job.project.inbox / "from a colleague.xlsx")
    (job.project.inbox / "~$from a colleague.xlsx").write_text("lock")
    (job.project.inbox / "notes.pdf").write_text("no answers")
    assert (len(collect(job.project).problems), counts(job)) == (1, (10, 0, 0, 0))
    assert vars(collect(job.project)) == {"notes": [], "problems": []}


def test_overlap_measures_agreement_and_a_tie_is_asked_again(job, tmp_path):
    files = job.next(annotators=2, overlap=4)
    one, two = (set(job.read(file)["id"]) for file in files)
    shared = sorted(one & two)
    assert (len(one), len(two), len(shared)) == (7, 7, 4)
    job.fill(files[0], lambda row: "big" if row["id"] in shared[:2] else "small", job.project.inbox / "x.xlsx")
    job.fill(files[1], lambda row: "big" if row["id"] == shared[0] else "small", job.project.inbox / "y.xlsx")
    [again] = job.next()
    expected = {"share": 0.75, "beyond_chance": 7 / 15, "rows": 4, "ceiling": (1 + 0.5**0.5) / 2}
    assert job.status["agreement"] == pytest.approx(expected)
    assert (counts(job), len(job.training().labels)) == ((9, 10, 0, 1), 9)
    assert shared[1] in set(job.read(again)["id"])
    job.add({shared[1]: "small"})
    [disagreement] = job.status["disagreements"]
    assert (disagreement["id"], len(disagreement["votes"]), disagreement["settled"]) == (shared[1], 3, "small")


def test_a_majority_settles_and_a_shared_row_needs_a_name(job):
    row = job.read(job.next(annotators=3, overlap=10)[0])["id"][0]
    assert "--annotator" in job.add({row: "big"}).problems[0]
    job.add({row: "big"}, "batch-001-1 final.csv")
    job.add({row: "small"}, annotator="2")
    assert job.status["conflicts"] == 1
    job.add({row: "small"}, "theirs.csv", annotator="third person")
    assert (job.labels, job.status["pending"]) == ({row: "small"}, 9)
    job.add({row: "big"}, "batch-001-3.csv", annotator="3")
    assert job.labels == {row: "big"}


def test_cancelled_rows_return_and_late_answers_still_count(job):
    rows = job.read(job.next()[0])["id"]
    job.add({rows[0]: "big"})
    assert (cancel(job.project), counts(job)) == ((1, 9), (1, 0, 0, 0))
    with pytest.raises(UserError, match="No batch is open"):
        cancel(job.project)
    job.add({rows[1]: "small"})
    assert job.status["labelled"] == 2


def test_a_lost_batch_file_is_written_again_and_a_begun_one_is_left(job):
    [path] = job.next()
    begun = job.fill(path, lambda _: None).read_bytes()
    assert (open_files(job.project, job.project.settings()), path.read_bytes()) == ([path], begun)
    ids = job.read(path)["id"].tolist()
    path.unlink()
    assert job.read(open_files(job.project, job.project.settings())[0])["id"].tolist() == ids


def test_renaming_and_merging_lose_no_answer_even_on_files_that_are_out(job):
    ids = job.read(job.next()[0])["id"]
    job.add({ids[0]: "big", ids[1]: "small"})
    with job.project.journal.writing() as (state, record):
        classes.rename_class(state, record, "big", "large")
        classes.add_class(state, record, "big")
        classes.add_class(state, record, "tiny")
        classes.merge_classes(state, record, "small", "tiny")
    job.add({ids[2]: "big", ids[3]: "small", ids[4]: "large"})
    assert [job.labels[row] for row in ids[:5]] == ["large", "tiny", "large", "tiny", "large"]
    assert job.status["classes"] == {"large": 3, "big": 0, "tiny": 2}


def test_two_label_studios_whose_users_are_both_number_one_stay_two_people(job, tmp_path):
    for label, path in zip(["big", "small"], job.next(annotators=2, overlap=4, format="label-studio"), strict=True):
        rows = [task["data"] | {"label": label, "annotator": 1} for task in json.loads(path.read_bytes())]
        (job.project.inbox / f"{label}.json").write_text(json.dumps(rows))
    assert (collect(job.project).problems, job.status["conflicts"], job.status["agreement"]["share"]) == ([], 4, 0)


def test_the_same_file_never_votes_twice(job):
    first, second = job.next(annotators=2, overlap=4)
    row = min(set(job.read(first)["id"]) & set(job.read(second)["id"]))
    job.add({row: "big"}, "alice.csv", annotator="1")
    job.add_files(job.fill(second, lambda _: "small"))
    job.add_files(second, annotator="bob")
    job.next()
    job.add({row: "big"}, "alice.csv")
    assert row in job.state.conflicts


def test_a_workbook_in_place_can_change_its_mind_but_cannot_undo_a_later_fix(job):
    row = job.read(path := job.next()[0])["id"][0]
    job.fill(path, lambda _: "big")
    collect(job.project)
    job.add({row: "small"}, annotator="1")
    job.fill(path, lambda _: "big", again := job.folder / "again.xlsx")
    job.add_files(again)
    assert job.labels[row] == "small"
    time.sleep(1.1)  # Saved within a second, the same cells would give the same bytes.
    for label in ("big", "small", "big"):
        job.fill(path, lambda _, label=label: label)
        collect(job.project)
        assert set(job.labels.values()) == {label}


def test_refused_answers_are_read_again_once_their_class_exists(job):
    job.fill(job.next()[0], lambda _: "medium", job.project.inbox / "back.xlsx")
    assert [len(collect(job.project).problems) for _ in range(2)] == [10, 0]
    with job.project.journal.writing() as (state, record):
        classes.add_class(state, record, "medium")
    collect(job.project)
    assert job.status["classes"]["medium"] == 10


@pytest.mark.parametrize(
    ("issued", "returned", "same"),
    [
        ("Где посылка?", "Где деньги?", False),
        ("Где parcel 🙂?", "??? parcel ???", True),
        ("Где parcel", "??? money", False),
        ("2024-01-05 10:30:59", "1/5/2024 10:30", True),
        ("2024-01-05", "05.01.2024", True),
        ("2024-01-05", "1/6/2024", False),
        ("one_x000D_ two", "one\r two", True),
        (1234.56789, "1234,568", True),
        (0.5, "0.6", False),
    ],
)
def test_a_cell_is_the_same_however_a_spreadsheet_spells_it(issued, returned, same):
    assert (changed_column({"x": issued}, {"x": returned}) is None) == same
