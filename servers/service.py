"""How the other commands find a running `bemps serve`, and MLflow's store."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from bemps.servers.listening import LOOPBACK, without_credentials
from bemps_core.storage.atomic import sole, write_secret
from bemps_core.storage.home import home

PREFECT_PORT, MLFLOW_PORT, WORK_POOL = 4200, 5050, "bemps"
"""MLflow's usual port, 5000, is taken on every Mac."""
DATABASE = "mlflow.db"


@dataclass(frozen=True)
class Service:
    prefect: str
    mlflow: str
    """The addresses of the two UIs."""
    store: str
    """MLflow's tracking URI, which may hold a password."""


def password_file() -> Path:
    return home() / "password"


def password() -> str:
    """As `user:password`, which is what Prefect's sign-in page takes."""
    if not password_file().exists():
        write_secret(password_file(), f"bemps:{secrets.token_urlsafe()}\n")
    return password_file().read_text().strip()


@contextmanager
def sole_service() -> Iterator[None]:
    """The lock outlives no process, so it says whether `service.json` still holds."""

    def refusal() -> str:
        where = f", with Prefect at {service.prefect}" if (service := find_service()) else ""
        return f"bemps serve is running already{where}."

    with sole(home() / "service.lock", refusal):
        withdraw()
        yield


def announce(service: Service) -> None:
    write_secret(home() / "service.json", json.dumps(asdict(service)))


def withdraw() -> None:
    (home() / "service.json").unlink(missing_ok=True)


def find_service() -> Service | None:
    try:
        service = Service(**json.loads((home() / "service.json").read_bytes()))
        with FileLock(home() / "service.lock").acquire(blocking=False):
            withdraw()
    except Timeout:
        return service
    except FileNotFoundError:
        pass
    return None


def tracking_uri() -> str:
    """Where MLflow keeps things: the user's store, the service's, or SQLite in `BEMPS_HOME`."""
    if configured := os.environ.get("MLFLOW_TRACKING_URI"):
        return configured
    return service.store if (service := find_service()) else local_store()


def local_store() -> str:
    return f"sqlite:///{(home() / DATABASE).as_posix()}"


def is_server(uri: str) -> bool:
    """Rather than a database."""
    return uri.startswith(("http://", "https://", "databricks"))


def mlflow_address() -> str:
    """Of the UI that shows the store, or will once `bemps serve` runs."""
    if is_server(uri := tracking_uri()):
        return without_credentials(uri).rstrip("/")
    return service.mlflow if (service := find_service()) else f"http://{LOOPBACK}:{MLFLOW_PORT}"
