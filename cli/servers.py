"""Starting what a flow needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from bemps.cli.display import say, showing_progress


@contextmanager
def prefect_and_mlflow() -> Iterator[None]:
    # A failure reaches the user once, as the exception, and not also through Prefect's log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    say("Starting Prefect and MLflow.", "dim")
    from bemps.flows.embedded import prefect_api

    with showing_progress(), prefect_api():
        from bemps.tracking.store import client

        client()  # Its database is set up, and torch imported, while Prefect's server starts.
        yield
