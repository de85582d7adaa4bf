"""Prefect with no set-up: the user's server if they have one, or else our own on SQLite in `BEMPS_HOME`."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, get_client
from prefect.events.worker import EventsWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_KEY,
    PREFECT_API_URL,
    PREFECT_LOGGING_TO_API_ENABLED,
    get_current_settings,
    temporary_settings,
)

from bemps_core.errors import UserError
from bemps_core.home import home
from bemps_core.progress import log, without_credentials

P = ParamSpec("P")
R = TypeVar("R")

# On SQLite, the background writers lock the database and stall every run. Task runs are still recorded,
# once a minute and when the server stops.
_SERVER_SETTINGS = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "10000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "60",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
}

_own_server: ContextVar[bool | None] = ContextVar("own_server", default=None)
"""Within `prefect_api`, whether the server is ours."""


class EmbeddedFlow(Flow[P, R]):
    """A flow that brings its own API when it is called without one."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with prefect_api():
            _wait_for_api()
            return super().__call__(*args, **kwargs)


@contextmanager
def prefect_api() -> Iterator[None]:
    """Point Prefect at an API. Our own is still starting when this returns, so there is time to do other work."""
    if _own_server.get() is not None:
        yield
        return
    configured = get_current_settings().api.url
    token = _own_server.set(not configured)
    try:
        if configured:
            log.info("Using your Prefect server at %s.", without_credentials(configured))
            yield
        else:
            with _start_server():
                yield
    finally:
        _own_server.reset(token)


@contextmanager
def _start_server() -> Iterator[None]:
    # The API can register work for a worker to run, so other users of this machine must not reach it.
    password = f"bemps:{secrets.token_urlsafe()}"
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if "127.0.0.1" not in bypassed and bypassed != "*":
        os.environ["no_proxy"] = f"{bypassed},127.0.0.1".lstrip(",")
    folder = home() / "prefect"
    folder.mkdir(exist_ok=True)
    own = {"PREFECT_HOME": str(folder), "PREFECT_SERVER_API_AUTH_STRING": password}
    with (
        (folder / "server.log").open("a") as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "bemps.flows.server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=_SERVER_SETTINGS | os.environ | own,
            # Ctrl-C must leave it up for long enough to record that the flow was interrupted.
            start_new_session=True,
        ) as server,
    ):
        assert server.stdin
        assert server.stdout
        if not (port := server.stdout.readline().strip().decode()):
            raise _failed_to_start()
        settings: dict[Any, Any] = {
            PREFECT_API_URL: f"http://127.0.0.1:{port}/api",
            PREFECT_API_AUTH_STRING: password,
            PREFECT_LOGGING_TO_API_ENABLED: False,
        }
        try:
            with temporary_settings(settings, restore_defaults=[PREFECT_API_KEY]):
                yield
        finally:
            EventsWorker.drain_all(timeout=30)
            server.stdin.close()


def _wait_for_api() -> None:
    own = _own_server.get()
    # Our server listens from its first moment, so this one request waits until it is ready.
    with get_client(httpx_settings={"timeout": 600 if own else 30}, sync_client=True) as client:
        error = client.api_healthcheck()
    if error and own:
        raise _failed_to_start() from error
    if error:
        raise UserError(
            f"Your Prefect server at {without_credentials(str(client.api_url))} does not answer. "
            "Start it, or unset PREFECT_API_URL to run without it."
        ) from error


def _failed_to_start() -> UserError:
    return UserError(f"Prefect's embedded server did not start. See {home() / 'prefect' / 'server.log'}.")
