"""The tasks of `bemps deploy --check`."""

from tempfile import TemporaryFile

from bemps.tasks import step
from bemps.tracking.store import check_artifacts, store_mark
from bemps_core.errors import UserError
from bemps_core.project.project import Project
from bemps_core.round.setup import make_recipe
from bemps_core.settings import Settings


@step
def check_project(path: str, drop_folder: str) -> str:
    """Gives the kind of its data."""
    for folder in filter(None, (path, drop_folder)):
        try:
            TemporaryFile(dir=folder).close()
        except OSError:
            raise UserError(f"The worker cannot write to {folder}. Share it under that path.") from None
    return Project(path).journal.read().layout.kind


@step
def check_model(settings: Settings, kind: str) -> None:
    """Downloads it if need be, and sees that there is a GPU if one is wanted here."""
    make_recipe(settings.without_cluster().resolved(kind), kind)


@step
def check_mlflow(expected: str) -> None:
    if store_mark() != expected:
        raise UserError(
            "The worker has another MLflow store, so you would not see its results. Give both the same "
            "MLFLOW_TRACKING_URI, such as with --job-variable env.MLFLOW_TRACKING_URI=ADDRESS."
        )
    check_artifacts()
