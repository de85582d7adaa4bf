"""The fixtures that run simulations without Prefect."""

from itertools import islice

import pytest

from bemps_core.round.runner import HERE
from bemps_core.round.steps import run_round
from bemps_core.round.views import encode
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case, Origin
from bemps_core.simulation.folder import SimulationFolder, locked
from bemps_core.simulation.run import Simulation, ingest


@pytest.fixture
def trained():
    """Each (labels, member) that `simulate` has trained."""
    return []


@pytest.fixture
def simulate(tmp_path, trained):
    """A simulation's steps in a bare loop, which is quick enough to run many times."""

    def run(data, out="out", test=None, cache=None, stop_after=None, **values):
        settings = Settings.parse({"seeds": 1, "rounds": 2, "initial": 10, "batch_size": 5} | values)
        origin = Origin(cache=cache and tmp_path / cache)
        case = Case(data=str(data), out=tmp_path / out, settings=settings, test=test and str(test), origin=origin)
        ingested = ingest(case)
        with locked(case.out):
            simulation = Simulation(ingested, SimulationFolder(case.out), origin)
            for view in simulation.recipe.views:
                encode(ingested.cache, ingested.corpus, view)
            states = (state for run in simulation.runs for state in simulation.rounds(*run))
            for state in islice(states, stop_after):
                trained.extend((state.n_labels, member) for member in state.members_to_train())
                simulation.record(state, *run_round(state, HERE))
        return SimulationFolder(case.out)

    return run
