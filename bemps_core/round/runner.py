"""How steps are run. The order of the steps is written once, for a caller's own process and for Prefect alike."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pathlib import Path

    from bemps_core.project.training import Snapshot
    from bemps_core.round.setup import DaskCluster, Recipe
    from bemps_core.round.state import RoundState
    from bemps_core.round.steps import RoundResult
    from bemps_core.settings import Settings

T = TypeVar("T")


class Runner:
    """Runs each step here and now. A step takes and gives only paths and small values, so it can also be a task."""

    def run(self, step: Callable[..., T], *arguments: Any, after: Iterable[Any] = ()) -> T:
        """`after` has the futures of the steps whose files it reads."""
        return step(*arguments)

    def submit(self, step: Callable[..., T], *arguments: Any, after: Iterable[Any] = ()) -> Any:
        """A future of the step's result."""
        (future := Future[T]()).set_result(step(*arguments))
        return future

    def cluster(self, settings: "Settings", cache: "Path") -> "DaskCluster | None":
        """The other machines that are to train, if there are any."""
        return None

    def round(self, state: "RoundState", recipe: "Recipe", settings: "Settings") -> "RoundResult":
        from bemps_core.round.steps import run_round

        return run_round(state, self)

    def publish(self, snapshot: "Snapshot") -> None:
        """Tell others of a project's round, once its batch is out."""


HERE = Runner()
