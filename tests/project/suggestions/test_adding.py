import warnings

import numpy as np
import pandas as pd
import pytest

import bemps
from bemps_core.project.annotation import Annotation
from bemps_core.project.batches.columns import SUGGESTION
from bemps_core.project.status import is_estimate_stale, summary

CLASSES = ["big", "small"]


@pytest.fixture
def rows(things):
    """With an old system's labels. It draws the line in the wrong place."""
    return things.assign(old=np.where(things["size"] > 0.8, "big", "small"))


@pytest.fixture
def truth(things):
    return pd.Series(np.where(things["size"] > 0, "big", "small"), things["id"])


@pytest.fixture
def job(rows, tmp_path):
    return bemps.Project.create(tmp_path / "job", rows, CLASSES, suggestion_columns="old", trees=20)


def answer(job, truth, n=None, **options):
    batch = job.next_batch(n, **options)
    job.add_labels(truth[batch["id"]])
    return batch


def test_they_are_not_labels_and_yet_give_a_model(job, rows, tmp_path):
    status = job.status()
    assert (status["labelled"], status["left"], status["suggestions"]["old"]["rows"]) == (0, 300, 300)
    assert job.labels().empty
    assert job.answers().empty
    predicted = job.predict()
    assert set(predicted["prediction_source"]) == {"model"}
    assert predicted["confidence"].max() < 1
    assert (predicted["prediction"] == rows["old"]).mean() > 0.95
    assert job.status()["estimate"] is None
    job.model().save(tmp_path / "model")
    probs = bemps.load_model(tmp_path / "model").predict_proba(rows[["size", "weight"]])
    np.testing.assert_allclose(probs, predicted[["p_big", "p_small"]], atol=1e-5)


def test_an_exported_model_of_texts_needs_no_suggestion_and_predicts_as_the_project(messages, minilm, tmp_path):
    rows = messages.assign(label="It is about " + messages["label"] + ".")
    classes = sorted(set(messages["label"]))
    job = bemps.Project.create(tmp_path / "job", rows[:160], classes, suggestion_columns="label", model=minilm.folder)
    assert (job.predict(messages[160:])["prediction"] == messages["label"][160:]).mean() > 0.8
    job.add_data(rows[150:])
    assert (job.status()["labelled"], job.status()["suggestions"]["label"]["rows"]) == (0, 200)
    batch = job.next_batch(20)
    job.add_labels(batch.assign(label=batch["text"].map(messages.set_index("text")["label"])))
    job.model().save(tmp_path / "model")
    own = job.predict().query("prediction_source == 'model'")
    np.testing.assert_allclose(
        bemps.load_model(tmp_path / "model").predict_proba(own["text"]), own.filter(like="p_"), atol=1e-3
    )


def test_batches_go_where_the_source_is_wrong_and_the_model_comes_to_beat_it(job, rows, truth):
    is_wrong = rows.set_index("id")["old"] != truth
    asked = pd.concat([answer(job, truth, 20, random_share=0)["id"] for _ in range(3)])
    assert is_wrong[asked].mean() > 1.2 * is_wrong.mean()
    answer(job, truth, audit=100)
    source = (status := job.status())["suggestions"]["old"]
    assert source["accuracy"]["low"] < 1 - is_wrong.mean() < source["accuracy"]["high"]
    assert source["better"] == "model"
    assert source["confusions"] == [{"suggested": "small", "label": "big", "rows": is_wrong[job.labels()["id"]].sum()}]
    [line] = next(section.lines for section in summary.sections(status) if section.name == "suggestions")
    assert "The model now beats it" in line
    assert line.replace('"', "&#34;") in (job.path / "report.html").read_text()


def test_annotators_see_them_only_on_request_and_never_on_a_row_that_measures(job, rows, truth):
    assert list(answer(job, truth, 20)) == ["id", "size", "weight", "label"]
    with pytest.raises(bemps.UserError, match="holds suggestions"):
        job.next_batch(show_columns="old")
    shown = answer(job, truth, 60, show_suggestions=True).set_index("id")[SUGGESTION].dropna()
    assert len(shown) > 20
    assert shown.equals(rows.set_index("id")["old"][shown.index])
    assert job._core.journal.read().drawn.isdisjoint(shown.index)
    answer(job, truth, audit=300)
    assert (status := job.status())["estimate"]["n"] == 300 - len(shown)
    assert status["sample"]["unanswered"] == status["sample"]["prompted"] == len(shown)


