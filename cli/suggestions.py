"""The commands that give a project a machine's labels."""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer
from typer import Argument, Option

from bemps.cli import options
from bemps.cli.project import Folder, open_project
from bemps_core.data.reading import Reading
from bemps_core.errors import UserError

commands = typer.Typer()

Source = Annotated[str | None, Option(metavar="NAME", help="What to call these suggestions.")]


@commands.command()
def add_suggestions(
    project: Folder,
    file: Annotated[str | None, Argument(metavar="[FILE]", help="It has the rows' ids or their texts.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable. It holds suggestions, and names their source.")
    ] = None,
    source: Source = None,
    drop: Annotated[str | None, Option(metavar="NAME", help="Forget this source's suggestions instead.")] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
) -> None:
    """Take in labels from a language model, rules or an old system. They teach the model, and never count as truth."""
    from bemps.cli.status import print_lines

    if file and drop is None:
        print_lines(
            *open_project(project).add_suggestions(file, column or [], source, Reading(sheet, header, encoding))
        )
    elif drop is not None and not (file or column or source):
        print_lines(open_project(project).drop_suggestions(drop))
    else:
        raise UserError("Give a FILE of suggestions, or --drop NAME alone.")


@commands.command()
def suggest(
    project: Folder,
    url: Annotated[str, Option(metavar="URL", help="Of an OpenAI-compatible server, as in http://localhost:8000/v1.")],
    llm: Annotated[str, Option(metavar="NAME", help="The language model, as the server calls it.")],
    rows: Annotated[int, Option(metavar="N", help="The size of the random sample to ask about.")] = 1000,
    source: Source = None,
    per_minute: Annotated[float | None, Option(metavar="N", help="Send at most so many requests a minute.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not wait for a yes before sending rows.")] = False,
) -> None:
    """Ask a language model for suggestions. Its key, if it needs one, goes in the variable BEMPS_LLM_KEY."""
    from bemps.cli.display import say, showing_progress
    from bemps.cli.status import print_lines
    from bemps_core.project.suggestions.asking import Question

    def confirm(plan: str) -> None:
        say(plan)
        if sys.stdin and sys.stdin.isatty() and not yes and not typer.confirm("Send them?", err=True):
            raise UserError("Nothing was sent.")
        stack.enter_context(showing_progress())

    with ExitStack() as stack:
        notes = open_project(project).suggest(Question(url, llm, rows, source, per_minute), confirm)
    print_lines(*notes)
