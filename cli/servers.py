"""Starting what a flow needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bemps.cli.display import say, showing_progress
from bemps_core.errors import UserError
from bemps_core.storage.home import where_to_look
from bemps_core.trust import require_trusted_working_folder

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient


@contextmanager
def prefect_and_mlflow() -> Iterator[None]:
    say("Starting Prefect and MLflow.", "dim")
    with _prefect():
        from bemps.tracking.store import client, unless_down

        unless_down(client)  # Its database is set up, and torch imported, while Prefect's server starts.
        yield


@contextmanager
def prefect_client() -> Iterator["SyncPrefectClient"]:
    with _prefect():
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

    with showing_progress(), prefect_api():
        try:
            yield
        except PrefectHTTPStatusError as error:
            status = error.response.status_code
            fix = "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY." if status == 401 else error.response.text[:300]
            fix = where_to_look("prefect") if status >= 500 and is_embedded() else fix
            raise UserError(f"Prefect's server refused a request ({status}). {fix}") from error
        except TransportError as error:
            raise UserError("Prefect's server stopped answering. What was saved is kept; run it again.") from error
