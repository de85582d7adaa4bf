"""Rows that can be left to the model, through each way of predicting."""

import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import bemps
from bemps import UserError, load_model


def made_up(seed, n):
    """The class is a toss-up where the size is near 0."""
    generator = np.random.default_rng(seed)
    rows = pd.DataFrame({"id": [f"{seed}-{k}" for k in range(n)], "size": generator.normal(size=n)})
    rows["weight"] = generator.normal(size=n)
    return rows, pd.Series(np.where(rows["size"] + generator.normal(0, 0.4, n) > 0, "big", "small"), rows["id"])


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    rows, truth = made_up(0, 1500)
    job = bemps.Project.create(tmp_path_factory.mktemp("audited") / "job", rows, ["big", "small"], preset="fast")
    answers = truth[job.next_batch(audit=400)["id"]]
    job.add_labels(answers.mask(answers.index == answers.index[0], "skip"))
    return job


def test_the_auto_rows_have_the_accuracy_and_are_most_of_those_that_could(audited):
    rows, truth = made_up(1, 4000)
    predicted = audited.predict(rows, min_accuracy=0.95)
    right, is_auto = predicted["prediction"] == truth.to_numpy(), predicted["decision"] == "auto"
    assert right.mean() < 0.9 < 0.95 < right[is_auto].mean()
    [promise] = [one for one in audited.status()["automation"] if one["min_accuracy"] == 0.95]
    assert 0.5 < is_auto.mean() == pytest.approx(promise["share"], abs=0.04)
    assert (is_auto == (predicted["confidence"] >= promise["threshold"])).all()
    assert f"Marked {is_auto.sum():,} of the model's 4,000 predictions as auto" in " ".join(audited.notes)
    assert "decision" not in audited.predict(rows[:5])


def test_a_persons_label_needs_no_review_and_a_skipped_row_does(audited):
    own = audited.predict(min_accuracy=0.8)
    auto = (own["decision"] == "auto").groupby(own["prediction_source"]).mean()
    assert (auto["model"] > 0.99, auto["person"], auto["skipped"]) == (True, 1, 0)
    with pytest.warns(bemps.DataWarning, match="No prediction can be promised an accuracy of 99.9%"):
        decisions = audited.predict(min_accuracy=0.999).groupby("prediction_source")["decision"].agg(set)
    assert (decisions["model"], decisions["person"]) == ({"review"}, {"auto"})


def test_an_export_decides_the_same_everywhere(audited, bemps, tmp_path):
    rows = made_up(2, 200)[0]
    rows.to_csv(tmp_path / "new.csv", index=False)
    expected = list(audited.predict(rows, min_accuracy=0.95)["decision"])
    assert set(expected) == {"auto", "review"}
    audited.model().save(model := tmp_path / "model")
    assert list(load_model(model).decide(rows, 0.95)) == expected
    served = mlflow.pyfunc.load_model(str(model))
    assert list(served.predict(rows, params={"min_accuracy": 0.95})["decision"]) == expected
    assert "decision" not in served.predict(rows)
    for source in (model, audited.path):
        done = bemps("predict", source, tmp_path / "new.csv", "--min-accuracy", 0.95, "--out", tmp_path / "out.csv")
        assert list(pd.read_csv(tmp_path / "out.csv")["decision"]) == expected
        assert "at least 95%" in " ".join(done.stderr.split())

    manifest = model / "artifacts" / "classifier" / "classifier.json"
    manifest.write_text(json.dumps({k: v for k, v in json.loads(manifest.read_text()).items() if k != "promises"}))
    with pytest.raises(UserError, match="without thresholds for min_accuracy"):
        load_model(model).threshold(0.95)


def test_a_percentage_is_refused_before_any_work(audited, bemps, tmp_path):
    done = bemps("predict", audited.path, "--min-accuracy", 95, "--out", tmp_path / "out.csv", status=2)
    assert "such as 0.95" in done.stderr


@pytest.mark.filterwarnings("ignore::bemps.DataWarning")
def test_a_row_with_nothing_to_read_is_for_review_and_is_no_prediction(audited):
    rows = made_up(3, 10)[0]
    rows.loc[:3, ["size", "weight"]] = np.nan
    assert set(audited.predict(rows, min_accuracy=0.8)["decision"][:4]) == {"review"}
    assert "of the model's 6 predictions" in " ".join(audited.notes)
