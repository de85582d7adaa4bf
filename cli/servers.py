"""Starting what a flow needs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bemps.cli.display import say, showing_progress
from bemps_core.errors import UserError
from bemps_core.round.runner import HERE, Runner
from bemps_core.storage.home import where_to_look
from bemps_core.trust import require_trusted_working_folder

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

    from bemps_core.round.setup import DaskCluster, Recipe
    from bemps_core.round.state import RoundState
    from bemps_core.round.steps import RoundResult
    from bemps_core.settings import Settings


class OnDemandRunner(Runner, ExitStack):
    """Starts Prefect, which takes seconds, only for a round whose workers are other processes. Use it in a `with`."""

    def cluster(self, settings: "Settings", cache: Path) -> "DaskCluster | None":
        """A project must give its results long after its cluster has gone."""
        if not settings.dask_address:
            return None
        try:
            return self._flows.cluster(settings, cache)
        except UserError as error:
            say(f"{error} This time the model is trained without the cluster.", "yellow")
            return None

    def round(self, state: "RoundState", recipe: "Recipe", settings: "Settings") -> "RoundResult":
        runner = self._flows if recipe.cluster or recipe.learner.is_network else HERE
        return runner.round(state, recipe, settings)

    @cached_property
    def _flows(self) -> Runner:
        say("Starting Prefect.", "dim")
        self.enter_context(_prefect())
        from bemps.flows.embedded import wait_for_api
        from bemps.flows.round import PrefectRunner

        wait_for_api()
        return PrefectRunner()


@contextmanager
def prefect_and_mlflow() -> Iterator[None]:
    say("Starting Prefect and MLflow.", "dim")
    with showing_progress(), _prefect():
        from bemps.tracking.store import client, unless_down

        unless_down(client)  # Its database is set up, and torch imported, while Prefect's server starts.
        yield


@contextmanager
def prefect_client() -> Iterator["SyncPrefectClient"]:
    with showing_progress(), _prefect():
        from prefect import get_client

        from bemps.flows.embedded import wait_for_api

        wait_for_api()
        with get_client(sync_client=True) as client:
            yield client


@contextmanager
def _prefect() -> Iterator[None]:
    require_trusted_working_folder()
    # A failure reaches the user once, as the exception, and not also through Prefect's log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from httpx import TransportError
    from prefect.exceptions import PrefectHTTPStatusError

    from bemps.flows.embedded import is_embedded, prefect_api

    with prefect_api():
        try:
            yield
        except PrefectHTTPStatusError as error:
            status = error.response.status_code
            fix = "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY." if status == 401 else error.response.text[:300]
            fix = where_to_look("prefect") if status >= 500 and is_embedded() else fix
            raise UserError(f"Prefect's server refused a request ({status}). {fix}") from error
        except TransportError as error:
            raise UserError("Prefect's server stopped answering. What was saved is kept; run it again.") from error
