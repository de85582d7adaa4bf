"""What a run leaves in Prefect for a person to act on. That server is shared: no text of a row may get here."""

import re
from collections.abc import Sequence
from pathlib import Path

from prefect.artifacts import create_markdown_artifact

from bemps.servers.service import mlflow_address
from bemps.tasks import step
from bemps_core.errors import counted
from bemps_core.project.project import Project
from bemps_core.project.status import status_of, summary
from bemps_core.settings import Settings


@step
def post_status(path: Path, settings: Settings, news: Sequence[str]) -> None:
    """`news` is what this run did."""
    state = (project := Project(path)).journal.read()
    facts, folder = status_of(state, settings), project.path.resolve()
    files = [
        f"- {_code(folder / project.batches.name / sheet.name)}: {counted(len(state.waiting(sheet)), 'row')} to answer"
        for sheet in state.open_files
    ]
    classes = ", ".join(f"{name} {count:,}" for name, count in facts["classes"].items())
    status = [
        summary.progress(facts),
        *summary.coverage(facts),
        *summary.headline(facts),
        *([f"Labels: {classes}."] if classes else []),
    ]
    page = project.mlflow_page.read_text() if project.mlflow_page.exists() else ""
    parts = [
        *map(_text, news),
        *(
            ["### Open files", "\n".join(files), f"Answers go in {_code(folder / project.inbox.name)}."]
            if files
            else []
        ),
        "### Status",
        *map(_text, [*status, *facts["advice"]]),
        _links(page, project.report),
    ]
    _post(f"{state.name}-{state.id[:8]}", f"{state.name}, round {state.round}", parts)


def post_comparison(name: str, sentences: Sequence[str], report: Path, page: str) -> None:
    _post(name, name, [*map(_text, sentences), _links(page, report)])


def _post(key: str, title: str, parts: Sequence[str]) -> None:
    key = re.sub("[^a-z0-9]+", "-", f"bemps-{key}".lower())
    create_markdown_artifact("\n\n".join([f"## {_text(title)}", *parts]), key, _text(title))


def _links(page: str, report: Path) -> str:
    where = f" The report is {_code(report.resolve())}." if report.exists() else ""
    return f"[Open in MLflow](<{mlflow_address()}/{page}>).{where}"


def _text(text: str) -> str:
    """Markdown that shows this and does nothing else. An entity also keeps an address from becoming a link."""
    return re.sub(r"[][\\`*_<>&|~#!@]|:(?=/)|(?<=www)\.", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def _code(path: Path) -> str:
    text = " ".join(str(path).splitlines())
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {text} {fence}"