def test_the_page_shows_them_if_the_settings_say_so(make, rows):
    job = make(rows, CLASSES, suggestion_columns="old", trees=10, show_suggestions=True, batch_size=30)
    job.next(to_page=True)
    queue = list(job.state.pending)
    cards = Annotation(job.project).lease("tab", "me", queue, [])["hand"]
    shown = {card["id"]: dict(card["fields"]).get(SUGGESTION) for card in cards}
    assert {shown[row] for row in job.state.drawn} == {None}
    assert set(shown.values()) == {None, *CLASSES}


def test_they_are_found_by_id_or_by_what_the_model_reads(things, rows, tmp_path):
    job = bemps.Project.create(tmp_path / "job", things, CLASSES)
    job.add_suggestions(rows[["id", "old"]][:100], source="by id")
    job.add_suggestions(rows.drop(columns="id")[::-1], "by cells")
    job.add_suggestions(rows.assign(id=rows["id"][::-1].to_numpy()), "renumbered")
    job.add_suggestions(rows.set_index("id")["old"])
    state, store = job._core.journal.read(), bemps.project.core.SuggestionStore(job._core)
    expected = dict(zip(rows["id"], ((CLASSES.index(name),) for name in rows["old"]), strict=True))
    found = store.of(state, things["id"])
    assert found.pop("by id") == dict(list(expected.items())[:100])
    assert found == dict.fromkeys(["by cells", "renumbered", "old"], expected)


def test_adding_again_replaces_and_dropping_forgets(job, rows, truth):
    answer(job, truth, 30)
    job.predict()
    assert not is_estimate_stale(job._core.journal.read())
    job.add_suggestions(rows[["id", "old"]])
    assert not is_estimate_stale(job._core.journal.read())
    job.add_suggestions(truth, "OLD")
    assert is_estimate_stale(job._core.journal.read())
    assert any("suggestions have changed" in line for line in job.status()["advice"])
    assert {name: (one["rows"], one["confusions"]) for name, one in job.status()["suggestions"].items()} == {
        "old": (300, [])
    }
    job.drop_suggestions("old")
    job.add_data(rows.assign(id="new" + rows["id"]))
    assert job.status()["suggestions"] == {}
    assert job.predict()["prediction"].notna().all()
    with pytest.raises(bemps.UserError, match="not a source"):
        job.drop_suggestions("old")


def test_they_follow_a_renamed_or_merged_class(job, rows):
    job.add_class("tiny")
    job.merge_classes("small", "tiny")
    job.rename_class("big", "large")
    job.add_suggestions(rows[["id", "old"]][:50])
    assert (job.predict()["prediction"] == rows["old"].map({"big": "large", "small": "tiny"})).mean() > 0.95


def test_mistakes_are_named_and_change_nothing(job, rows):
    before = job.status()
    for frame, message in [
        (rows.assign(new="maybe"), 'no answer in "new" names a class'),
        (rows[["old"]].rename(columns={"old": "new"}), "needs the project's ids"),
        (pd.DataFrame({"id": ["x"], "new": ["big"]}), "none of the project's rows"),
        (rows.assign(size=rows["size"] + 1, new="big"), "none of the project's rows"),
        (rows, 'no column "new"'),
    ]:
        with pytest.raises(bemps.UserError, match=message):
            job.add_suggestions(frame, column="new")
    with pytest.raises(bemps.UserError, match="name the column of suggestions with column="):
        job.add_suggestions(rows.assign(other="big"))
    with pytest.raises(bemps.UserError, match="names a class"):
        job.add_data(rows.assign(id="new" + rows["id"], new="maybe"), suggestion_columns="new")
    assert job.status() == before
    with pytest.warns(bemps.DataWarning, match="1 row that the project lacks"):
        job.add_suggestions({"t0": "big", "x": "big"})
    (job.path / "suggestions.sqlite").write_text("not a database, " * 100)
    with pytest.raises(bemps.UserError, match="delete it and add the suggestions again"):
        job.predict()
    (job.path / "suggestions.sqlite").unlink()
    with pytest.warns(bemps.DataWarning, match='"old" are missing'):
        job.next_batch(5)


def test_a_refusal_in_a_column_that_is_known_does_not_keep_its_row_out(job, rows):
    with pytest.warns(bemps.DataWarning, match="no class could be read in 1 answer"):
        job.add_data(rows[:1].assign(id="new", size=9, old="Sorry, I can't"))
    assert job.status()["rows"] == 301


def test_a_rule_says_nothing_of_rows_that_it_never_saw(things, tmp_path):
    rows = things.assign(rule=np.where(things["size"] > 1, "big", None))
    job = bemps.Project.create(tmp_path / "job", rows[:100], CLASSES, suggestion_columns="rule")
    job.add_data(things[100:])
    assert job.status()["suggestions"]["rule"]["rows"] == rows["rule"][:100].count()
    assert list(job.predict(pd.DataFrame({"size": [-1, 2], "weight": 0}))["prediction"]) == ["small", "big"]


