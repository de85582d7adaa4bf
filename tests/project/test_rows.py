import json
import sqlite3

import pandas as pd
import pytest

from bemps_core.errors import UserError
from bemps_core.project.answers.export import labelled_rows
from bemps_core.project.batches.columns import changed_column
from bemps_core.project.pool import StoredPool
from bemps_core.project.rows import add_data

EXPORT = pd.DataFrame(
    {
        "Id": ["007", "7", "NA", "1-2", "010", "x"],
        "Subject": ["Café bill is wrong", "Parcel is late", None, "Parcel is late", None, "I cannot log in"],
        "Body": [
            "I paid 1,50 twice;\nplease refund",
            "Where is it now?",
            "Only a body here",
            "Where is it now?",
            None,
            None,
        ],
        "Email": [f"{n}@example.org" for n in range(6)],
        "Label": ["NA", None, "01", None, None, "None"],
    }
)
JOINED = {"text_column": ["subject", "BODY"]}
TITLED = "Export of March\n\n" + EXPORT.to_csv(index=False, sep=";").replace("\nx;", "\n;;;;\nx;")
FORMS = {
    "a.csv": lambda path: path.write_bytes(TITLED.encode("cp1252")),
    "b.csv": lambda path: path.write_bytes(TITLED.encode("utf-8-sig")),
    "a.tsv": lambda path: EXPORT.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.xlsx": lambda path: EXPORT.to_excel(path, index=False, startrow=2),
    "a.parquet": EXPORT.to_parquet,
    "a.json": lambda path: EXPORT.to_json(path, orient="records"),
    "a.jsonl": lambda path: EXPORT.to_json(path, orient="records", lines=True),
}


def distinct_texts(job):
    pool = StoredPool(job.project.pool)
    return pool.take(pool.places).inputs["text"].set_axis(pool.distinct)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_an_export_gives_the_same_project(make, tmp_path, name):
    FORMS[name](tmp_path / name)
    job = make(tmp_path / name, **JOINED)
    assert distinct_texts(job).to_dict() == {
        "007": "Café bill is wrong\n\nI paid 1,50 twice;\nplease refund",
        "7": "Parcel is late\n\nWhere is it now?",
        "NA": "Only a body here",
        "x": "I cannot log in",
    }
    assert job.labels == {"007": "NA", "NA": "01", "x": "None"}


def test_init_says_what_it_understood(make):
    said = " ".join(make(EXPORT, **JOINED).outcome.notes)
    for fact in (
        'Text: "Subject", "Body"',
        'Ids: "Id"',
        'annotators: "Email"',
        "6 rows",
        "1 empty",
        "1 the same",
        "3 labels",
    ):
        assert fact in said


def test_other_columns_reach_annotators_only_when_asked_for(make, minilm):
    job = make(EXPORT, model=minilm.folder, **JOINED)
    assert list(job.read(job.next(batch_size=1)[0])) == ["id", "text", "label", "note"]
    job = make(EXPORT, model=minilm.folder, show_columns=["email"], **JOINED)
    assert job.read(job.next()[0])[["id", "Email"]].to_numpy().tolist() == [["7", "1@example.org"]]


def test_identical_texts_share_an_answer_whichever_id_it_names(make):
    job = make(EXPORT, **JOINED)
    job.add({"1-2": "none"})
    rows = labelled_rows(job.project)
    assert list(rows) == ["id", "Subject", "Body", "Email", "label", "note", "annotator"]
    assert dict(zip(rows["id"], rows["label"], strict=True)) == {
        "007": "NA",
        "7": "None",
        "NA": "01",
        "1-2": "None",
        "x": "None",
    }


