"""The real flows on real Prefect, Dask and MLflow, with a real pretrained model."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext
from itertools import combinations
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
from mlflow import MlflowClient
from pandas.testing import assert_frame_equal
from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.settings import get_current_settings

from bemps import flows
from bemps.flows.embedded import prefect_api
from bemps.flows.workers import share_out
from bemps.servers.service import tracking_uri
from bemps_core import progress
from bemps_core.settings import Settings
from bemps_core.simulation.config import plan, read_config
from bemps_core.storage.home import home

STRATEGIES = ["core-mse", "core-mse-joint", "random"]
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = Settings(model=MODEL, strategies=STRATEGIES, seeds=1, rounds=2, batch_size=10)


@pytest.fixture(scope="module")
def first(bemps, texts_file, tmp_path_factory):
    """A simulation from the command line, on a home with nothing in it."""
    out = tmp_path_factory.mktemp("runs") / "first"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BEMPS_HOME", str(tmp_path_factory.mktemp("fresh")))
        flags = [f"--strategy={name}" for name in STRATEGIES]
        done = bemps(
            "simulate",
            texts_file,
            "--out",
            out,
            "--model",
            MODEL,
            *flags,
            "--seeds=1",
            "--rounds=2",
            "--batch-size=10",
        )
        yield SimpleNamespace(out=out, stdout=done.stdout, stderr=done.stderr)


@pytest.fixture(scope="module")
def prefect(first):
    """A client of a second server on the same database, which records task runs without delay."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL", "1")
        with prefect_api(), get_client(sync_client=True) as client:
            yield client


def tasks_of(prefect, flow_run):
    runs = prefect.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run.id]}))
    return [run for run in runs if run.state.is_completed()]


def names(task_runs):
    return Counter(run.name.rsplit("-", 1)[0] for run in task_runs)


def named(prefect, name):
    return prefect.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [name]}), sort="START_TIME_ASC")


def test_the_folder_holds_curves_picks_and_a_report(first):
    curves, picks = (pd.read_parquet(first.out / f"{name}.parquet") for name in ("curves", "picks"))
    columns = "dataset strategy seed round n_labels f1_weighted f1_macro accuracy brier log_loss ece seconds"
    assert list(curves)[:12] == columns.split()
    assert list(picks) == ["strategy", "seed", "round", "id", "label", "score"]
    assert curves["n_labels"].tolist() == [26, 36, 46] * 3
    assert picks.groupby(["strategy", "round"]).size().tolist() == [26, 10, 10] * 3
    assert curves["f1_weighted"].min() > 0.5  # Guessing gives about 0.25.
    assert json.loads((first.out / "simulation.json").read_text())["all_labels"]["f1_weighted"] > 0.8
    assert "core-mse-joint" in (first.out / "report.html").read_text()
    assert all(name in first.stdout for name in [*STRATEGIES, str(first.out / "report.html")])
    assert "40 of 200 rows are held out" in first.stderr


def test_prefect_has_a_subflow_for_each_round_and_a_task_for_each_step(prefect):
    rounds = {
        (name, n): named(prefect, f"messages · {name} · seed 0 · round {n}")[0] for name in STRATEGIES for n in range(3)
    }
    assert all(run.state.is_completed() for run in rounds.values())
    [parent] = {prefect.read_task_run(run.parent_task_run_id).flow_run_id for run in rounds.values()}
    assert {"ingest", "encode", "publish_report"} <= set(names(tasks_of(prefect, prefect.read_flow_run(parent))))
    ending = {"evaluate": 1, "log_round": 1}
    assert names(tasks_of(prefect, rounds["core-mse", 1])) == {
        "train_member": 6,
        "cache_probabilities": 6,
        "compute_delta_q": 1,
        "cluster_batch": 1,
        **ending,
    }
    joint = {"train_member": 1, "cache_probabilities": 2, "choose_batch": 1, **ending}
    assert names(tasks_of(prefect, rounds["core-mse-joint", 1])) == joint


def test_mlflow_has_each_curve_with_labels_as_the_step(first):
    mlflow, curves = MlflowClient(tracking_uri()), pd.read_parquet(first.out / "curves.parquet")
    runs = {
        run.info.run_name: run for run in mlflow.search_runs([mlflow.get_experiment_by_name("messages").experiment_id])
    }
    for name, rows in curves.groupby("strategy"):
        run = runs[f"{name} · seed 0"]
        history = mlflow.get_metric_history(run.info.run_id, "f1_weighted")
        assert [(point.step, point.value) for point in history] == list(
            zip(rows["n_labels"], rows["f1_weighted"], strict=True)
        )
        assert (run.info.status, run.data.params["strategy"], run.data.params["model"]) == (
            "FINISHED",
            name,
            MODEL,
        )
    artifacts = {file.path for file in mlflow.list_artifacts(runs["report"].info.run_id)}
    assert artifacts == {"report.html", "curves.parquet", "matrix.csv"}
    assert {"data_hash", "revision", "batch_size"} <= set(run.data.params)


