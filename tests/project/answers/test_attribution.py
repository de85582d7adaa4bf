"""Whose an answer is, which answers count, and getting them out or taking them back."""

import json
import time
import uuid

import openpyxl
import pandas as pd
import pytest

from bemps_core.errors import UserError
from bemps_core.project.annotation import Annotation
from bemps_core.project.annotation.actions import Give, Undo
from bemps_core.project.answers import collect
from bemps_core.project.answers.export import all_answers, labelled_rows, left_out
from bemps_core.project.answers.retract import retract
from bemps_core.project.journal import classes

ANN, BOB = ["big"] * 20, ["small"] * 6 + ["big"] * 14


@pytest.fixture
def sheet(job):
    return job.read(*job.next(batch_size=20, format="csv"))


@pytest.fixture
def send(job, sheet):
    def send(labels, name, note="", **options):
        (job.folder / name).parent.mkdir(exist_ok=True)
        return job.add(sheet.assign(label=labels, note=note), name, **options)

    return send


@pytest.fixture
def tied(job, send):
    """Two people differ on six rows."""
    send(ANN, "batch-001 Ann.csv")
    send(BOB, "batch-001 Bob.csv")
    return job


def rule(job, row, label, who="Lead", card=None):
    annotation = Annotation(job.project)
    card = card or annotation.reopened(who, [row])[0]
    facts = {name: card.get(name) for name in ("sheet", "why", "seen")}
    return annotation.take([Give(kind="answer", key=uuid.uuid4().hex, who=who, row=row, label=label, **facts)])


def standing(job):
    return job.status["conflicts"], job.status["agreement"] and job.status["agreement"]["share"]


