"""The core's steps as tasks, and a round as a subflow."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import flow

from bemps.flows.cluster import find_cluster
from bemps.tasks import as_task
from bemps_core.round.runner import Runner
from bemps_core.settings import Settings

if TYPE_CHECKING:
    from bemps_core.project.training import Snapshot
    from bemps_core.round.setup import DaskCluster, Recipe
    from bemps_core.round.state import RoundState
    from bemps_core.round.steps import RoundResult


@dataclass(frozen=True)
class PrefectRunner(Runner):
    """It imports torch and MLflow only for a round, so that a scheduled run with nothing to do ends quickly."""

    register_as: str | None = None

    def run(self, step: Callable[..., Any], *arguments: Any, after: Iterable[Any] = ()) -> Any:
        return as_task(step)(*arguments, wait_for=list(after))

    def submit(self, step: Callable[..., Any], *arguments: Any, after: Iterable[Any] = ()) -> Any:
        return as_task(step).submit(*arguments, wait_for=list(after))

    def cluster(self, settings: Settings, cache: Path) -> "DaskCluster | None":
        return find_cluster(settings, cache)

    def round(self, state: "RoundState", recipe: "Recipe", settings: Settings) -> "RoundResult":
        from bemps.flows.workers import member_workers

        with member_workers(recipe, settings) as workers:
            result: RoundResult = run_round.with_options(task_runner=workers.runner)(state, None)
        return result

    def publish(self, snapshot: "Snapshot") -> None:
        from bemps.tasks.project import publish_status, register_model

        publish_status(snapshot)
        if self.register_as and snapshot.training.can_learn:
            # The batch is out, so a failure here is the task's alone.
            register_model(snapshot, self.register_as, return_state=True)


@flow(name="round", flow_run_name="{state.name}", validate_parameters=False, persist_result=False)
def run_round(state: Any, manifest: dict[str, Any] | None) -> Any:
    """From a `RoundState` to its `RoundResult`. A simulation's `manifest` says where MLflow files the figures."""
    from bemps_core.round import steps

    result = steps.run_round(state, PrefectRunner())
    if manifest:
        from bemps.tasks.simulation import log_round

        log_round(manifest, state, result.figures)
    return result
