"""The manual's own learner, wherever a learner is used."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from bemps.tracking.models import save_model
from bemps_core.data.sources import Split
from bemps_core.errors import UserError
from bemps_core.model import Model
from bemps_core.storage.exported import CLASSIFIER, MANIFEST

MANUAL = Path(__file__).parents[2] / "docs" / "own-learner.md"
OWN = {"learner": "centroids:Centroids", "learner_options": {"sharpness": 40}}


@pytest.fixture(autouse=True)
def centroids(write_module):
    return write_module("centroids", re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])


def test_it_runs_a_project_with_its_estimate_and_its_export(make, things, by_size, tmp_path):
    job = make(things, ["big", "small"], batch_size=30, strategies=["core-mse"], **OWN)
    for _ in range(3):
        job.fill(*job.next(), by_size)
    assert job.status["estimate"]["accuracy"] > 0.7
    with job.project.trained() as training:
        ours = pd.concat(training.model.predictions(rows := Split("rows", things)))
        save_model(training.model, folder := tmp_path / "model")
    assert (ours["prediction"] == things.apply(by_size, axis=1)).mean() > 0.85
    assert json.loads((folder / CLASSIFIER / MANIFEST).read_bytes())["learner"][1]["sharpness"] == 40
    pd.testing.assert_frame_equal(pd.concat(Model.open(folder).predictions(rows)), ours)


def test_it_runs_a_simulation_whose_results_are_tied_to_its_code(simulate, table_file, centroids):
    assert simulate(table_file, strategies=["bald"], **OWN).curves["accuracy"].iloc[-1] > 0.6
    centroids.write_text(centroids.read_text().replace("self.sharpness *", "-self.sharpness *"))
    with pytest.raises(UserError, match="source ="):
        simulate(table_file, strategies=["bald"], **OWN)
    assert simulate(table_file, "other", strategies=["bald"], **OWN).curves["accuracy"].iloc[-1] < 0.3


def test_it_can_be_named_by_a_module_that_only_imports_it(simulate, table_file, write_module):
    write_module("catalogue", "from centroids import Centroids as Mine")
    assert len(simulate(table_file, learner="catalogue:Mine").curves) == 6


def test_named_in_someone_elses_file_it_needs_trust(job):
    job.project.save_settings(learner=OWN["learner"])
    with pytest.raises(UserError, match="bemps trust"):
        job.next()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"learner": "centroids"}, "module:Class"),
        ({"learner": "collections:Counter"}, "subclass of bemps_core.Learner"),
        (OWN | {"learner_options": {"blunt": 1}}, "blunt"),
        (OWN | {"trees": 5}, "not read by a learner of your own"),
        ({"learner_options": {"sharpness": 1}}, "goes with the setting learner"),
    ],
)
def test_a_learner_that_cannot_work_is_named(make, things, values, message):
    with pytest.raises(UserError, match=message):
        make(things, **values).next()
