"""A project on the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Table

from bemps.cli.display import errors, out, plain, say
from bemps_core.errors import counted
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status import summary

if TYPE_CHECKING:
    from bemps_core.project.answers.intake import Outcome

_MOST_LISTED = 10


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
    print_lines(f"{facts['name']}, round {facts['round']}: {summary.progress(facts)}", *summary.coverage(facts))
    print_lines(*(f"Waiting for {counted(rows, 'row')} of {name}." for name, rows in facts["open"].items()), "")
    print_lines(*summary.headline(facts), style="bold")
    if len(trend := facts["trend"][-6:]) > 1:
        print_lines(
            "By labels: " + ", ".join(f"{point['accuracy']:.0%} at {point['labels']:,}" for point in trend) + "."
        )
    if rows := summary.class_rows(facts):
        width = len(summary.CLASS_HEADER) if facts["estimate"] else 2
        _table(summary.CLASS_HEADER[:width], [row[:width] for row in rows])
        if any("too few" in row for row in rows):
            print_lines(summary.TOO_FEW, style="dim")
    if (disagreements := facts["disagreements"]) or facts["agreement"]:
        print_lines("", summary.agreement(facts) or "Answers that disagree:")
        print_lines(*(f"  {summary.disagreement(one)}" for one in disagreements[:_MOST_LISTED]))
        if len(disagreements) > _MOST_LISTED:
            print_lines(f"  and {len(disagreements) - _MOST_LISTED:,} more, in --json and the report")
    print_lines("", *facts["advice"])
    if report.exists():
        print_lines(f"Report: {report.resolve()}", style="dim")


def print_classes(state: JournalState) -> None:
    labels, classes = list(state.labels.values()), state.classes
    rows = [[name, f"{labels.count(number):,}", classes.descriptions[number]] for number, name in classes.names.items()]
    _table(["Class", "Labels", "Description"], rows)


def print_lines(*lines: str, style: str = "") -> None:
    for line in lines:
        out.print(plain(line, style), soft_wrap=True)


def _table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, justify="left" if name in ("Class", "Description") else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out.print(table, new_line_start=True)
