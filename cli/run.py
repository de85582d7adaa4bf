"""Running simulations for the command line, and printing their comparison."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bemps.cli.display import out, plain, say
from bemps.cli.servers import prefect_and_mlflow
from bemps.servers.service import find_service, is_server, mlflow_address, tracking_uri
from bemps_core.evaluation.comparison import Comparison, Panel, compare
from bemps_core.report.page import columns, progress, scope
from bemps_core.simulation.config import INTRODUCTION, NEXT_STEPS, Case, demo_case
from bemps_core.simulation.folder import REPORT, check_writable, find_results
from bemps_core.simulation.publish import SUMMARY

KEY = "Area is the mean of a learning curve. A difference in area may be chance unless it exceeds its ±."


def run_demo(folder: Path, seeds: int | None) -> None:
    case = demo_case(folder, seeds)
    say(INTRODUCTION)
    run_cases([case], folder)
    out.print(plain(NEXT_STEPS), new_line_start=True)


def run_cases(cases: list[Case], folder: Path, title: str | None = None) -> None:
    is_grid = cases[0].out != folder
    if is_grid:
        check_writable(folder, SUMMARY)
    # Mistakes in the data and the settings are found before a server starts or a model loads.
    checked = [(dataset.kind, settings) for dataset, settings in (case.read() for case in cases)]
    if is_grid:
        from bemps_core.round.setup import make_recipe

        for kind, settings in checked:  # A wrong model in a late variant must not wait for hours.
            make_recipe(settings.without_cluster(), kind)
    with prefect_and_mlflow():
        from bemps import flows

        if is_grid:
            flows.run_grid(cases, folder, title)
        else:
            [case] = cases
            flows.simulate(case.data, case.out, case.settings, case.test, case.origin)
    print_result(compare(find_results([folder])), folder)
    is_up = find_service() or is_server(tracking_uri())
    out.print(plain(f"MLflow: {mlflow_address()}{'' if is_up else ', once bemps serve runs'}"), soft_wrap=True)


def print_result(comparison: Comparison, folder: Path) -> None:
    print_summary(comparison, out)
    out.print(plain(f"Report: {(folder / REPORT).resolve()}"), new_line_start=True, soft_wrap=True)


def print_summary(comparison: Comparison, console: Console) -> None:
    """Print the verdict, then a table for each panel."""
    finding, *qualifications = comparison.sentences
    console.print(Text(" ").join([plain(finding, "bold"), *map(plain, qualifications)]))
    for panel in comparison.panels:
        console.print()
        console.print(plain(panel.title, "bold"), plain(f"({scope(panel)})", "dim"))
        console.print(figures(panel))
        for line in progress(panel):
            console.print(plain(line))
        for line in panel.left_out:
            console.print(plain(line, "yellow"))
    if comparison.leads:
        console.print(plain(KEY, "dim"))


def figures(panel: Panel) -> Table:
    cells = columns(panel)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for heading in cells:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in zip(panel.series, *cells.values(), strict=True):
        table.add_row(*map(plain, row))
    return table
