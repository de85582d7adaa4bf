"""An MLflow run for each project, curve and report, with the number of labels as the step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow.entities import Metric, Param, RunTag

from bemps.servers.service import tracking_uri
from bemps.tracking.store import COMPARISONS, client, experiment_id, unless_down
from bemps_core.storage.hashing import digest

if TYPE_CHECKING:
    from bemps_core.project.journal.events import GoldScore
    from bemps_core.project.training import Training

_found: dict[tuple[str, str], Any] = {}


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

    def send() -> None:
        info = find_run(run)
        logged = {point.value for point in client().get_metric_history(info.run_id, "round")}
        metrics = [
            Metric(name, float(value), info.start_time + row["round"], row["n_labels"])
            for row in rows
            if row["round"] not in logged
            # The UI's comparison opens on the first metric.
            for name, value in sorted(row.items(), key=lambda item: item[0] in ("round", "n_labels"))
            if name not in ("dataset", "strategy", "seed")
        ]
        if metrics:
            client().log_batch(info.run_id, metrics)
        if finished and (metrics or info.status != "FINISHED"):
            client().set_terminated(info.run_id)

    _send(send)


def log_gold(run: Run, scores: Sequence["GoldScore"]) -> None:
    """Log the measurements on a kept gold set that MLflow does not have yet. Their timestamps number them."""

    def send() -> None:
        info = find_run(run)
        logged = {point.timestamp for point in client().get_metric_history(info.run_id, "gold_n")}
        for moment, score in enumerate(scores, info.start_time):
            if moment not in logged and (figures := score.figures) and figures["n"]:
                names = "accuracy", "low", "high", "f1_macro", "n"
                metrics = [Metric(f"gold_{name}", float(figures[name]), moment, score.labels) for name in names]
                client().log_batch(info.run_id, metrics)

    if scores:
        _send(send)


def log_files(run: Run, files: Sequence[Path]) -> str:
    """Returns the page of the run's experiment in the UI, or "" in an outage."""

    def send() -> str:
        info = find_run(run)
        for file in files:
            client().log_artifact(info.run_id, str(file))
        client().set_terminated(info.run_id)
        return f"#/experiments/{info.experiment_id}/runs?workflowType=machine_learning"

    return _send(send) or ""


def find_run(run: Run) -> Any:
    """Its `RunInfo`. MLflow cannot change a parameter, so one that has changed gets a tag `latest.NAME`."""
    key, params = digest(run.owner, run.name), {name: str(value) for name, value in run.params.items()}
    if (known := (tracking_uri(), digest(key, params))) in _found:
        return _found[known]
    experiment = experiment_id(run.experiment)
    matches = client().search_runs([experiment], f"tags.bemps_key = '{key}'", max_results=1)
    found = matches[0] if matches else client().create_run(experiment, run_name=run.name, tags={"bemps_key": key})
    first, tags = found.data.params, found.data.tags
    new = [Param(name, value) for name, value in params.items() if name not in first]
    changed = [
        RunTag(f"latest.{name}", value)
        for name, value in params.items()
        if tags.get(f"latest.{name}", first.get(name, value)) != value
    ]
    if new or changed:
        client().log_batch(found.info.run_id, params=new, tags=changed)
    return _found.setdefault(known, found.info)


def project_run(training: "Training") -> Run:
    state, settings = training.state, training.settings
    params = {name: value for name, value in training.recipe.description.items() if name not in ("start", "initial")}
    params |= settings.pick("preset", "random_share", "focus", "budget")
    params |= {"strategy": training.strategy, "seed": training.seed}
    params |= {"rows": state.rows, "data_hash": training.data_hash}
    return Run(f"{state.name} {state.id[:8]}", state.name, state.id, params)


def curve_run(manifest: Mapping[str, Any], strategy: str, seed: int) -> Run:
    return _run(manifest, f"{strategy} · seed {seed}", strategy=strategy, seed=seed)


def report_run(manifest: Mapping[str, Any]) -> Run:
    return _run(manifest, "report")


def comparison_run(out: Path, title: str | None) -> Run:
    return Run(COMPARISONS, title or out.resolve().name, str(out.resolve()), {})


def _send(work: Callable[[], str | None]) -> str | None:
    sent = unless_down(lambda: work() or "")
    if sent is None:
        _found.clear()  # Someone may have deleted the run.
    return sent


def _run(manifest: Mapping[str, Any], name: str, **params: Any) -> Run:
    title = " · ".join(filter(None, [manifest["variant"], name]))
    params |= manifest["settings"] | {"data_hash": manifest["data_hash"]}
    return Run(manifest["dataset"], title, manifest["id"], params)
