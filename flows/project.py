"""A project's advance: take in the answers, run a round, write the next batch, end."""

from pathlib import Path

from bemps.flows import names
from bemps.flows.embedded import embedded_flow
from bemps.flows.round import PrefectRunner
from bemps.tasks.artifacts import post_status
from bemps_core.project.batches import Request
from bemps_core.project.project import Project
from bemps_core.settings import Settings


@embedded_flow(names.of_project)
def advance(
    project: str | Path,
    settings: Settings | None = None,
    new: bool = False,
    search: str | None = None,
    second_look: bool = False,
    to_page: bool = False,
    audit: int | None = None,
    new_rows: bool = False,
) -> list[Path]:
    """Return the files of the next batch, or of those still open unless `new` or another kind of batch is asked for.

    What `settings` sets wins over the project's own, for this round. `to_page` queues the batch for `bemps label`.
    """
    request, job = Request(new, search, second_look, to_page, audit, new_rows), Project(project)
    files = job.advance(settings := job.settings(settings), request, PrefectRunner())
    post_status(job.path, settings, [])
    return files


def keep_up(path: Path, flags: Settings, new: bool, drop_folder: Path | None, register_as: str | None) -> list[Path]:
    """The body of a scheduled flow. Returns the files of the batch that it issued, if any."""
    job = Project(path)
    outcome, files = job.keep_up(settings := job.settings(flags), new, drop_folder, PrefectRunner(register_as))
    if not files:
        job.publish_missed(settings, PrefectRunner())
    post_status(job.path, settings, outcome.notes)
    return files
