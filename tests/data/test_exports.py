import json

import pandas as pd
import pytest

from bemps_core.data.exports import annotations, tasks
from bemps_core.data.sources import read_split
from bemps_core.errors import UserError

TEXTS = [f"The parcel number {n} has not come" for n in range(6)]
# Each task's annotations: agreement, a tie, a majority, none, one, and several choices.
GIVEN = [
    [(1, ["late"]), (2, ["late"])],
    [(1, ["late"]), (2, ["lost"])],
    [(1, ["lost"]), (2, ["late"]), (3, ["lost"])],
    [],
    [(2, ["NA"])],
    [(1, ["late", "lost"])],
]


def full(control="problem", data=()):
    def annotation(task, user, choices):
        result = [{"from_name": control, "type": "choices", "value": {"choices": choices}}]
        return {"id": 10 * task + user, "completed_by": user, "updated_at": "2026-05-01T10:00:00Z", "result": result}

    return [
        {"id": n, "data": {"text": TEXTS[n], **dict(data)}, "annotations": [annotation(n, *one) for one in some]}
        for n, some in enumerate(GIVEN)
    ]


def minimal(control="problem", data=()):
    def facts(task, user, choices):
        label = choices[0] if len(choices) == 1 else [{"choices": choices}]
        return {control: label, "annotator": user, "annotation_id": 10 * task + user, "lead_time": 2.5}

    return [
        {"text": TEXTS[n], **dict(data), "id": n} | (facts(n, *one) if one else {})
        for n, some in enumerate(GIVEN)
        for one in some or [None]
    ]


@pytest.fixture
def read(tmp_path):
    def read(records, name="export.json"):
        if name.endswith(".csv"):
            frame = pd.DataFrame(records).map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell)
            frame.convert_dtypes().sort_index(axis="columns").to_csv(tmp_path / name, index=False)
        else:
            (tmp_path / name).write_text(json.dumps(records))
        return read_split(tmp_path / name)

    return read


def labels(frame, column="label"):
    return frame[column].fillna("").tolist()


@pytest.mark.parametrize(("form", "name"), [(full, "a.json"), (minimal, "a.json"), (minimal, "a.csv")])
def test_each_form_of_label_studio_gives_the_same_tasks_and_annotations(read, form, name):
    export = read(form(data={"channel": "mail"}), name)
    split, votes = tasks(export, None)
    assert (set(split.frame), split.frame["text"].tolist()) == ({"id", "text", "channel", "label"}, TEXTS)
    assert labels(split.frame) == ["late", "", "lost", "", "NA", '["late", "lost"]']
    assert votes.loc[1, ["label", "annotator"]].to_numpy().tolist() == [["late", "1"], ["lost", "2"]]
    assert "2 tasks disagree. The majority decides 1, and a tie leaves 1" in split.notes[-1]
    rows = annotations(export.frame)
    assert list(rows)[3:] == ["label", "note", "annotator", "annotation_id", "updated_at"]
    assert labels(rows, "annotation_id") == ["1", "2", "11", "12", "21", "22", "23", "", "42", "51"]


@pytest.mark.parametrize("form", [full, minimal])
def test_a_label_in_the_tasks_data_is_not_the_annotators(read, form):
    frame = tasks(read(form(data={"label": "guess"})), None)[0].frame
    assert (labels(frame)[0], labels(frame, "task label")[0]) == ("late", "guess")


def test_one_of_two_controls_must_be_chosen(read):
    records = full()
    records[0]["annotations"][0]["result"].append({"from_name": "mood", "value": {"choices": ["calm"]}})
    with pytest.raises(UserError, match=r'"problem", "mood".*--label-column'):
        tasks(read(records), None)
    assert labels(tasks(read(records), "mood")[0].frame, "mood") == ["calm", "", "", "", "", ""]
    assert labels(tasks(read(records), None, ["late", "lost"])[0].frame)[0] == "late"


def test_a_cancelled_annotation_gives_no_label(read):
    records = full()
    records[1]["annotations"][0]["was_cancelled"] = True
    assert labels(tasks(read(records), None)[0].frame)[1] == "lost"


def test_only_what_prodigys_annotators_accepted_is_a_label(read):
    options = [{"id": 0, "text": "late"}, {"id": 1, "text": "lost"}]
    records = [
        {"text": TEXTS[0], "label": "late", "answer": "reject", "_task_hash": 1},
        {"text": TEXTS[0], "label": "lost", "answer": "accept", "_task_hash": 2},
        {"text": TEXTS[1], "label": "late", "answer": "ignore"},
        {"text": TEXTS[2], "label": "late", "answer": "accept", "_annotator_id": "ann"},
        {"text": TEXTS[2], "label": "late", "answer": "reject", "_annotator_id": "bob"},
        {"text": TEXTS[3], "options": options, "accept": [1], "answer": "accept"},
        {"text": TEXTS[4], "accept": ["late"], "answer": "reject"},
        {"text": TEXTS[5], "accept": [], "answer": "accept"},
    ]
    split, _ = tasks(read(records), None)
    assert (list(split.frame), labels(split.frame)) == (["text", "label"], ["lost", "", "", "lost", "", ""])
    assert "4 labels" in split.notes[0]


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Is it late?", "answer": "yes", "label": "a"},
        {"id": 1, "text": "Late", "annotator": "ann", "label": "a"},
        {"kind": "post", "data": {"text": "Late"}},
    ],
)
def test_other_files_are_left_alone(read, record):
    split = read([record, record])
    assert annotations(split.frame) is split.frame


def test_a_damaged_export_gets_a_message(read):
    with pytest.raises(UserError, match="Export it again"):
        tasks(read([{"data": {"text": "Late"}, "annotations": [3]}]), None)
