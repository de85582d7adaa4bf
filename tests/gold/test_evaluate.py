"""Measuring on a gold set, whatever its file looks like."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import bemps
from bemps.cli.evaluate import print_figures
from bemps_core.data.reading import Reading
from bemps_core.errors import UserError
from bemps_core.gold.rows import GoldSource


def evaluated(job, rows, **options):
    return job.project.evaluate(GoldSource(rows if isinstance(rows, pd.DataFrame) else str(rows), **options))


def test_the_figures_are_scikit_learns_and_no_label_is_added(make, table_file):
    rows = pd.read_csv(table_file)
    job, gold = make(rows[:25], trees=10), rows[100:].reset_index(drop=True)
    facts, said = evaluated(job, gold), bemps.Project(job.project.path).predict(gold)["prediction"]
    labels, names = gold["label"], list(facts["by_class"])
    interval = binomtest(int((said == labels).sum()), 200).proportion_ci(method="wilson")
    assert [facts[key] for key in ("n", "accuracy", "low", "high", "f1_macro")] == pytest.approx(
        [200, (said == labels).mean(), *interval, metrics.f1_score(labels, said, average="macro")]
    )
    ours = [
        [one["precision"]["value"], one["recall"]["value"], one["f1"], one["n"]] for one in facts["by_class"].values()
    ]
    assert np.allclose(np.transpose(ours), metrics.precision_recall_fscore_support(labels, said, labels=names))
    assert np.array_equal(pd.DataFrame(facts["confusion"]).T, metrics.confusion_matrix(labels, said, labels=names))
    assert facts["baseline"] == {"class": labels.mode()[0], "accuracy": labels.value_counts().max() / 200}
    assert sorted(row["row"] - 1 for row in facts["wrong"]) == list(gold.index[said != labels]) != []
    assert (len(job.labels), job.state.rows, facts["notes"]) == (25, 25, [])


def test_labels_are_matched_as_answers_are(taught, gold):
    taught.project.change_classes(add=["tiny"], rename=("big", "Very large"), merge=("tiny", "small"))
    spellings = {"big": ["BIG", "very_large", "Very large."], "small": ["tiny", " Small ", '["small"]']}
    facts = evaluated(taught, gold.assign(label=[spellings[one][at % 3] for at, one in enumerate(gold["label"])]))
    assert facts["confusion"] == {"Very large": {"Very large": 18, "small": 2}, "small": {"Very large": 2, "small": 18}}


def test_numbers_are_classes_however_they_are_stored(make, truth, gold):
    job = make(truth[:60].assign(label=truth["label"].map({"big": "01", "small": "02"})), trees=10)
    facts = evaluated(job, gold.assign(label=gold["label"].map({"big": 1.0, "small": 2.0}).mask(gold.index == 39)))
    assert (facts["n"], len(facts["wrong"]), facts["left_out"]) == (39, 4, {"no_label": 1})


def test_a_class_that_the_model_lacks_is_wrong_and_rows_without_one_class_are_left_out(taught, gold):
    gold.loc[10:16, "label"] = ["smal", "Smal", None, "N/A", "Skip", "big|small", "big"]
    gold.loc[16, ["size", "weight"]] = None
    facts = evaluated(taught, gold)
    assert (facts["n"], facts["accuracy"], facts["by_class"]["smal"]["f1"]) == (35, 29 / 35, 0)
    assert facts["notes"] == [
        "Left out 5 gold rows: 3 with no label, 1 with several labels, 1 with nothing to read.",
        'The model has no class "smal", so it is counted as wrong on 2 gold rows. Did you mean "small"?',
    ]


def test_repeats_count_but_do_not_narrow_the_interval(taught, gold):
    once, twice = evaluated(taught, gold), evaluated(taught, pd.concat([gold, gold]))
    assert (twice["n"], twice["low"], twice["high"]) == (80, once["low"], once["high"])
    facts = evaluated(taught, gold.loc[[*gold.index, *[0] * 10]])
    assert (facts["accuracy"], facts["repeats"]) == (36 / 50, {"n": 10, "accuracy_without": 0.9, "contradicted": 0})
    assert evaluated(taught, pd.concat([gold, gold]).assign(id=range(80)))["low"] > once["low"]


def test_the_projects_ids_stand_for_its_rows(taught, truth, tmp_path):
    whole, ids = evaluated(taught, truth[50:150]), truth[["id", "label"]][50:150]
    assert (evaluated(taught, ids), whole["n"], whole["among_labels"]) == (whole, 100, 10)
    flipped = {"big": "small", "small": "big"}[truth["label"][101]]
    more = [["t100", truth["label"][100]], ["t101", flipped], ["x", "big"]]
    pd.DataFrame([*ids.to_numpy(), *more]).to_csv(tmp_path / "ids.csv", header=False, index=False)
    facts = evaluated(taught, tmp_path / "ids.csv", reading=Reading(header=False))
    assert (facts["n"], facts["left_out"]) == (99, {"unknown_id": 1, "listed_again": 1, "contradicted": 2})


def test_labels_by_id_serve_where_a_frames_index_gave_the_ids(truth, tmp_path):
    rows = truth.set_index("id").rename_axis(None)
    job = bemps.Project.create(tmp_path / "job", rows.assign(label=rows["label"][:40]), trees=10)
    assert job.evaluate(rows["label"][100:]) == job.evaluate(rows[100:])


@pytest.mark.parametrize("copies", [1, 2])
def test_rows_among_the_labels_are_predicted_without_their_labels(make, things, copies):
    """The labels are random, so only a model that has seen them can beat chance."""
    rows = things[:100].drop(columns="id").assign(label=np.random.default_rng(1).choice(list("abcd"), 100))
    job = make(rows.loc[rows.index.repeat(copies)], trees=20)
    assert bemps.Project(job.project.path).model().evaluate(rows)["accuracy"] > 0.8
    facts = evaluated(job, rows.astype({"size": np.float32}))
    assert (facts["n"], facts["among_labels"], facts["low"] < 0.25 < facts["high"]) == (100, 100, True)
    assert facts["notes"][0].startswith("100 gold rows are among the labels")
    assert evaluated(job, rows[:1])["among_labels"] == 1


def test_features_that_many_rows_share_do_not_make_them_one_row(make):
    rows = pd.DataFrame({"id": range(80), "shape": list("abcd") * 20, "label": ["round", "square"] * 40})
    job = make(rows[:40], trees=10)
    facts = evaluated(job, rows[30:])
    assert (facts["among_labels"], facts["accuracy"]) == (10, 1)


def test_an_id_counts_as_a_labelled_rows_only_if_the_file_has_the_projects_ids(taught, truth, gold):
    assert evaluated(taught, gold.assign(id=truth["id"]))["among_labels"] == 0
    edited = truth[55:80].assign(weight=truth["weight"].mask(truth.index == 55, 9))
    assert evaluated(taught, edited)["among_labels"] == 5


def test_a_text_is_among_the_labels_in_any_case_and_spacing(make, messages, tiny_model):
    job = make(messages[:30].rename(columns={"text": "body"}), model=tiny_model)
    gold = messages[20:50].assign(text=messages["text"].str.upper().str.replace(" ", "  "))
    facts = evaluated(job, gold)
    assert (facts["n"], facts["among_labels"]) == (30, 10)
    assert all(row["text"] == gold["text"].iloc[row["row"] - 1] for row in facts["wrong"])
    with pytest.raises(UserError, match='If "message" holds the texts'):
        evaluated(job, gold.rename(columns={"text": "message"}).assign(id=list(job.labels)))


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"Truth": "right"}, None),
        ({"expert's view": "right", "prediction": "big"}, None),
        ({"label": 7, "label_text": "right"}, None),
        ({"label": "big", "checked": "right"}, "Checked"),
    ],
)
def test_the_label_column_is_found_or_named(taught, gold, columns, named):
    labels = gold.pop("label")
    rows = gold.assign(**{name: labels if value == "right" else value for name, value in columns.items()})
    assert evaluated(taught, rows, label_column=named)["accuracy"] == 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(gold="big"), 'each of "label", "gold" could hold the labels'),
        (lambda rows: rows.rename(columns={"label": "prediction"}), "no obvious column of labels"),
        (lambda rows: rows.assign(label=None), 'the column "label" has no labels'),
        (lambda rows: rows.assign(label="L"), 'has "L", and the classes are "big", "small"'),
        (lambda rows: rows.drop(columns="weight"), 'has no column "weight"'),
        (lambda rows: rows[["label"]].assign(id="x"), "no row to measure on.*40 with an id that the project lacks"),
    ],
)
def test_a_file_that_cannot_be_measured_on_is_refused(taught, gold, change, message):
    with pytest.raises(UserError, match=message):
        evaluated(taught, change(gold))


def test_the_command_and_python_agree_for_a_project_and_its_model(taught, gold, tmp_path, request):
    run, job = request.getfixturevalue("bemps"), bemps.Project(taught.project.path)
    gold.rename(columns={"label": "Größe"}).to_csv(
        file := tmp_path / "gold.csv", sep=";", index=False, encoding="cp850"
    )
    flags = "--json", "--encoding", "cp850", "--label-column", "Größe", "--out", tmp_path / "wrong.csv"
    facts = json.loads(run("evaluate", job.path, file, *flags, "--by-class", tmp_path / "classes.csv").stdout)
    assert facts == job.evaluate(gold) == job.evaluate(file, encoding="cp850")
    assert sorted(pd.read_csv(tmp_path / "wrong.csv")["size"]) == sorted(gold["size"][:4])
    classes = pd.read_csv(tmp_path / "classes.csv", index_col="class")
    assert list(classes.loc["big", ["rows", "recall", "predicted big", "predicted small"]]) == [20, 0.9, 18, 2]

    job.model().save(tmp_path / "model")
    alone = json.loads(run("evaluate", tmp_path / "model", file, *flags).stdout)
    assert alone == bemps.load_model(tmp_path / "model").evaluate(gold)
    assert (alone["confusion"], alone["among_labels"]) == (facts["confusion"], None)
    assert "cannot tell" in alone["notes"][0]
    assert "only a project keeps" in run("evaluate", tmp_path / "model", file, "--keep", status=2).stderr
    assert "a file of its own" in run("evaluate", job.path, file, "--out", file, "--force", status=2).stderr


def test_python_warns_of_what_was_left_out_and_shows_text_as_text(taught, truth):
    rows = truth[50:100].assign(label=truth["label"].mask(truth.index == 99, "<i>odd</i>"))
    with pytest.warns(bemps.DataWarning) as warned:
        page = bemps.Project(taught.project.path).evaluate(rows)._repr_html_()
    assert ["among the labels" in str(warning.message) for warning in warned] == [True, False]
    assert ("<i>" in page, "&lt;i&gt;odd" in page) == (False, True)


@pytest.mark.parametrize(("classes", "line"), [(3, "Each line is a class"), (12, "Each line is"), (77, "Taken for")])
def test_the_terminal_shows_any_number_of_classes_on_a_screen_or_two(make, capsys, classes, line):
    names = [f"[bold]kind number {number}" for number in range(classes)]
    rows = pd.DataFrame({"size": np.repeat(np.arange(classes), 4) * 1.5, "label": np.repeat(names, 4)})
    job = make(rows, trees=10, feature_columns=["size"])
    print_figures(evaluated(job, rows.assign(size=rows["size"] + 0.1, label=np.roll(rows["label"], 1))))
    printed = capsys.readouterr().out
    assert (line in printed, "[bold]kind number" in printed, printed.count("\n") < 60) == (True, True, True)
