"""A gold set that is kept with its project."""

import pandas as pd
import pytest

import bemps
from bemps.tasks.project import publish_status
from bemps.tracking.runs import find_run, project_run
from bemps.tracking.store import client
from bemps_core.errors import UserError
from bemps_core.gold.rows import GoldSource
from bemps_core.gold.summary import gold_lines
from bemps_core.learners.forest import Forest
from bemps_core.project.training import Snapshot
from bemps_core.round.runner import Runner


def keep(job, rows):
    return job.project.evaluate(GoldSource(rows), keep=True)


def trend(job):
    return [(point["labels"], point["n"]) for point in job.status["gold"]["trend"]]


def test_each_model_is_measured_once_whatever_trains_it(job, gold, truth):
    assert keep(job, gold)["accuracy"] is None
    job.next()
    assert gold_lines(job.status["gold"]) == ["The gold set DataFrame has 40 rows. Each model will be measured on it."]
    job.add(truth[["id", "label"]][:50])
    job.next(), job.next()
    job.add(truth[["id", "label"]][:60])
    (project := bemps.Project(job.project.path)).predict(), project.model()
    assert (trend(job), project.evaluate()) == ([(50, 40), (60, 40)], project.evaluate(gold))
    assert gold_lines(job.status["gold"]) == [
        "On the gold set DataFrame, with 60 labels, the model is right on 90% (77% to 96%) of 40 rows, and its "
        "macro F1 is 0.90.",
        'Always answering "small" would be right on 50%.',
    ]


def test_it_is_replaced_only_by_a_sound_file_and_can_be_dropped(taught, gold):
    keep(taught, gold)
    with pytest.raises(UserError, match="has no labels"):
        keep(taught, gold.assign(label=None))
    assert taught.project.evaluate(None)["n"] == 40
    keep(taught, gold[:10])
    assert trend(taught) == [(60, 10)]
    (project := bemps.Project(taught.project.path)).drop_gold()
    assert (taught.status["gold"], taught.project.gold.exists()) == (None, False)
    for call in (project.drop_gold, project.evaluate):
        with pytest.raises(UserError, match="keeps no gold set"):
            call()


def test_its_labels_follow_the_classes(taught, gold):
    keep(taught, gold.assign(label=gold["label"].mask(gold.index == 39, "HUGE")))
    taught.project.change_classes(rename=("big", "large"))
    taught.project.change_classes(add=["big", "huge"])
    sizes = {name: one["n"] for name, one in taught.project.evaluate(None)["by_class"].items()}
    assert sizes == {"large": 20, "small": 19, "big": 0, "huge": 1}


def test_its_rows_are_not_asked_and_it_is_said_if_they_get_labels_anyway(make, things, truth, by_size):
    job = make(things[:60], ["big", "small"], trees=10, batch_size=20)
    keep(job, truth[:20].drop(columns="id"))
    while files := job.next():
        job.add_files(job.fill(*files, by_size))
    assert (set(job.labels), job.state.drawn <= set(job.labels)) == (set(things["id"][20:60]), True)
    job.add(truth[["id", "label"]][:5])
    job.next()
    assert (trend(job)[-2:], job.status["gold"]["among_labels"]) == ([(40, 20), (45, 20)], 5)
    job.project.drop_gold()
    assert len(job.read(*job.next())) == 15


def test_rows_that_the_project_cannot_do_without_are_still_asked(make, things, truth):
    job = make(pd.concat([things[:60], things[:1].assign(id="copy")]), ["big", "small"])
    keep(job, truth[:3])
    assert job.state.reserved == {"t1", "t2"}
    keep(job, truth[:50])
    assert job.state.reserved == set()


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:99])])
def test_a_damaged_copy_stops_no_round(taught, gold, damage, caplog):
    keep(taught, gold)
    damage(taught.project.gold)
    assert taught.next()
    entry = taught.status["gold"]
    assert (entry["accuracy"], gold_lines(entry)[-1] in caplog.text, entry["is_damaged"]) == (0.9, True, True)
    keep(taught, gold)
    assert (taught.status["gold"]["is_damaged"], trend(taught)) == (False, [(60, 40)])


def test_measuring_trains_nothing_outside_the_round(taught, truth, monkeypatch):
    class Elsewhere(Runner):
        def round(self, *arguments):
            monkeypatch.undo()
            result = super().round(*arguments)
            monkeypatch.setattr(Forest, "fit", None)
            return result

    keep(taught, truth[50:90])
    taught.add(truth[["id", "label"]][:70])
    monkeypatch.setattr(Forest, "fit", None)
    taught.next(runner=Elsewhere(), strategies=["random"])
    assert trend(taught) == [(60, 40), (70, 40)]
    assert taught.project.evaluate(GoldSource(truth[:9]), runner=Elsewhere())["among_labels"] == 9


def test_mlflow_gets_each_measurement_once(taught, gold, truth):
    keep(taught, gold)
    taught.add(truth[["id", "label"]][:70])
    taught.next()
    snapshot = Snapshot.of(taught.project, taught.project.settings())
    publish_status.fn(snapshot), publish_status.fn(snapshot)
    points = client().get_metric_history(find_run(project_run(snapshot.training)).run_id, "gold_accuracy")
    assert sorted((point.step, point.value) for point in points) == [(60, 0.9), (70, 0.9)]
