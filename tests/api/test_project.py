import json
import uuid

import numpy as np
import pandas as pd
import pytest

from bemps import DataWarning, Project, UserError
from bemps_core.project import project as core
from bemps_core.project.annotation import Annotation
from bemps_core.project.annotation.actions import Give
from bemps_core.project.batches import Request

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def create(tmp_path):
    def create(rows, classes=("big", "small"), **settings):
        return Project.create(tmp_path / "job", rows, classes, **{"trees": 10, "batch_size": 12} | settings)

    return create


def answered(batch, big="big", small="small"):
    return batch.assign(label=np.where(batch["size"] > 0, big, small))


@pytest.fixture
def started(create, things):
    project = create(things)
    project.add_labels(answered(project.next_batch(30)))
    return project


def test_a_job_goes_from_a_frame_to_predictions_in_silence(create, things, capfd, caplog):
    before, project = things.copy(), create(things)
    assert 'Features: "size", "weight".' in project.notes
    for _ in range(2):
        batch = project.next_batch(20)
        assert (list(batch), len(batch), batch["label"].count()) == (["id", "size", "weight", "label"], 20, 0)
        project.add_labels(answered(batch), annotator="me")
    assert set(project.labels()["annotator"]) == {"me"}
    predicted = project.predict()
    assert (predicted["prediction"] == answered(things)["label"]).mean() > 0.9
    assert (predicted["prediction_source"] == "person").sum() == 40
    assert things.equals(before)
    assert (capfd.readouterr(), caplog.records) == (("", ""), [])


def test_an_open_batch_comes_again_with_its_waiting_rows(create, things):
    project = create(things)
    batch = project.next_batch()
    assert project.next_batch(5).equals(batch)
    batch.loc[:4, "label"] = "big"
    project.add_labels(batch)
    assert list(project.next_batch()["id"]) == list(batch["id"][5:])
    assert set(project.next_batch(3, new=True)["id"]).isdisjoint(batch["id"])
    assert (project.cancel(1), len(project.next_batch())) == (7, 3)


@pytest.mark.parametrize("annotator", [None, "me"])
def test_the_same_frame_is_known_and_a_changed_one_corrects(create, things, annotator):
    project = create(things)
    batch = project.next_batch()
    for label, saved in [("big", 12), ("big", 12), ("small", 24), ("big", 36), ("big", 36)]:
        project.add_labels(batch.assign(label=label), annotator)
        assert (list(project.labels()["label"]), len(project.answers())) == ([label] * 12, saved)


def test_two_named_people_are_two(create, things):
    project = create(things)
    batch = project.next_batch()
    project.add_labels(batch.assign(label="big"), "Ann")
    project.add_labels(batch.assign(label=["big"] * 11 + ["small"]), "Bo")
    assert (project.status()["labelled"], project.status()["conflicts"]) == (11, 1)
    project.retract(annotator="Ann")
    assert list(project.labels()["annotator"]) == ["Bo"] * 12
    with pytest.warns(DataWarning, match="force=True takes them again"):
        project.add_labels(batch.assign(label="big"), "Ann")


def test_good_rows_are_saved_and_bad_ones_listed_by_their_index(create, things):
    project = create(things)
    batch = answered(project.next_batch()).set_axis(range(100, 112))
    batch.loc[103, "label"], batch.loc[107, "id"] = "bgi", "--force"
    with pytest.raises(UserError, match=r'row 103: "bgi" is not a class.*\n.*row 107: .* no id "--force"'):
        project.add_labels(batch)
    assert len(project.labels()) == 10


def test_whole_numbers_come_back_as_they_went_in(create, things):
    mine = things.assign(id=np.arange(300) * 3)
    project = create(mine, [0, 1])
    batch = project.next_batch()
    assert len(batch.merge(mine, on="id")) == 12
    batch.loc[:9, "label"] = (batch["size"] > 0).astype(float)
    project.add_labels(batch)
    project.add_labels({batch["id"][10]: int(batch["size"][10] > 0), batch["id"][11]: "skip"})
    labels = project.labels()
    assert list(labels["label"]) == list((mine.set_index("id").loc[labels["id"], "size"] > 0).astype(int))
    assert (project.classes, project.answers()["label"].count()) == ([0, 1], 11)
    assert set(project.predict()["prediction"]) == set(project.model().predict(mine)) == {0, 1}


