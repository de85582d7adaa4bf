"""The tasks that give MLflow a project's round."""

from bemps.tasks import step
from bemps.tracking.runs import log_files, log_gold, log_rounds, project_run
from bemps_core.project.project import Project
from bemps_core.project.status import status_of
from bemps_core.project.training import Snapshot
from bemps_core.storage.atomic import write_text


@step
def publish_status(snapshot: Snapshot) -> None:
    """The report, and every estimate that it lacks."""
    project, run = snapshot.training.project, project_run(snapshot.training)
    trend = status_of(project.journal.read(), snapshot.settings)["trend"]
    log_rounds(run, [{"round": point.pop("number"), "n_labels": point.pop("labels"), **point} for point in trend])
    log_gold(run, project.journal.read().gold_scores)
    write_text(project.mlflow_page, log_files(run, [project.report] * project.report.exists()))


@step
def register_model(snapshot: Snapshot, name: str) -> None:
    from bemps.tracking import models

    if snapshot.settings.preset == "best":
        with Project(snapshot.path).trained() as training:
            model = training.measured_model
    else:
        model = snapshot.training.measured_model
    models.register_model(model, project_run(snapshot.training), name)