def test_a_column_is_never_both_suggestions_and_something_else(job, rows, truth, tmp_path):
    with pytest.raises(bemps.UserError, match="holds suggestions, which are not the truth"):
        job.evaluate(rows)
    assert job.evaluate(rows.assign(human=truth.to_numpy()))["accuracy"] < 0.8

    features = ["size", "weight"]
    shown = bemps.Project.create(tmp_path / "shown", rows, CLASSES, feature_columns=features, show_columns="old")
    shown.add_suggestions(rows, column="old")
    with pytest.raises(bemps.UserError, match="Take it out of show_columns"):
        shown.next_batch()

    labelled = bemps.Project.create(tmp_path / "labelled", rows, label_column="old")
    with pytest.raises(bemps.UserError, match="two purposes"):
        labelled.add_data(rows, suggestion_columns="old")
    with pytest.warns(bemps.DataWarning, match="still count as people's"):
        labelled.add_suggestions(rows, column="old")


def test_texts_that_differ_only_in_letter_case_each_get_their_own(tmp_path):
    rows = pd.DataFrame({"text": ["Refund please", "refund please", "My card is lost"], "rule": ["a", "b", "a"]})
    job = bemps.Project.create(tmp_path / "job", rows[["text"]], ["a", "b"])
    job.add_suggestions(rows.replace("My card is lost", "my card  is lost"))
    assert job.status()["suggestions"]["rule"]["rows"] == 3


def test_a_fully_labelled_file_is_told_how_to_mark_its_labels_as_suggestions(rows, tmp_path):
    labelled = rows.rename(columns={"old": "label"})
    assert "again with suggestion_columns='label'" in bemps.Project.create(tmp_path / "people", labelled).notes[-1]
    with warnings.catch_warnings(action="error", category=bemps.DataWarning):
        job = bemps.Project.create(tmp_path / "machine", labelled, suggestion_columns="label")
    assert (sorted(job.classes), job.status()["labelled"]) == (CLASSES, 0)
    assert list(job.next_batch(5)) == ["id", "size", "weight", "label"]


def test_the_few_suggestions_of_a_large_pool_all_teach(make, rows, monkeypatch):
    from bemps_core.project import subset

    monkeypatch.setitem(subset._SIZES, "table", subset._Sizes(40, 10, 100))
    job = make(rows.assign(old=rows["old"][:60]), CLASSES, suggestion_columns="old", batch_size=1)
    assert set(rows["id"][:60]) < set(job.training().ids) < set(rows["id"])


def test_a_learner_that_cannot_use_them_still_needs_labels(messages, tiny_model, tmp_path):
    job = bemps.Project.create(tmp_path / "job", messages, suggestion_columns="label", preset="paper", model=tiny_model)
    with pytest.raises(bemps.UserError, match="needs labels of two classes"):
        job.predict()
    with pytest.warns(bemps.DataWarning, match="does not learn from suggestions"):
        assert len(job.next_batch(5)) == 5


def test_the_commands_and_a_simulation(bemps, rows, truth, tmp_path):
    rows.drop(columns="old").to_csv(tmp_path / "rows.csv", index=False)
    rows.assign(label=truth.to_numpy(), rule=truth.to_numpy()).to_csv(tmp_path / "all.csv", index=False, sep=";")
    bemps("init", "job", "rows.csv", "--classes", "big,small", cwd=tmp_path)
    added = bemps("add-suggestions", "job", "all.csv", "--column", "old", "--column", "Rule", cwd=tmp_path)
    assert added.stdout.count("300 suggestions saved") == 2
    bemps("add-suggestions", "job", "--drop", "rule", cwd=tmp_path)
    assert '"old" has suggestions for 300 rows' in bemps("status", "job", cwd=tmp_path).stdout

    flags = ["--seeds", 1, "--rounds", 0, "--initial", 2, "--strategy", "margin", "--set", "all_labels=false"]
    suggesting = ["--suggestion-column", "rule", "--suggestion-column", "old"]
    bemps("simulate", "all.csv", "--out", "run", *flags, *suggesting, cwd=tmp_path)
    assert pd.read_parquet(tmp_path / "run" / "curves.parquet")["accuracy"].item() > 0.8
    other = bemps(
        "simulate",
        "all.csv",
        "--out",
        "run",
        *flags,
        *suggesting[:2],
        "--feature-column",
        "size",
        "--feature-column",
        "weight",
        cwd=tmp_path,
        status=2,
    )
    assert "with suggestions = rule, old" in other.stderr