def test_a_finished_simulation_recomputes_nothing(first, prefect, texts_file):
    def written():
        files = [*first.out.glob("*.parquet"), *first.out.glob("cache/*/*.safetensors")]
        return {file: file.stat().st_mtime_ns for file in files}

    before, flow_runs = written(), len(prefect.read_flow_runs())
    assert flows.simulate(texts_file, first.out, SETTINGS) == first.out / "report.html"
    assert written() == before
    assert len(prefect.read_flow_runs()) == flow_runs + 1
    test_mlflow_has_each_curve_with_labels_as_the_step(first)


def test_a_warm_cache_gives_the_picks_of_a_cold_one(first, prefect, texts_file, tmp_path):
    encodings = home() / "encodings" / "rows.sqlite"
    modified = encodings.stat().st_mtime_ns

    @flow
    def callers_own():
        return flows.simulate(texts_file, tmp_path, SETTINGS)

    callers_own()
    assert encodings.stat().st_mtime_ns == modified
    assert_frame_equal(pd.read_parquet(tmp_path / "picks.parquet"), pd.read_parquet(first.out / "picks.parquet"))


def test_networks_train_side_by_side_and_show_their_progress(prefect, texts_file, tiny_model, tmp_path, monkeypatch):
    shown = Counter()
    monkeypatch.setattr(progress, "_display", lambda name, total: nullcontext(lambda done: shown.update({name: done})))
    own = {"members": 2, "workers": 2, "validation": "none", "epochs": 40}
    settings = Settings(preset="paper", model=tiny_model, strategies=["core-log"], seeds=1, rounds=1, **own)
    flows.simulate(texts_file, tmp_path, settings)
    assert pd.read_parquet(tmp_path / "picks.parquet")["id"].nunique() == 76
    assert "Member 2, up to 40 epochs" in shown

    [last] = named(prefect, "messages · core-log · seed 0 · round 1")
    deadline = time.monotonic() + 90
    while names(tasks_of(prefect, last))["train_member"] < 2 and time.monotonic() < deadline:
        time.sleep(0.5)
    [(one, other)] = combinations([run for run in tasks_of(prefect, last) if run.name.startswith("train")], 2)
    assert max(one.start_time, other.start_time) < min(one.end_time, other.end_time)


@pytest.mark.parametrize(("workers", "cores", "threads"), [(2, 2, "1"), (5, 16, "3"), (5, 2, "1")])
def test_workers_divide_the_cores(workers, cores, threads):
    assert [env["OMP_NUM_THREADS"] for env in share_out(workers, cores, 0)] == [threads] * workers


def test_workers_take_one_visible_gpu_each(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert [env["CUDA_VISIBLE_DEVICES"] for env in share_out(3, 8, 2)] == ["4", "6", "4"]


def test_a_grid_runs_and_compares_with_a_simulation(bemps, first, prefect, table_file, tmp_path):
    (tmp_path / "grid.toml").write_text(f"""
        paper = "A paper"
        strategies = ["margin", "random", "bald"]
        trees = 5
        seeds = 3
        budget = 36
        grid.batch_size = [5, 10]
        data.things = {{ source = "{table_file}", paper_rows = [900, 100] }}
    """)
    flows.run_grid(
        plan(
            read_config(str(tmp_path / "grid.toml")),
            tmp_path / "grid",
            {"seeds": 1, "strategies": ["margin", "random"]},
        ),
        tmp_path / "grid",
    )
    assert json.loads((tmp_path / "grid" / "comparison.json").read_text())["departures"] == [
        "seeds is 1; the paper has 3.",
        "Strategies not run: bald.",
        "The pool has 240 rows and the test set 60; the paper's have 900 and 100.",
    ]
    done = bemps("compare", tmp_path / "grid", first.out, "--out", tmp_path / "both")
    assert all(title in done.stdout for title in ["things, batch size 5", "things, batch size 10", "messages"])
    assert len(pd.read_parquet(tmp_path / "both" / "curves.parquet")) == 2 * 3 + 2 * 2 + 9


def test_the_embedded_server_wants_its_password_and_telemetry_is_off(prefect):
    assert httpx.post(f"{get_current_settings().api.url}/flow_runs/filter", timeout=60).status_code == 401
    code = "import bemps.flows, os; print(os.environ['DO_NOT_TRACK'], os.environ['MLFLOW_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", code], env={"PATH": os.defpath}).split() == [
        b"1",
        b"true",
    ]
