"""The tasks before and after a project's round."""

from pathlib import Path

from bemps.tasks.step import step
from bemps.tracking.projects import project_run
from bemps.tracking.runs import log_files, log_rounds
from bemps_core.project import inbox
from bemps_core.project.folder import Project
from bemps_core.project.intake import Outcome
from bemps_core.project.plan import Plan
from bemps_core.report.project import write_project_report
from bemps_core.rounds.state import RoundState
from bemps_core.settings import Settings


@step
def take_in_answers(project: Project) -> Outcome:
    return inbox.collect(project)


@step
def plan_batch(plan: Plan, search: str | None, second_look: bool) -> RoundState | None:
    return plan.fill(search, second_look)


@step
def issue_batch(plan: Plan) -> list[Path]:
    return plan.issue()


@step
def publish_status(project: Project, settings: Settings) -> None:
    """Write the report, and give MLflow every estimate that it lacks."""
    trend = write_project_report(project, settings)["trend"]
    run = project_run(project.journal.read(), settings)
    log_rounds(run, [{"round": point.pop("number"), "n_labels": point.pop("labels"), **point} for point in trend])
    log_files(run, [project.report])