def states(job, row):
    return all_answers(job.project).query("id == @row")[["annotator", "state"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "names",
    [
        ("batch-001 Ann.csv", "batch-001_bob.csv"),
        ("batch-001.csv", "batch-001 (Bob's conflicted copy 2027-01-02).csv"),
        ("ann/batch-001.csv", "bob/batch-001.csv"),
        ("ann/answers.csv", "bob/answers.csv"),
    ],
)
def test_copies_of_one_sheet_disagree_and_naming_them_changes_only_the_names(job, send, names):
    send(ANN, names[0])
    assert "6 in conflict" in send(BOB, names[1]).notes[-1]
    assert standing(job) == (6, 0.7)
    send(BOB, names[1], annotator="Bob McKay")
    send(ANN, names[0], annotator="Ann")
    send(ANN, names[0], annotator="ANN")
    assert (standing(job), len(all_answers(job.project))) == ((6, 0.7), 40)
    assert job.status["disagreements"][0]["votes"] == [["Ann", "big"], ["Bob McKay", "small"]]


def test_a_file_that_is_saved_again_corrects_itself_under_the_name_it_was_given(job, send):
    send(ANN, "back.csv", annotator="Ann")
    send(BOB, "back.csv")
    assert (standing(job), set(all_answers(job.project)["annotator"])) == ((0, None), {"Ann"})
    assert list(job.labels.values()).count("small") == 6


def test_a_second_person_who_was_taken_for_the_first_is_parted_from_them_by_name(job, send):
    send(ANN, "batch-001.csv")
    assert "6 of them corrections" in send(BOB, "batch-001.csv").notes[0]
    send(BOB, "batch-001.csv", annotator="Bob")
    assert standing(job) == (6, 0.7)


@pytest.mark.parametrize("folder", ["inbox", "batches"])
def test_a_workbook_saved_over_anothers_is_told_apart_by_who_saved_it(job, folder):
    [path], back = job.next(), job.project.path / folder / "batch-001.xlsx"
    for editor, label in [("Ann", "big"), ("Bob", "small")]:
        book = openpyxl.load_workbook(job.fill(path, lambda _, label=label: label, back))
        book.properties.lastModifiedBy = editor
        book.save(back)
        collect(job.project)
    assert standing(job) == (10, 0)


def test_people_who_take_turns_at_one_workbook_do_not_vote_on_each_others_rows(job):
    ids = job.read(path := job.next()[0])["id"].tolist()
    for editor, done in [("Ann", 4), ("Bob", 7), ("Ann", 10)]:
        book = openpyxl.load_workbook(job.fill(path, lambda row, done=done: "big" * (row["id"] in ids[:done])))
        book.properties.lastModifiedBy = editor
        book.save(path)
        collect(job.project)
    assert (standing(job), len(all_answers(job.project))) == ((0, None), 10)


def test_the_advice_makes_a_correction_of_a_second_file(job, send):
    send(ANN, "draft.csv")
    assert send(BOB, "final.csv").notes[-1].endswith("--annotator draft.csv.")
    send(BOB, "final.csv", annotator="draft.csv")
    assert (standing(job), list(job.labels.values()).count("small")) == ((0, None), 6)


def test_a_renamed_copy_neither_agrees_with_its_original_nor_breaks_a_tie(tied, send):
    for labels, name, note in [
        (ANN, "Ann (1).csv", ""),
        (ANN, "Ann (2).csv", "sure"),
        (BOB[:9] + [""] * 11, "b.csv", ""),
    ]:
        assert "counts as a copy" in send(labels, name, note).notes[0]
    assert standing(tied) == (6, 0.7)
    assert set(labelled_rows(tied.project)["note"]) == {"sure"}


def test_a_copy_that_agreed_at_first_becomes_its_own_voice(job, send):
    send(ANN, "Ann.csv")
    send([""] * 15 + BOB[15:], "Bob.csv", "begun")
    send(BOB, "Bob.csv")
    assert standing(job) == (6, 0.7)


def test_a_file_of_only_the_disputed_rows_is_a_third_voice(tied):
    tied.add(dict.fromkeys(tied.state.conflicts, "small"), "lead.csv")
    assert (tied.status["conflicts"], list(tied.labels.values()).count("small")) == (0, 6)


@pytest.mark.parametrize(
    ("labels", "name"), [(ANN, "batch-001 Ann.csv"), (ANN, "again.csv"), (["big"] * 19 + ["small"], "late.csv")]
)
def test_a_ruling_stands_against_files_that_have_not_seen_it(tied, sheet, send, labels, name):
    rule(tied, row := sheet["id"][0], 1)
    assert "a ruling says otherwise" in " ".join(send(labels, name, "only a note").notes)
    assert labelled_rows(tied.project).set_index("id").loc[row, ["label", "annotator"]].tolist() == ["small", "Lead"]


def test_a_ruling_stands_against_its_makers_own_old_sheet_and_an_old_export(job, sheet, send):
    send(ANN, "mine.csv", annotator="Ann")
    send(BOB, "his.csv", annotator="Bob")
    before = labelled_rows(job.project)
    for row in sheet["id"][[0, 19]]:
        rule(job, row, 1, "Ann")
    send(ANN, "mine.csv", "a note")
    send(ANN, "mine, again.csv", "another", annotator="Ann")
    job.add(before.assign(note="a third"), "export.csv")
    assert [job.labels[row] for row in sheet["id"][[0, 19]]] == ["small", "small"]


def test_a_ruling_is_changed_by_one_who_has_seen_it(tied, sheet):
    [stale] = Annotation(tied.project).reopened("Deputy", [row := sheet["id"][0]])
    rule(tied, row, 1)
    assert "Lead settled that row" in rule(tied, row, 0, "Deputy", stale)[0]
    assert tied.labels[row] == "small"
    assert (rule(tied, row, 0, "Deputy"), tied.labels[row]) == ([], "big")
    tied.add(labelled_rows(tied.project).assign(label="small"), "export.csv")
    assert set(tied.labels.values()) == {"small"}


@pytest.fixture
def doubting(job, things, by_size):
    """It has been through Label Studio, where the first few of its chosen rows were given the wrong class."""
    tasks = json.loads(job.next(batch_size=60, format="label-studio", random_share=0)[0].read_bytes())
    truth = {row["id"]: by_size(row) for _, row in things.iterrows()}
    wrong = sorted(tasks, key=lambda task: task["data"]["fields"]["size"])[:3]
    return job, [annotated(task, "big" if task in wrong else truth[task["data"]["id"]]) for task in tasks], truth


def annotated(task, label):
    result = [{"from_name": "label", "type": "choices", "value": {"choices": [label]}}]
    return task | {
        "annotations": [{"completed_by": 1, "result": result, "updated_at": pd.Timestamp.now("UTC").isoformat()}]
    }


def export(job, tasks, **options):
    (path := job.folder / f"project-1-at-{uuid.uuid4().hex}.json").write_text(json.dumps(tasks))
    return job.add_files(path, **options)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_cumulative_export_answers_a_second_look_only_once_it_is_reached(doubting, is_format_1):
    job, first, truth = doubting
    export(job, first, annotator="Ann")
    again = json.loads(job.next(second_look=True, format="label-studio")[0].read_bytes())
    for task in first + again if is_format_1 else ():
        del task["data"]["bemps_batch"]
    assert export(job, first + [task | {"annotations": []} for task in again]).problems == []
    assert (job.status["pending"], len(all_answers(job.project))) == (len(again), 60)
    assert any(job.labels[task["data"]["id"]] != truth[task["data"]["id"]] for task in again)
    for _ in range(2):
        assert export(job, first + [annotated(task, truth[task["data"]["id"]]) for task in again]).problems == []
    assert (job.status["pending"], job.status["conflicts"]) == (0, 0)
    assert all(job.labels[task["data"]["id"]] == truth[task["data"]["id"]] for task in again)


def test_label_studios_own_times_say_which_annotation_is_the_latest(doubting):
    job, [task, *others], _ = doubting
    versions = [annotated(task, label) for label in ("big", "small", "big")]
    seen = []
    for tasks in ([versions[0]], [versions[1]], [versions[0]], [versions[2]], versions[::-1]):
        assert export(job, tasks + others).problems == []
        seen.append(job.labels[task["data"]["id"]])
    assert seen == ["big", "small", "small", "big", "big"]


def test_a_sheet_that_was_saved_before_a_second_look_is_no_answer_to_it(doubting):
    job, first, _ = doubting
    export(job, first)
    (old := job.folder / "old.csv").write_text(labelled_rows(job.project)[["id", "label"]].to_csv(index=False))
    time.sleep(1.1)
    doubted = job.read(*job.next(second_look=True))
    assert (job.add_files(old).problems, job.status["pending"]) == ([], len(doubted))


def test_another_projects_file_is_refused_unless_forced_and_can_be_retracted(begun, things):
    before, theirs = begun.labels, things[["id"]][:200].assign(label="big")
    [problem] = begun.add(theirs, "theirs.csv", force=False).problems
    assert ("never issued" in problem, "--force" in problem, begun.labels) == (True, True, before)
    begun.add(theirs, "theirs.csv", force=True)
    assert len(begun.labels) > 190
    assert "Took back 200 answers" in retract(begun.project, file="theirs.csv")[0]
    assert (begun.labels, all_answers(begun.project)["state"].value_counts()["retracted"]) == (before, 200)


def test_labels_that_came_with_the_data_are_no_sign_of_our_own_file(make, things):
    job = make(things.assign(label=["big", "small"] * 150))
    assert job.add(things[["id"]].assign(label="big"), force=False).problems
    assert job.add(labelled_rows(job.project).assign(label="big"), force=False).problems == []
    assert set(job.labels.values()) == {"big"}


def test_retracted_answers_give_way_to_earlier_ones_and_do_not_creep_back(job, sheet, send):
    send(ANN, "first.csv", annotator="Ann")
    send(BOB, "second.csv", annotator="Ann")
    retract(job.project, file="second.csv")
    assert set(job.labels.values()) == {"big"}
    send([*BOB[:-1], "huge"], "job/inbox/careless.csv", annotator="Cy")
    assert "19 answers" in retract(job.project, annotator="cy")[0]
    with job.project.journal.writing() as (state, record):
        classes.add_class(state, record, "tiny")
    assert "19 retracted earlier" in collect(job.project).notes[0]
    assert "Pending again: 20 rows" in retract(job.project, annotator="Ann")[1]
    assert (job.labels, send(ANN, "first.csv", annotator="Ann", force=True).problems, len(job.labels)) == ({}, [], 20)


def test_retract_names_what_it_cannot_find_or_tell_apart(job, send):
    send(ANN, "ann/back.csv", annotator="Ann")
    send(BOB, "bob/back.csv")
    for options, message in [
        ({}, "--file NAME"),
        ({"annotator": "Anne"}, 'mean "Ann"'),
        ({"file": "bak.csv"}, 'mean "back.csv"'),
        ({"file": "back.csv"}, "Several files"),
    ]:
        with pytest.raises(UserError, match=message):
            retract(job.project, **options)
    retract(job.project, file=str(job.folder / "ann" / "back.csv"))
    assert list(job.labels.values()).count("small") == 6


def test_every_answer_comes_out_with_its_state_and_the_labels_say_what_they_lack(job, sheet, send, bemps, tmp_path):
    ids = sheet["id"].tolist()
    send(["big", "big", "big", "skip", "small"] + [""] * 15, "a.csv", annotator="Ann")
    send(["big", "big", "big", "skip", "big"] + [""] * 15, "a.csv", ["", "", "", "no idea"] + [""] * 16)
    send(["small", "small"] + [""] * 18, "b.csv", annotator="Bob McKay")
    job.add({ids[1]: "small"}, "c.csv", annotator="Cy")
    annotation, key = Annotation(job.project), uuid.uuid4().hex
    annotation.take([Give(kind="answer", key=key, who="Di", row=ids[2], label=1, why="doubted")])
    annotation.take([Undo(kind="undo", key=uuid.uuid4().hex, row=ids[2], target=key)])
    assert [states(job, row) for row in ids[:5]] == [
        [["Ann", "conflict"], ["Bob McKay", "conflict"]],
        [["Ann", "outvoted"], ["Bob McKay", "counted"], ["Cy", "counted"]],
        [["Ann", "counted"], ["Di", "retracted"]],
        [["Ann", "replaced"], ["Ann", "skipped"]],
        [["Ann", "replaced"], ["Ann", "counted"]],
    ]
    done = bemps("export", job.project.path, "--labels", tmp_path / "l.csv", "--answers", tmp_path / "a.xlsx")
    assert (
        "Left out 297 rows with no label: 1 in conflict, 1 skipped, 15 still pending, 280 not asked yet." in done.stderr
    )
    assert job.read(tmp_path / "l.csv").set_index("id")["annotator"][ids[1]] == "Bob McKay; Cy"
    answers = job.read(tmp_path / "a.xlsx")
    assert list(answers) == ["id", "label", "annotator", "time", "file", "note", "state"]
    assert answers.query("state == 'skipped'")[["file", "note"]].to_numpy().tolist() == [["a.csv", "no idea"]]
    assert (pd.Timestamp.now("UTC") - pd.to_datetime(answers["time"])).max() < pd.Timedelta(hours=1)
    sources = pd.concat(job.training().predictions()).set_index("id")["prediction_source"]
    assert list(sources[ids[:4]]) == ["model", "person", "person", "skipped"]


def test_identical_texts_keep_the_labels_that_they_came_with(make, tiny_model):
    rows = pd.DataFrame({"id": list("abcdefg"), "text": ["fine"] * 3 + ["so so"] * 2 + ["awful"] * 2})
    labels = ["good", "good", "bad", "good", "bad", "bad", None]
    job = make(rows.assign(label=labels), model=tiny_model)
    assert (list(labelled_rows(job.project)["label"]), left_out(job.project)) == (
        [*labels[:6], "bad"],
        "No row was left out.",
    )
    assert list(pd.concat(job.training().predictions())["prediction"]) == [*labels[:6], "bad"]
    assert job.add(labelled_rows(job.project), force=False).notes[-1].endswith("0 answers saved, 7 known already.")


def test_the_projects_own_id_column_and_excels_lock_files_are_no_obstacle(make, things):
    job = make(things.rename(columns={"id": "ticket_id"}), ["big", "small"])
    rows = job.read(*job.next()).rename(columns={"id": "Ticket_ID"}).assign(label="big")
    rows.to_excel(back := job.folder / "back.xlsx", index=False)
    (lock := job.folder / "~$back.xlsx").write_bytes(b"\x03Ann")
    assert (job.add_files(back, lock).problems, len(job.labels)) == ([], 10)


def test_answers_are_read_from_every_sheet_that_has_them_and_a_remark_is_a_note(job, sheet):
    rows = sheet.assign(label="big")
    with pd.ExcelWriter(path := job.folder / "back.xlsx") as book:
        pd.DataFrame({"Sheet": ["Batch"], "Table": ["Table 1"]}).to_excel(
            book, sheet_name="Export Summary", index=False
        )
        rows[:12].to_excel(book, sheet_name="Monday", index=False)
        rows[12:].to_excel(book, sheet_name="Tuesday", index=False)
        book.sheets["Tuesday"]["G3"] = "ask finance"
    outcome = job.add_files(path)
    assert (outcome.problems, len(job.labels), "Export Summary" in outcome.notes[0]) == ([], 20, True)
    assert all_answers(job.project).set_index("id")["note"].dropna().to_dict() == {rows["id"][13]: "ask finance"}


def test_two_columns_without_a_header_are_the_id_and_the_label(job, sheet):
    sheet[["id"]].assign(label=BOB).to_csv(path := job.folder / "back.csv", index=False, header=False)
    assert (job.add_files(path, header=False).problems, len(job.labels)) == ([], 20)


def test_a_sheet_that_comes_back_in_growing_copies_is_one_voice(job, send):
    send(ANN[:10] + [""] * 10, "Ann.csv")
    send(ANN, "Ann (1).csv")
    assert "copy" not in send(BOB, "Bob.csv").notes[0]
    assert "--annotator" not in send(ANN, "Ann (2).csv", "a note").notes[-1]
    assert (standing(job), all_answers(job.project)["annotator"].nunique()) == ((6, 0.7), 3)


def test_two_numbers_are_two_people_in_either_order(job, send):
    send(BOB, "b.csv", annotator="2")
    send(ANN, "a.csv", annotator="1")
    assert standing(job) == (6, 0.7)


@pytest.mark.parametrize("first_name", ["", "Ann", "Bbo"])
def test_the_very_same_file_takes_the_name_that_it_was_given_last(job, send, first_name):
    send(ANN, "a.csv", annotator="Ann")
    send(BOB, "b.csv", annotator=first_name)
    job.add_files((job.folder / "b.csv").rename(job.folder / "bob.csv"), annotator="Bob")
    assert (standing(job), set(all_answers(job.project)["annotator"])) == ((6, 0.7), {"Ann", "Bob"})


def test_a_file_that_is_changed_and_named_at_once_says_how_to_undo_its_double_vote(tied, send):
    notes = send([*ANN[:-1], "skip"], "batch-001 Ann.csv", annotator="Ann").notes
    assert notes[0].endswith("--annotator 'batch-001 Ann.csv'")
    retract(tied.project, annotator="batch-001 Ann.csv")
    assert tied.status["conflicts"] == 6


def test_the_advice_names_the_likeliest_author_and_nobody_who_had_another_sheet(tied, send):
    assert send([*ANN[:-1], "small"], "v2.csv").notes[-1].endswith("--annotator 'batch-001 Ann.csv'.")
    assert "--annotator" not in send(BOB, "batch-001 Bob.csv", "a note").notes[-1]
    for label, path in zip(["big", "small"], tied.next(annotators=2, overlap=4), strict=True):
        notes = tied.add_files(tied.fill(path, lambda _, label=label: label, tied.folder / f"{label}.xlsx")).notes
    assert ("disagrees" in notes[-1], "--annotator" in notes[-1]) == (True, False)


def test_sheets_pasted_into_one_file_answer_each_annotators_part(job):
    sheets = zip(job.next(annotators=3, overlap=3), ["Ann", "Bob", "Cy"], strict=True)
    job.add(pd.concat(job.read(path).assign(label="big", annotator=who) for path, who in sheets))
    assert (job.status["pending"], len(all_answers(job.project))) == (0, 16)


def test_an_export_does_not_answer_for_an_annotator_who_is_late(job):
    for path in job.next(annotators=3, overlap=10)[:2]:
        job.add_files(job.fill(path, lambda _: "big"))
    job.add(labelled_rows(job.project), "labels.csv")
    assert (job.status["pending"], len(all_answers(job.project))) == (10, 20)


def test_an_export_is_no_answer_to_a_second_look(make, things, by_size):
    job = make(things[:60].assign(label=["big", "small"] * 3 + [by_size(row) for _, row in things[6:60].iterrows()]))
    doubted = job.read(*job.next(second_look=True))
    job.add(labelled_rows(job.project), "labels.csv", force=False)
    assert job.status["pending"] == len(doubted) > 0


def test_retracted_answers_do_not_return_under_no_name(doubting):
    job, tasks, _ = doubting
    export(job, tasks, annotator="Ann")
    job.add(labelled_rows(job.project)[["id", "label"]], "sam.csv", annotator="Sam")
    for who in ("Ann", "Sam"):
        retract(job.project, annotator=who)
    export(job, tasks[1:])
    job.add_files((job.folder / "sam.csv").rename(job.folder / "moved.csv"))
    assert job.labels == {}
    job.add_files(job.folder / "moved.csv", annotator="Pam")
    assert len(job.labels) == 60
