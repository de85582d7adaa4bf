"""`bemps serve`: Prefect's server, a worker and MLflow's UI, which start together and end together."""

import os
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import httpx
from prefect import get_client
from prefect.settings import get_current_settings

from bemps.deployments.registering import find_pool, online_workers
from bemps.flows.embedded import pointing_at, start_server
from bemps.servers.listening import LOOPBACK, listen, without_credentials
from bemps.servers.processes import start_child, stop_child
from bemps.servers.service import (
    WORK_POOL,
    Service,
    announce,
    is_server,
    mlflow_address,
    password,
    sole_service,
    tracking_uri,
    withdraw,
)
from bemps_core.errors import UserError
from bemps_core.storage.home import home, log_file, where_to_look

_START_SECONDS = 600
_TITLES = {"prefect": "Prefect's server", "mlflow": "MLflow's UI", "worker": "The worker"}
_SERVER_SETTINGS = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "20",
    "PREFECT_SERVER_DEPLOYMENTS_CONCURRENCY_SLOT_WAIT_SECONDS": "5",
    # Kept in memory, a lease would be forgotten in a restart, and its project's one slot never be freed.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
}


class Children:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._processes = stack, dict[str, "subprocess.Popen[bytes]"]()

    def add(self, name: str, process: "subprocess.Popen[bytes]") -> None:
        self._processes[name] = process
        self._stack.callback(stop_child, process, 30)

    def check(self) -> None:
        for name, process in self._processes.items():
            if (status := process.poll()) is not None:
                cause = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
                raise UserError(f"{_TITLES[name]} {cause}, so the rest is stopped too. {where_to_look(name)}")

    def wait_for(self, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise UserError(f"{_TITLES[name]} did not start in {_START_SECONDS} s. {where_to_look(name)}")
            time.sleep(0.2)


@contextmanager
def serving(prefect_port: int, mlflow_port: int) -> Iterator[tuple[Service, Children]]:
    """Yields once all are healthy. An MLflow server of the user's takes the place of ours."""
    if configured := get_current_settings().api.url:
        raise UserError(
            f"The other commands would use your Prefect server at {without_credentials(configured)}. "
            f"Unset PREFECT_API_URL, or give that server a worker: prefect worker start --pool {WORK_POOL}"
        )
    with sole_service(), ExitStack() as stack:
        children, secret, store = Children(stack), password(), tracking_uri()
        with listen(prefect_port, "--prefect-port") as one:
            prefect_port, mlflow = one.getsockname()[1], mlflow_address()
            if not is_server(store):
                with listen(mlflow_port, "--mlflow-port") as other:
                    mlflow = f"http://{LOOPBACK}:{(mlflow_port := other.getsockname()[1])}"
        service = Service(f"http://{LOOPBACK}:{prefect_port}", mlflow, store)
        env = os.environ | {"BEMPS_HOME": str(home())}

        own = {"PREFECT_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui")}
        own["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = service.prefect
        children.add("prefect", start_server(prefect_port, secret, _SERVER_SETTINGS | own, "ui"))
        if not is_server(store):
            children.add("mlflow", start_child("bemps.tracking.server", mlflow_port, env=env, log=log_file("mlflow")))
            children.wait_for("mlflow", lambda: _answers(f"{mlflow}/api/2.0/mlflow/experiments/search?max_results=1"))
        children.wait_for("prefect", lambda: _answers(f"{service.prefect}/api/ready"))

        with pointing_at(service.prefect, secret), get_client(sync_client=True) as client:
            find_pool(client, WORK_POOL)
            announce(service)
            stack.callback(withdraw)
            name, env = f"bemps-{uuid.uuid4().hex[:8]}", _worker_environment(service, secret)
            children.add("worker", start_child("bemps.deployments.worker", name, env=env, log=log_file("worker")))
            children.wait_for("worker", lambda: name in online_workers(client, WORK_POOL))
        yield service, children


def _worker_environment(service: Service, secret: str) -> dict[str, str]:
    own = {"BEMPS_HOME": str(home()), "PREFECT_API_URL": f"{service.prefect}/api", "PREFECT_API_AUTH_STRING": secret}
    return {"PREFECT_WORKER_QUERY_SECONDS": "2"} | os.environ | own | {"PREFECT_HOME": str(home() / "prefect")}


def _answers(address: str) -> bool:
    try:
        return httpx.get(address, timeout=2, trust_env=False).is_success
    except httpx.TransportError:
        return False