@pytest.mark.parametrize(
    ("change", "settings", "ids"),
    [
        (lambda rows: rows.set_index("id"), {}, "t"),
        (lambda rows: rows.set_index("id", drop=False), {}, "t"),
        (lambda rows: rows.set_index("id").rename_axis("serial"), {}, "t"),
        (lambda rows: rows.set_index("id").rename_axis(None), {}, "t"),
        (lambda rows: rows.set_axis([7] * 300), {}, "t"),
        (lambda rows: rows.set_axis(pd.MultiIndex.from_product([range(30), range(10)])), {}, "t"),
        (lambda rows: rows.drop(columns="id")[::-1], {}, "r"),
        (lambda rows: rows.drop(columns="id"), {"id_column": "index"}, r"\d+$"),
    ],
)
def test_an_index_gives_the_ids_if_it_names_the_rows_and_is_never_a_feature(create, things, change, settings, ids):
    project = create(rows := change(things), **settings)
    batch = project.next_batch()
    assert list(batch) == ["id", "size", "weight", "label"]
    assert batch["id"].astype(str).str.match(ids).all()
    project.add_data(rows)
    assert project.status()["rows"] == 300


def test_any_type_of_column_and_of_name_can_be_read(create, things):
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(90, size=300), "D"))
    columns = {
        0: things["size"].astype("Float64").mask(rng.random(300) < 0.02),
        1.5: pd.array(rng.choice([1, 2, None], 300), "Int64"),
        ("a", "b"): pd.array(rng.choice([True, False, None], 300), "boolean"),
        "colour": pd.Categorical(rng.choice(["red", "green", None], 300)),
        "band": pd.cut(things["weight"], 3),
        "day": days.dt.tz_localize("Europe/Paris"),
        "month": days.dt.to_period("M"),
        "wait": days - days.min(),
        "rare": pd.arrays.SparseArray(rng.choice([0.0, 2.5], 300)),
    }
    project = create(rows := pd.DataFrame(columns))
    batch = project.next_batch(60)
    assert list(batch) == ["id", "0", "1.5", "a b", *list(columns)[3:], "label"]
    project.add_labels(batch.assign(label=np.where(batch["0"] > 0, "big", "small")))
    predicted = project.predict(rows)
    assert predicted.iloc[:, :9].equals(rows)
    assert list(predicted["prediction"]) == list(project.model().predict(rows))
    assert (predicted["prediction"] == answered(things)["label"]).mean() > 0.8


@pytest.mark.parametrize("form", [list, np.array, lambda texts: pd.Series(texts, name="subject", dtype="category")])
def test_texts_need_no_frame(tmp_path, messages, tiny_model, form):
    texts = list(messages["text"][:30])
    project = Project.create(tmp_path / "job", form(texts[:20]), model=tiny_model)
    project.add_data(pd.Series(texts, name="other"))
    assert set(project.next_batch(50)["text"]) == set(texts)


def test_predictions_keep_the_frames_index(started, things):
    rows = things[:4].set_axis([9, 9, 2, 5]).assign(size=[3, -3, 3, None], weight=[0, 0, 0, None], confidence="high")
    predicted = started.predict(rows)
    assert list(predicted.index) == [9, 9, 2, 5]
    assert list(predicted["prediction"].fillna("")) == ["big", "small", "big", ""]
    assert list(predicted["confidence (data)"]) == ["high"] * 4
    assert started.predict(rows[:0]).empty


