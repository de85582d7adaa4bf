"""What was stored in format 1 opens whole. The files in 1/ must never change; their rows are the bundled sample's."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from bemps_core.data.sources import Split
from bemps_core.model import Model
from bemps_core.project.classifier import Classifier
from bemps_core.project.project import Project
from bemps_core.simulation.publish import write_comparison

KINDS = {"project", "class", "merge", "data", "cover", "batch", "draw", "cancel", "estimate"}
KINDS |= {"file", "refusal", "answer", "page_answer", "undo"}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("1"), tmp_path / "1")


def test_a_project_has_all_that_it_had_and_goes_on(stored, job, bemps):
    project = stored / "project"
    with closing(sqlite3.connect(project / "journal.sqlite")) as journal:
        assert {kind for (kind,) in journal.execute("SELECT kind FROM events")} == KINDS
    expected = json.loads((stored / "status.json").read_bytes())
    status = json.loads(bemps("status", project, "--json").stdout)
    for end, sign in (("low", -1), ("high", 1)):  # Today's interval also allows for its unanswered random row.
        assert sign * (status["estimate"].pop(end) - expected["estimate"].pop(end)) > 0
    assert {name: status[name] for name in expected} == expected
    bemps("export", project, "--labels", stored / "now.csv")
    assert job.read(stored / "now.csv").drop(columns="annotator").equals(job.read(stored / "labels.csv"))

    job.project = Project(project)
    assert not job.add(job.read(project / "batches" / "batch-003.csv").assign(label="login")).problems
    [batch] = job.next()
    assert (batch.name, len(job.read(batch)), job.status["pending"]) == ("batch-004.xlsx", 8, expected["pending"] + 4)


def test_a_model_predicts(stored):
    predicted = pd.concat(
        Model.open(stored / "model").predictions(Split("rows", pd.DataFrame({"size": [-1.5, 1.5], "weight": 0.0})))
    )
    assert list(predicted["prediction"]) == ["small", "big"]


def test_a_models_own_entry_point_works_beside_todays_code(stored):
    """These are the calls in its served.py, which get the installed bemps_core if that is imported already."""
    served = Classifier.load(stored / "model" / "artifacts" / "classifier", remember=False)
    assert list(served.predict(Split("The input", pd.DataFrame({"size": [1.5], "weight": 0.0})))["prediction"]) == [
        "big"
    ]


def test_a_simulation_is_reported(stored):
    [panel] = write_comparison([stored / "simulation"], stored / "out").panels
    assert (set(panel.series), list(panel.counts)) == ({"margin", "random"}, [10, 15, 20])
