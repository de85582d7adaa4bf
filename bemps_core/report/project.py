"""A project's report: one page that needs no network, and holds none of the rows' text.

It is written again whenever the status changes or is shown, so it draws its own curve and imports little.
"""

from contextlib import suppress
from datetime import datetime
from importlib.resources import files
from typing import Any

from bemps_core.project.folder import ProjectFolder
from bemps_core.project.status import status_of, summary
from bemps_core.project.suggestions.store import SuggestionStore
from bemps_core.report import template
from bemps_core.settings import Settings
from bemps_core.storage.atomic import write_text


def write_project_report(project: ProjectFolder, settings: Settings) -> dict[str, Any]:
    """Gives the status that it shows. That is still wanted where the report cannot be written, as in an archive."""
    facts = status_of(project.journal.read(), settings, suggestions=SuggestionStore(project))
    page = template("project.html").render(
        facts=facts,
        sections=summary.sections(facts, most_disagreements=None),
        curve=summary.curve(facts),
        in_words=summary.point_in_words,
        css=(files("bemps_core.report") / "page.css").read_text("utf-8"),
        written=f"{datetime.now().astimezone():%Y-%m-%d at %H:%M %Z}",
    )
    with suppress(OSError):
        write_text(project.report, page)
    return facts
