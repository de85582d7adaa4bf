"""Prefect with no set-up: the user's server, that of `bemps serve`, or else one for as long as a flow runs."""

import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, get_client
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_KEY,
    PREFECT_API_URL,
    PREFECT_LOGGING_TO_API_ENABLED,
    get_current_settings,
    temporary_settings,
)

from bemps.servers.listening import LOOPBACK, bypass_proxies, listen, without_credentials
from bemps.servers.processes import start_child, stop_child
from bemps.servers.service import find_service, password
from bemps_core.errors import UserError, Withheld
from bemps_core.progress import log
from bemps_core.storage.home import home, log_file, where_to_look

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

_is_set_up = ContextVar("is_set_up", default=False)
_own_server: "ContextVar[subprocess.Popen[bytes] | None]" = ContextVar("own_server", default=None)


class EmbeddedFlow(Flow[P, R]):
    """A flow that brings its own API when it is called without one."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with prefect_api():
            wait_for_api()
            try:
                return super().__call__(*args, **kwargs)
            except Withheld as error:
                raise (error if FlowRunContext.get() else error.whole) from None


def embedded_flow(run_name: Callable[[], str]) -> Callable[[Callable[P, R]], EmbeddedFlow[P, R]]:
    return lambda function: EmbeddedFlow(function, flow_run_name=run_name)


@contextmanager
def prefect_api() -> Iterator[None]:
    """Point Prefect at an API. Our own is still starting when this returns, so there is time to do other work."""
    if _is_set_up.get():
        yield
        return
    token = _is_set_up.set(True)
    try:
        if configured := get_current_settings().api.url:
            log.info("Using your Prefect server at %s.", without_credentials(configured))
            yield
        elif service := find_service():
            log.info("Using bemps serve at %s.", service.prefect)
            with pointing_at(service.prefect, password()):
                yield
        else:
            with _start_server():
                yield
    finally:
        _is_set_up.reset(token)


@contextmanager
def pointing_at(address: str, secret: str) -> Iterator[None]:
    bypass_proxies()
    settings: dict[Any, Any] = {PREFECT_API_URL: f"{address}/api", PREFECT_API_AUTH_STRING: secret}
    with temporary_settings(settings, restore_defaults=[PREFECT_API_KEY]):
        yield


def start_server(port: int, secret: str, defaults: dict[str, str], *arguments: str) -> "subprocess.Popen[bytes]":
    """The API can register work for a worker to run, so it wants `secret` even of this machine's other users."""
    (folder := home() / "prefect").mkdir(exist_ok=True)
    env = defaults | os.environ | {"PREFECT_HOME": str(folder), "PREFECT_SERVER_API_AUTH_STRING": secret}
    return start_child("bemps.flows.server", port, *arguments, env=env, log=log_file("prefect"))


@contextmanager
def _start_server() -> Iterator[None]:
    with listen(0) as free:
        port, secret = free.getsockname()[1], f"bemps:{secrets.token_urlsafe()}"
    server = start_server(port, secret, _SERVER_SETTINGS)
    token = _own_server.set(server)
    try:
        with (
            pointing_at(f"http://{LOOPBACK}:{port}", secret),
            temporary_settings({PREFECT_LOGGING_TO_API_ENABLED: False}),
        ):
            yield
    finally:
        _own_server.reset(token)
        EventsWorker.drain_all(timeout=30)
        stop_child(server)


def is_embedded() -> bool:
    return _own_server.get() is not None


def wait_for_api() -> None:
    own = _own_server.get()
    # Our server listens almost from its first moment, and a request then waits until it is ready.
    with get_client(httpx_settings={"timeout": 600 if own else 30}, sync_client=True) as client:
        while (error := client.api_healthcheck()) and own and own.poll() is None:
            time.sleep(0.05)
    if error and own:
        raise UserError(f"Prefect's embedded server did not start. {where_to_look('prefect')}") from error
    if error:
        raise UserError(
            f"Your Prefect server at {without_credentials(str(client.api_url))} does not answer. "
            "Start it, or unset PREFECT_API_URL to run without it."
        ) from error
