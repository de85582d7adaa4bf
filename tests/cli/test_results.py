"""Where `predict` and `export` train."""

import pandas as pd

from bemps import load_model


def test_a_forest_is_trained_without_prefect(begun, bemps, tmp_path):
    assert "Prefect" not in bemps("predict", begun.project.path, "--out", tmp_path / "all.csv").stderr
    assert begun.status["estimate"]["labels"] == 10


def test_a_network_is_trained_by_workers_and_only_once(make, messages, tiny_model, bemps, tmp_path):
    job = make(messages[:20], preset="paper", model=tiny_model, members=2, epochs=1, workers=1)
    assert "Starting Prefect" in bemps("predict", job.project.path, "--out", tmp_path / "all.csv").stderr
    assert "Prefect" not in bemps("export", job.project.path, "--model", tmp_path / "model").stderr
    assert load_model(tmp_path / "model").predict_proba(["Where is my parcel?"]).shape == (1, 4)


def test_a_project_predicts_when_its_cluster_has_gone(begun, bemps, deaf_port, tmp_path):
    begun.project.save_settings(dask_address=f"tcp://127.0.0.1:{deaf_port}")
    bemps("trust", begun.project.path)
    assert "without the cluster" in bemps("predict", begun.project.path, "--out", tmp_path / "all.csv").stderr
    assert len(pd.read_csv(tmp_path / "all.csv")) == 300
