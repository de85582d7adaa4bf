"""A scheduler and workers that were each started by Dask's own commands."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from distributed import Client
from pandas.testing import assert_frame_equal
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from bemps import Project, flows, load_model
from bemps.flows.cluster import find_cluster
from bemps.flows.embedded import prefect_api, wait_for_api
from bemps.servers.listening import listen
from bemps_core.errors import UserError
from bemps_core.settings import Settings

MANUAL = Path(__file__).parents[2] / "docs" / "own-learner.md"


@contextmanager
def dask(folder, *arguments, **env):
    command = [sys.executable, "-P", "-m", "dask", *arguments, "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    env = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"} | env
    with subprocess.Popen([*command, "--no-dashboard"], cwd=folder, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def cluster(isolated, tmp_path_factory, eventually):
    """Its workers have the manual's learner in their working folder, and its scheduler has not."""
    file, folder = tmp_path_factory.mktemp("dask") / "scheduler.json", tmp_path_factory.mktemp("workers")
    (folder / "centroids.py").write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    with ExitStack() as stack:
        stack.enter_context(prefect_api())
        stack.enter_context(dask(file.parent, "scheduler", "--port=0", f"--scheduler-file={file}"))
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]
        client = stack.enter_context(Client(address, set_as_default=False))

        def worker(name, *flags, **env):
            started = dask(folder, "worker", address, f"--name={name}", "--no-nanny", "--nthreads=2", *flags, **env)
            return stack.enter_context(started)

        workers = {name: worker(name, "--resources=GPU=1") for name in ("one", "two")} | {"plain": worker("plain")}
        client.wait_for_workers(3, 120)
        wait_for_api()
        yield SimpleNamespace(address=address, client=client, workers=workers, worker=worker, folder=folder)


@pytest.fixture
def command(cluster, bemps):
    """Run the command with the Prefect server that the workers can reach."""
    api = get_current_settings().api
    return partial(
        bemps, env={"PREFECT_API_URL": api.url, "PREFECT_API_AUTH_STRING": api.auth_string.get_secret_value()}
    )


def training(cluster):
    """The names of the workers that are training a member."""

    def look(dask_worker):
        return dask_worker.name, any("train_member" in task.key for task in dask_worker.state.executing)

    return {name for name, is_training in cluster.client.run(look, on_error="ignore").values() if is_training}


def picks(folder):
    return pd.read_parquet(folder / "picks.parquet")


def test_seeds_and_strategies_spread_and_pick_as_they_do_here(cluster, table_file, tmp_path):
    settings = Settings(strategies=["margin", "core-mse"], seeds=2, rounds=1, trees=10, members=2)
    flows.simulate(table_file, tmp_path / "here", settings)
    flows.simulate(table_file, tmp_path / "there", settings.model_copy(update={"dask_address": cluster.address}))
    assert_frame_equal(picks(tmp_path / "there"), picks(tmp_path / "here"))
    done = dict(cluster.client.run(lambda dask_worker: (dask_worker.name, dask_worker.state.executed_count)).values())
    assert (done["one"] > 0, done["two"] > 0, done["plain"]) == (True, True, 0)


def executed(cluster):
    return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_project_advances_on_the_cluster(cluster, new_project):
    before, here, there = executed(cluster), new_project("here"), new_project("there")
    batches = flows.advance(here.path) + flows.advance(there.path, Settings(dask_address=cluster.address))
    assert_frame_equal(*map(pd.read_excel, batches))
    assert executed(cluster) > before


def test_predict_trains_a_learner_of_ones_own_on_the_cluster(cluster, new_project, command, write_module, tmp_path):
    module = write_module("centroids", (cluster.folder / "centroids.py").read_text())
    own = {"learner": "centroids:Centroids", "learner_options": {"sharpness": 9}}
    before, there = executed(cluster), new_project("there", dask_address=cluster.address, **own)
    command("predict", there.path, "--out", "there.csv")
    assert executed(cluster) > before
    here = Project(new_project("here", **own).path).predict()
    assert pd.read_csv("there.csv")["confidence"].tolist() == pytest.approx(here["confidence"].tolist())

    module.write_text(module.read_text().replace("self.sharpness *", "-self.sharpness *"))
    with pytest.raises(UserError, match="a worker has another version"):
        flows.advance(there.path)


def test_export_fine_tunes_on_the_cluster(cluster, messages, tiny_model, command, tmp_path):
    job = Project.create(tmp_path / "job", messages[:20], model=tiny_model, dask_address=cluster.address)
    before = executed(cluster)
    command("export", job.path, "--model", tmp_path / "model", "--fine-tune")
    assert executed(cluster) > before
    shutil.rmtree(job.path / "cache")
    here, texts = job.model(fine_tune=True), messages["text"][20:30]
    assert load_model(tmp_path / "model").predict_proba(texts) == pytest.approx(here.predict_proba(texts), abs=0.02)


def test_networks_train_on_both_and_a_killed_worker_loses_nothing(
    cluster, texts_file, tiny_model, tmp_path, eventually, monkeypatch
):
    own = {"members": 2, "validation": "none", "epochs": 60}
    settings = Settings(preset="paper", model=tiny_model, strategies=["core-mse"], seeds=1, rounds=1, **own)
    remote = settings.model_copy(update={"dask_address": cluster.address})
    with ThreadPoolExecutor(1) as threads:
        run = threads.submit(copy_context().run, flows.simulate, texts_file, tmp_path / "there", remote)
        eventually(lambda: run.done() or training(cluster) == {"one", "two"})
        assert not run.done(), run.result()
        cluster.workers["two"].kill()
        run.result()
    monkeypatch.setattr("bemps.flows.workers.cpu_count", lambda **_: 2)  # A thread each, as on the cluster.
    flows.simulate(texts_file, tmp_path / "here", settings)
    assert_frame_equal(picks(tmp_path / "there"), picks(tmp_path / "here"))


def test_a_worker_that_lacks_anything_is_named_at_the_start(cluster, tmp_path):
    def complaint(**values):
        with pytest.raises(UserError) as error:
            find_cluster(Settings(**{"dask_address": cluster.address} | values), tmp_path / "cache")
        return str(error.value)

    with listen(0) as closed:
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
    with temporary_settings({PREFECT_API_URL: f"http://{nowhere}/api"}):
        assert f"cannot reach Prefect at http://{nowhere}/api" in complaint()
    assert "No Dask scheduler answers" in complaint(dask_address="nonsense://nowhere")
    if find_cluster(Settings(dask_address=cluster.address), tmp_path).device.kind == "cpu":
        assert "has no GPU" in complaint(device="cuda")

    # A worker on which our package cannot be imported, and which has nothing where the cache should be.
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, sys\n"
        "sys.modules['bemps_core'] = None\n"
        "plain = pathlib.Path.open\n"
        "pathlib.Path.open = lambda at, *a, **k: plain(at / 'x' if at.parent.name == 'cache' else at, *a, **k)\n"
    )
    count = len(cluster.client.scheduler_info(-1)["workers"])
    cluster.worker("bare", "--resources=GPU=1", PYTHONPATH=str(tmp_path))
    cluster.client.wait_for_workers(count + 1, 120)
    text = complaint()
    assert all(part in text for part in ["worker bare", "Install bemps", f"cannot write to {tmp_path / 'cache'}"])
    assert "worker one" not in text