def test_the_command_line_takes_turns_with_python(started, bemps, tmp_path):
    batch = started.next_batch()
    sheet = pd.read_excel(bemps("next", started.path).stdout.strip(), engine="openpyxl")
    assert list(sheet["id"]) == list(batch["id"])
    answered(sheet).to_csv(started.path / "inbox" / "ann.csv", index=False)
    started.add_labels(answered(batch[:1], "small", "big"), "Bo")
    labels, answers = started.labels(), started.answers()
    assert (len(labels), started.status()["conflicts"]) == (41, 1)
    bemps("export", started.path, "--labels", tmp_path / "l.parquet", "--answers", tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(labels, pd.read_parquet(tmp_path / "l.parquet"))
    pd.testing.assert_frame_equal(answers, pd.read_parquet(tmp_path / "a.parquet"))
    assert started.status() == json.loads(bemps("status", started.path, "--json").stdout)


def test_python_goes_on_with_a_project_of_the_command_line(things, bemps, tmp_path):
    things.to_csv(tmp_path / "rows.csv", index=False)
    bemps("init", tmp_path / "job", tmp_path / "rows.csv", "--classes", "big,small")
    project = Project(tmp_path / "job")
    project.add_labels(answered(project.next_batch(10)))
    project.add_data(things.assign(id=things["id"].mask(things.index < 2, things["id"] + "b")))
    assert (project.status()["labelled"], project.status()["rows"]) == (10, 302)


def test_the_page_takes_turns_with_python(started):
    same = core.Project(started.path)
    same.advance(same.settings(), Request(new=True, to_page=True))
    card, *others = (page := Annotation(same)).lease("tab", "Ann", (), [])["hand"]
    own = {name: card.get(name) for name in ("sheet", "why")}
    page.take([Give(kind="answer", key=uuid.uuid4().hex, who="Ann", row=card["id"], label=0, **own)])
    assert started.labels().set_index("id").loc[card["id"], "annotator"] == "Ann"
    assert set(started.next_batch()["id"]).isdisjoint(one["id"] for one in others)
    assert started.cancel(queue=True) == 11


def test_a_second_look_shows_the_earlier_label_and_rules(create, things):
    project = create(things, random_share=0)
    batch = answered(project.next_batch(60))
    wrong = batch["size"].idxmax()
    batch.loc[wrong, "label"] = "small"
    project.add_labels(batch)
    look = project.next_batch(second_look=True)
    assert look.set_index("id").loc[batch["id"][wrong], "earlier label"] == "small"
    project.add_labels(answered(look))
    project.add_labels(batch)
    assert list((labels := project.labels())["label"]) == list(answered(labels)["label"])


def test_a_search_gives_a_batch_of_its_own(started):
    found = started.next_batch(3, search="t29")
    assert [row[:3] for row in found["id"]] == ["t29"] * 3


def test_classes_can_be_changed(started):
    started.add_class("huge", "Far above zero")
    started.rename_class("small", "tiny")
    started.describe_class("tiny", "Below zero")
    started.focus_on("big")
    started.merge_classes("big", "huge")
    assert (started.classes, started.status()["focus"]["class"]) == (["tiny", "huge"], "huge")
    assert set(started.labels()["label"]) == {"tiny", "huge"}


def test_a_lost_journal_is_restored_as_the_error_says(started):
    (started.path / "journal.sqlite").unlink()
    with pytest.raises(UserError, match=r"bemps\.Project\('.*job'\)\.restore\(\)"):
        Project(started.path).status()
    Project(started.path).restore()
    assert len(started.labels()) == 30


def test_the_batch_is_empty_once_the_budget_is_spent(create, things):
    project = create(things, budget=12)
    project.add_labels(batch := answered(project.next_batch()))
    assert (list(last := project.next_batch()), len(last)) == (list(batch), 0)
    assert project.notes == ["There is nothing to ask: the budget is spent."]


def test_the_status_shows_users_text_as_text(create, things):
    project = create(things, ["<b>big</b>", "small"])
    project.add_labels(answered(project.next_batch(), "<b>big</b>"))
    project.next_batch()
    page = project.status()._repr_html_()
    assert ("&lt;b&gt;big" in page, "<b>" in page, "bemps next" in page) == (True, False, False)


def test_lost_rows_are_a_warning_at_the_callers_line(started, things):
    with pytest.warns(DataWarning, match="left out 1 row") as caught:
        started.add_data(things.assign(size=things["size"].mask(things.index == 0, 9)))
    assert caught[0].filename == __file__
    (started.path / "inbox" / "odd.csv").write_text("a,b\n1,2\n")
    with pytest.warns(DataWarning, match='odd.csv has no column "id"'):
        started.labels()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda create, rows: create(rows.assign(id="same")), "choose another with id_column="),
        (lambda create, rows: create(rows, batchsize=3), 'Did you mean "batch_size"'),
        (lambda create, rows: create(rows, "big,small"), "Give a list"),
        (lambda create, rows: create(rows[:0]), "DataFrame is empty"),
        (lambda create, rows: create(rows[["size", "size"]]), 'more than one column named "size"'),
        (lambda create, rows: [create(rows), create(rows)], r"Open it with bemps.Project\(path\)"),
        (lambda create, rows: create(rows).predict(), r"Get a batch with next_batch\(\)"),
        (lambda create, rows: create(rows).add_labels(answered(rows)), "add it with force=True"),
        (lambda create, rows: create(rows).add_labels(rows), 'no column "label"'),
        (lambda create, rows: create(rows).retract(), r"with file=\.\.\. or annotator=\.\.\."),
        (lambda create, rows: Project("nowhere"), r"bemps.Project.create\(path, data\)"),
    ],
)
def test_errors_speak_python(create, things, mistake, message):
    with pytest.raises(UserError, match=message):
        mistake(create, things)


def test_a_plug_in_in_someone_elses_project_needs_trust(started):
    with (started.path / "bemps.toml").open("a") as file:
        file.write('classifier = "sklearn.naive_bayes:GaussianNB"\n')
    with pytest.raises(UserError, match="trust=True"):
        started.model()
    assert Project(started.path, trust=True).model().classes == ["big", "small"]


def test_a_file_to_predict_is_known_by_the_projects_columns(create, things, tmp_path):
    years = things[["size", "weight"]].set_axis(["2023", "2024"], axis=1)
    project = create(years)
    batch = project.next_batch(30)
    project.add_labels(batch.assign(label=np.where(batch["2023"] > 0, "big", "small")))
    (file := tmp_path / "new.csv").write_text("2023,2024\n3,0\n-3,0\n")
    assert list(project.predict(file)["prediction"]) == ["big", "small"]
