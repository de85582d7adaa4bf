"""An MLflow run for each strategy and seed, with the number of labels as the step."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from bemps.tracking.store import client, experiment_id, tracking_uri
from bemps_core.hashing import digest
from bemps_core.progress import log

_found: dict[tuple[str, str], Any] = {}
_warned: set[str] = set()


@dataclass(frozen=True)
class Run:
    """All that is needed to find a run again, or to create it."""

    experiment: str
    name: str
    owner: str
    """The id of the simulation that it belongs to."""
    params: Mapping[str, Any]


def log_rounds(run: Run, rows: Sequence[Mapping[str, Any]], finished: bool = False) -> None:
    """Log the rounds that MLflow does not have yet, so that replaying a curve is harmless."""
    with _survive_outage():
        info = _find(run)
        logged = {point.value for point in client().get_metric_history(info.run_id, "round")}
        metrics = [
            Metric(name, float(value), info.start_time + row["round"], row["n_labels"])
            for row in rows
            if row["round"] not in logged
            for name, value in row.items()
            if name not in ("dataset", "strategy", "seed")
        ]
        if metrics:
            client().log_batch(info.run_id, metrics)
        if finished and (metrics or info.status != "FINISHED"):
            client().set_terminated(info.run_id)


def log_files(run: Run, files: Sequence[Path]) -> None:
    with _survive_outage():
        run_id = _find(run).run_id
        for file in files:
            client().log_artifact(run_id, str(file))
        client().set_terminated(run_id)


def _find(run: Run) -> Any:
    key = digest(run.owner, run.name)
    if (known := _found.get((tracking_uri(), key))) is not None:
        return known
    experiment = experiment_id(run.experiment)
    if matches := client().search_runs([experiment], f"tags.bemps_key = '{key}'", max_results=1):
        info = matches[0].info
    else:
        info = client().create_run(experiment, run_name=run.name, tags={"bemps_key": key}).info
        client().log_batch(info.run_id, params=[Param(name, str(value)) for name, value in run.params.items()])
    return _found.setdefault((tracking_uri(), key), info)


@contextmanager
def _survive_outage() -> Iterator[None]:
    """Results live in the simulation's folder, so MLflow's failure need not stop the work."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in _warned:
            _warned.add(error.error_code)
            log.warning("MLflow did not take the results (%s). Run again later to send them.", error.error_code)