@pytest.mark.parametrize(
    ("values", "classes", "message"),
    [
        ({}, [], "pass it twice to join them"),
        (JOINED | {"show_columns": ["emial"]}, [], 'Did you mean "Email"'),
        (JOINED | {"focus": "Non"}, [], 'Did you mean "None"'),
        (JOINED | {"seeds": 2}, [], "for simulations"),
        (JOINED | {"validation": "fixed"}, [], "validation"),
        (JOINED | {"strategies": ["margn"]}, [], 'Did you mean "margin"'),
        (JOINED, ["a", "A"], "already"),
        (JOINED, ["a", "Skip"], "means no class"),
    ],
)
def test_a_mistake_at_init_leaves_nothing(make, tmp_path_factory, values, classes, message):
    before = set(tmp_path_factory.getbasetemp().glob("project*/*"))
    with pytest.raises(UserError, match=message):
        make(EXPORT, classes, **values)
    assert {path.name for path in set(tmp_path_factory.getbasetemp().glob("project*/*")) - before} == {"rows.csv"}


def test_existing_labels_are_kept_as_typed_except_slips_for_a_named_class(make):
    labels = ["biling", "billing", "billing", "01", "1", "tier 1", "tier 2", "tier 2"]
    rows = pd.DataFrame({"text": [f"This is message {n}" for n in range(8)], "label": labels})
    job = make(rows)
    assert list(job.labels.values()) == labels
    assert 'If "biling" is a slip for "billing"' in " ".join(job.outcome.notes)
    job = make(rows, ["billing", "tier 1"])
    assert list(job.labels.values()) == labels[1:]
    assert job.outcome.problems == ['rows.csv, data row 1: "biling" is not a class. Did you mean "billing"?']


def test_plain_lines_can_join_a_project_whose_column_has_another_name(make, tmp_path):
    job = make(EXPORT, **JOINED)
    (tmp_path / "more.txt").write_text("One more message\n")
    add_data(job.project, str(tmp_path / "more.txt"))
    assert distinct_texts(job).iloc[-1] == "One more message"


@pytest.mark.parametrize(("classes", "labelled"), [([], 0), (["spam", "ham"], 0), (["web", "mail"], 2)])
def test_a_category_column_is_the_label_only_if_it_holds_the_classes(make, classes, labelled):
    rows = pd.DataFrame({"text": ["One short text", "Another short text"], "category": ["web", "mail"]})
    assert make(rows, classes).status["labelled"] == labelled


def test_a_grown_file_adds_only_its_new_rows_and_ids_stay(make, tmp_path):
    (file := tmp_path / "lines.txt").write_text("first row here\nsecond row here\n")
    job = make(file, ["a", "b"])
    before = list(StoredPool(job.project.pool).ids)
    job.add({before[1]: "a"})
    file.write_text("third row here\nsecond row here\nfirst row here\nsecond row here\n")
    for _ in range(2):
        add_data(job.project, str(file))
    pool = StoredPool(job.project.pool)
    assert (list(pool.ids[:2]), job.status["rows"], len(pool.distinct)) == (before, 4, 3)
    assert labelled_rows(job.project)["text"].tolist() == ["second row here"] * 2


def test_added_rows_bring_their_labels_and_cannot_take_an_old_id(job, things, tmp_path):
    more = pd.concat([things[-1:], things[:2].assign(id=["n1", "n2"], size=[5.0, 6.0])]).rename(columns=str.upper)
    more.assign(label=["small", "big", None], extra=1).to_excel(tmp_path / "more.xlsx", index=False)
    add_data(job.project, str(tmp_path / "more.xlsx"))
    assert (job.status["rows"], job.labels) == (302, {"t299": "small", "n1": "big"})
    more.assign(SIZE=9).to_csv(tmp_path / "clash.csv", index=False)
    with pytest.raises(UserError, match='another row with the id "t299"'):
        add_data(job.project, str(tmp_path / "clash.csv"))
    assert job.status["rows"] == 302


