"""A project on the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Table

from bemps.cli.display import errors, out, plain, say
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status import summary

if TYPE_CHECKING:
    from bemps_core.project.answers.intake import Outcome


def print_outcome(outcome: "Outcome", as_messages: bool = False) -> None:
    """The notes are the command's result, unless it has another."""
    for problem in outcome.problems:
        say(problem, "red")
    for note in outcome.notes:
        (errors if as_messages else out).print(plain(note), soft_wrap=True)
    if outcome.problems:
        unknown = any("is not a class" in problem for problem in outcome.problems)
        say(
            "Any other answers were saved. Correct the file and add it again"
            + (", or use add-labels --new-classes." if unknown else ".")
        )


def print_status(facts: dict[str, Any], report: Path) -> None:
    for section in summary.sections(facts):
        print_lines(
            *(["", section.title] if section.title else [f"{facts['name']}, round {facts['round']}"]), style="bold"
        )
        print_lines(*section.lines)
        if section.table:
            _table(*section.table)
        print_lines(*section.notes, style="dim")
    if report.exists():
        print_lines("", f"Report: {report.resolve()}", style="dim")


def print_classes(state: JournalState) -> None:
    labels, classes = list(state.labels.values()), state.classes
    rows = [[name, f"{labels.count(number):,}", classes.descriptions[number]] for number, name in classes.names.items()]
    _table(["Class", "Labels", "Description"], *rows)


def print_lines(*lines: str, style: str = "") -> None:
    for line in lines:
        out.print(plain(line, style), soft_wrap=True)


def _table(header: Sequence[str], *rows: Sequence[str]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        is_figure = name in summary.FIGURE_COLUMNS
        table.add_column(name, justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out.print(table)
