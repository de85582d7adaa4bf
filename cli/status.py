"""A project on the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bemps.cli.display import errors, out, plain, print_table, say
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
        heading = ["", section.title] if section.title else [f"{facts['name']}, round {facts['round']}"]
        print_lines(*heading, style="bold")
        print_lines(*section.lines)
        if section.table:
            print_table(section.table[0], section.table[1:], texts=1 if section.name == "classes" else 2)
        print_lines(*section.notes, style="dim")
    if report.exists():
        print_lines("", f"Report: {report.resolve()}", style="dim")


def print_classes(state: JournalState) -> None:
    labels, classes = list(state.labels.values()), state.classes
    rows = [[name, f"{labels.count(number):,}", classes.descriptions[number]] for number, name in classes.names.items()]
    print_table(["Class", "Labels", "Description"], rows, texts=3)


def print_lines(*lines: str, style: str = "") -> None:
    for line in lines:
        out.print(plain(line, style), soft_wrap=True)
