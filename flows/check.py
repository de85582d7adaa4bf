"""A small flow that shows whether a pool's workers have what the others need."""

from prefect import flow

from bemps.flows.cluster import find_cluster
from bemps.tasks.check import check_mlflow, check_model, check_project
from bemps_core.project.project import Project
from bemps_core.settings import Settings


@flow(name="check", flow_run_name="check of the workers")
def check_worker(store_mark: str, project: str = "", drop_folder: str = "", dask_address: str = "") -> None:
    """Confirm that this worker sees the project, the model and MLflow. Start it with bemps deploy --check."""
    settings, kind, cache = Settings(dask_address=dask_address) if dask_address else Settings(), "text", None
    if project:
        kind, folder = check_project(project, drop_folder), Project(project)
        settings, cache = folder.settings(settings), folder.cache
    find_cluster(settings, cache)
    check_model(settings, kind)
    check_mlflow(store_mark)
