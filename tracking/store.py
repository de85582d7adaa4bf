"""Reaching MLflow's store, and doing without it while it is down."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeVar

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy import create_engine, inspect

from bemps.servers.listening import without_credentials
from bemps.servers.service import DATABASE, is_server, local_store, tracking_uri
from bemps_core.errors import UserError
from bemps_core.progress import log
from bemps_core.storage.atomic import replacing
from bemps_core.storage.home import home

T = TypeVar("T")

COMPARISONS = "comparisons"
_FOR_MODELS = {"mlflow.experimentKind": "custom_model_development"}
"""Or the UI opens an experiment on its view of LLM traces."""
_PAUSE_SECONDS = 120
_failed_at: dict[str, float] = {}


def unless_down(work: Callable[[], T]) -> T | None:
    """Results live in their folder, so MLflow's failure need not stop the work. Nor is it asked again at once."""
    uri = tracking_uri()
    if uri in _failed_at and time.monotonic() - _failed_at[uri] < _PAUSE_SECONDS:
        return None
    try:
        return work()
    except UserError:
        raise
    except Exception as error:  # Each kind of store has its own, and may lack its package.
        if uri not in _failed_at:
            log.warning("MLflow did not take the results (%s). The next run will send them.", _cause(error))
        _failed_at[uri] = time.monotonic()
        return None


@contextmanager
def failing_as(message: str) -> Iterator[None]:
    """For work that the user asked MLflow for, and that cannot wait."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{message} ({_cause(error)}).") from None


def _cause(error: Exception) -> str:
    """Its message could hold a password."""
    return str(getattr(error, "error_code", type(error).__name__))


def artifact_root() -> str:
    return os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT") or (home() / "artifacts").as_uri()


def client() -> MlflowClient:
    return _connect(tracking_uri())


@cache
def _connect(uri: str) -> MlflowClient:
    if os.environ.get("MLFLOW_TRACKING_URI"):
        log.info("Using your MLflow at %s.", without_credentials(uri))
    # Two first starts would race on the database's migrations.
    with FileLock(home() / "mlflow.lock"):
        try:
            if uri == local_store() and not (path := home() / DATABASE).exists():
                _create(path)
            if uri.startswith(("postgresql", "sqlite")):  # MLflow would go on trying for two minutes.
                engine = create_engine(uri, connect_args={"connect_timeout": 5} if uri.startswith("p") else {})
                inspect(engine).get_table_names()
                engine.dispose()
            return MlflowClient(uri, uri)
        except ModuleNotFoundError as error:
            raise UserError(
                f"MLflow needs {error.name} for {without_credentials(uri)}. "
                "For PostgreSQL, install bemps[postgres] and start the address with postgresql+psycopg://."
            ) from error
        except MlflowException as error:
            raise UserError(
                f"MLflow cannot use {without_credentials(uri)}. "
                "Set MLFLOW_TRACKING_URI to an http://, https:// or database address, or unset it."
            ) from error


def _create(path: Path) -> None:
    """MLflow never opens a database whose first migration was cut short."""
    with replacing(path) as temporary:
        SqlAlchemyStore(f"sqlite:///{temporary.as_posix()}", artifact_root()).engine.dispose()


def experiment_id(name: str) -> str:
    """The experiment of this name, created or restored if need be."""
    mlflow = client()
    with FileLock(home() / "mlflow.lock"):
        if (found := mlflow.get_experiment_by_name(name)) is None:
            artifacts = None if is_server(tracking_uri()) else artifact_root()
            return mlflow.create_experiment(name, artifacts, _FOR_MODELS)
    if found.lifecycle_stage == "deleted":
        mlflow.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


def store_mark() -> str:
    """What tells this store from any other, whatever address it is reached by."""
    with failing_as(f"MLflow at {without_credentials(tracking_uri())} fails"):
        return str(client().get_experiment(experiment_id(COMPARISONS)).creation_time)


def check_artifacts() -> None:
    location = client().get_experiment(experiment_id(COMPARISONS)).artifact_location
    with failing_as(f"MLflow's artifacts cannot be written to {location}"), NamedTemporaryFile() as file:
        get_artifact_repository(location, tracking_uri()).log_artifact(file.name, "checks")