def test_the_journal_can_only_grow_and_a_newer_one_is_refused(job):
    with sqlite3.connect(job.project.journal.path) as database:
        assert json.loads(database.execute("SELECT facts FROM events").fetchone()[0])["name"] == "job"
        for statement in ("DELETE FROM events", "UPDATE events SET kind = ''"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(statement)
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer bemps"):
        job.project.journal.read()


def texts(labels, column="label"):
    rows = {"id": [f"t{n}" for n in range(len(labels))], "text": [f"This is message {n}" for n in range(len(labels))]}
    return pd.DataFrame(rows | {column: labels})


def grow(job, rows):
    rows.to_csv(job.folder / "more.csv", index=False)
    return add_data(job.project, str(job.folder / "more.csv"))


def exported(job):
    rows = labelled_rows(job.project)
    return dict(zip(rows["id"], rows["label"], strict=True))


@pytest.mark.parametrize(
    ("labels", "classes", "kept"),
    [
        (["a", "b", "NULL", "-1", "?", "n/a", "None", "NA", "-"], ["a", "b"], ["a", "b"]),
        (["N/A", "None", "NULL"], ["n/a", "None"], ["n/a", "None"]),
        (["0", "1", "-1"], ["0", "1"], ["0", "1"]),
        (["1.0", "-1.0", "NULL"], ["1", "-1"], ["1", "-1"]),
        (["NA", "EU", "None", "NULL"], [], ["NA", "EU", "None"]),
        (["card.", "Card", "card", "card", "login"], [], ["card"] * 4 + ["login"]),
        (["card.", "card!", "login"], ["card", "card!", "login"], ["card", "card!", "login"]),
    ],
)
def test_placeholders_and_stray_punctuation_make_no_class(make, labels, classes, kept):
    job = make(texts(labels), classes)
    assert (list(job.labels.values()), job.outcome.problems) == (kept, [])
    assert set(job.status["classes"]) == set(kept)
    grow(job, texts(labels))
    assert list(job.labels.values()) == kept


def test_joined_labels_get_a_message_and_make_no_class(make):
    job = make(texts(["login", "billing#login", "R&D", "login/R&D"]))
    assert job.labels == {"t0": "login", "t2": "R&D"}
    assert 'data row 2: "billing#login" names several classes' in job.outcome.problems[0]


def test_answers_make_no_class_of_a_spelling_a_placeholder_or_two_labels(make):
    job = make(texts([None] * 7))
    answers = ["card.", "card", "login", "Login!", "card;login", "n/a", "skip."]
    assert len(job.add({f"t{n}": label for n, label in enumerate(answers)}, new_classes=True).problems) == 3
    assert job.labels == {"t0": "card", "t1": "card", "t2": "login", "t3": "login"}


@pytest.mark.parametrize("column", ["class", "label", "target"])
def test_a_column_of_other_things_than_the_classes_gives_no_labels(make, column):
    rows = texts(["Economy", "Business", "Other", "Economy"], column)
    job = make(rows, ["complaint", "praise", "other" if column != "label" else "query"])
    assert f'"{column}" does not hold the classes' in " ".join(job.outcome.notes)
    grow(job, rows)
    assert (job.labels, len(job.status["classes"])) == ({}, 3)
    assert len(make(rows, ["complaint", "praise"], label_column=column).labels) == 4


def test_an_unrelated_class_column_stays_a_feature_and_the_related_one_is_the_label(make, things):
    job = make(things.assign(**{"class": ["1st", "2nd"] * 150, "outcome": ["a", "b", None] * 100}), ["a", "b"])
    assert (job.state.layout.label, list(job.state.layout.features)) == ("outcome", ["size", "weight", "class"])


def test_doccanos_lists_of_one_label_are_labels(make, tmp_path):
    texts([["a"], [], ["b"], ["a", "b"]]).to_json(tmp_path / "all.jsonl", orient="records", lines=True)
    job = make(tmp_path / "all.jsonl")
    assert (job.labels, len(job.outcome.problems)) == ({"t0": "a", "t2": "b"}, 1)


def test_label_studios_annotators_are_voters_and_its_export_can_grow(make, tmp_path):
    def task(number, *labels):
        results = [[{"from_name": "topic", "value": {"choices": [label]}}] for label in labels]
        annotations = [{"completed_by": user, "result": result} for user, result in enumerate(results)]
        return {"id": number, "data": {"message": f"This is message {number}"}, "annotations": annotations}

    (path := tmp_path / "export.json").write_text(json.dumps([task(1, "a"), task(2, "a", "b"), task(3)]))
    job = make(path, ["a", "b"])
    assert (job.labels, job.status["conflicts"], job.outcome.problems) == ({"1": "a"}, 1, [])
    path.write_text(json.dumps([task(1, "a"), task(2, "a", "b", "b"), task(3, "b"), task(4)]))
    add_data(job.project, str(path))
    assert (job.labels, job.status["rows"]) == ({"1": "a", "2": "b", "3": "b"}, 4)


def test_an_edited_old_row_is_named_and_its_label_does_not_reach_the_old_text(make):
    job = make(texts(["a", None, None]), ["a", "b"])
    more = texts(["a", "b", "b", "a"])
    more.loc[1, "text"] = "Something else now"
    outcome = grow(job, more)
    assert (job.labels, outcome.problems) == ({"t0": "a", "t2": "b", "t3": "a"}, [])
    assert distinct_texts(job)["t1"] == "This is message 1"
    assert any('"t1"' in note and "not saved" in note for note in outcome.notes)


def test_a_row_of_a_table_keeps_the_label_that_it_came_with(make):
    rows = pd.DataFrame({"id": list("pqrst"), "deck": "A", "fare": 7, "label": ["lived", "died", None, None, "lived"]})
    job = make(rows)
    assert exported(job) == {"p": "lived", "q": "died", "t": "lived"}
    grow(job, rows[:2].assign(id=["u", "v"], label=[None, "died"]))
    assert StoredPool(job.project.pool).asked_as.tolist() == list("pqrrtrv")


def test_without_ids_an_equal_row_with_another_label_is_another_row(make):
    rows = pd.DataFrame({"deck": list("AAB"), "fare": 7, "label": ["lived", "died", None]})
    job = make(rows)
    grow(job, rows[::-1].fillna("died"))
    assert list(exported(job).values()) == ["lived", "died", "died"]
    grow(job, rows[:1].assign(label="missed"))
    assert list(exported(job).values()) == ["lived", "died", "died", "missed"]


def test_prices_and_dates_are_read_as_at_init_and_shown_as_written(make):
    rows = pd.DataFrame({"id": ["p", "q"], "fee": ["1.200,50 €", "3 €"], "due": ["25/12/2026", "26/12/2026"]})
    job = make(rows, ["a", "b"])
    grow(job, pd.DataFrame({"id": ["r"], "FEE": ["4.500 €"], "due": ["02/01/2027"]}))
    pool = StoredPool(job.project.pool).whole()
    assert (pool.inputs["fee"][2], pool.inputs["due"].diff()[2]) == (4500, 7)
    assert pool.shown(job.state.layout.features).iloc[2].tolist() == ["4.500 €", "02/01/2027"]


def test_a_plain_number_takes_a_decimal_comma_from_the_pool(make):
    job = make(pd.DataFrame({"fee": ["120,5", "4.500"]}))
    assert StoredPool(job.project.pool).feature_types({"fee": "number"}) == job.state.layout.features


@pytest.mark.parametrize(
    ("issued", "returned", "column"),
    [("12%", "0.12", None), ("$1,200.50", "1200,5", None), ("12%", "13%", "x"), (1.234, "1234", "x")],
)
def test_an_amount_may_come_back_as_a_spreadsheet_writes_it(issued, returned, column):
    assert changed_column({"x": issued}, {"x": returned}) == column


def test_how_the_first_file_was_read_is_not_saved_for_later_ones(make):
    job = make(texts(["a", "b"]), encoding="cp1252", header=True)
    assert (job.project.saved_settings().encoding, job.project.saved_settings().header) == (None, None)


def test_a_table_of_nothing_but_a_running_number_says_why_it_has_no_features(make):
    with pytest.raises(UserError, match=r'no obvious text or features\. .*"a".*--feature-column'):
        make(pd.DataFrame({"a": range(100), "label": ["x", "y"] * 50}))
