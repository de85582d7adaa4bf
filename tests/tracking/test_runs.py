import pytest

from bemps.tracking.runs import Run, log_rounds
from bemps.tracking.store import client
from bemps_core.errors import UserError

ROWS = [{"round": n, "n_labels": 10 + n, "accuracy": n / 4, "auroc": float("nan")} for n in range(3)]


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_rounds_missed_in_an_outage_arrive_later_and_once(monkeypatch, deaf_port, scheme):
    run = Run(scheme, "margin", scheme, {})
    log_rounds(run, ROWS[:1])
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://127.0.0.1:{deaf_port}")
        log_rounds(run, ROWS[1:2])
    log_rounds(run, ROWS[2:])
    log_rounds(run, ROWS, finished=True)
    [found] = client().search_runs([client().get_experiment_by_name(scheme).experiment_id])
    history = client().get_metric_history(found.info.run_id, "accuracy")
    assert sorted((point.step, point.value) for point in history) == [(10, 0), (11, 0.25), (12, 0.5)]


def test_an_address_that_mlflow_cannot_use_is_named(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://me:secret@nowhere")
    with pytest.raises(UserError, match="cannot use unknown://nowhere"):
        client()
