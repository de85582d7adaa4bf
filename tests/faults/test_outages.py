"""MLflow's server or Prefect's is down."""

import json
import os
import signal
import socket

import httpx
import psutil
import pytest
from mlflow import MlflowClient

from bemps import flows
from bemps.flows.embedded import prefect_api
from bemps.servers.processes import start_child, stop_child
from bemps.servers.service import password
from bemps.tracking import store
from bemps_core.settings import Settings


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_rounds_go_on_while_mlflow_hangs_and_their_metrics_arrive_once(
    job, by_size, table_file, port, eventually, tmp_path, monkeypatch, caplog
):
    def is_up():
        try:
            return httpx.get(f"{address}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def work():
        flows.simulate(table_file, tmp_path / "run", Settings(seeds=1, rounds=2, trees=5, strategies=["margin"]))
        for _ in range(2):
            job.fill(*flows.advance(job.project.path), by_size)

    monkeypatch.setenv("BEMPS_HOME", str(tmp_path / "home"))
    address, (user, secret) = f"http://127.0.0.1:{port}", password().split(":")
    server = start_child("bemps.tracking.server", port, env=os.environ, log=tmp_path / "mlflow.log")
    for name, value in {"URI": address, "USERNAME": user, "PASSWORD": secret}.items():
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", value)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3")
    asked, send = [], store.experiment_id
    monkeypatch.setattr("bemps.tracking.runs.experiment_id", lambda name: asked.append(name) or send(name))
    try:
        eventually(is_up)
        with prefect_api():
            server.send_signal(signal.SIGSTOP)
            work()
            assert len(asked) == 1  # So it was waited for once.
            assert len(job.labels) == 10
            server.send_signal(signal.SIGCONT)
            store._failed_at.clear()
            monkeypatch.delenv("MLFLOW_HTTP_REQUEST_TIMEOUT")
            work()
        client = MlflowClient(address)
        runs = client.search_runs([one.experiment_id for one in client.search_experiments()])
        steps = [sorted(one.step for one in client.get_metric_history(run.info.run_id, "accuracy")) for run in runs]
        assert sorted(filter(None, steps)) == [[10, 20, 30], [26, 76, 126]]
    finally:
        psutil.Process(server.pid).resume()
        stop_child(server)


def test_without_prefect_labels_are_added_seen_and_exported(job, by_size, bemps, deaf_port, tmp_path):
    answers, down = job.fill(*job.next(), by_size, tmp_path / "a.xlsx"), f"http://127.0.0.1:{deaf_port}/api"
    env, project = {"PREFECT_API_URL": down}, job.project.path
    assert "10 answers saved" in bemps("add-labels", project, answers, env=env).stdout
    assert f"{down}/ does not answer" in bemps("next", project, env=env, status=2).stderr
    assert json.loads(bemps("status", project, "--json", env=env).stdout)["labelled"] == 10
    bemps("export", project, "--labels", tmp_path / "labels.csv", env=env)
    assert len(job.read(tmp_path / "labels.csv")) == 10
