"""Running simulations for the command line."""

from pathlib import Path

from bemps.cli.display import out, plain, say
from bemps.cli.servers import prefect_and_mlflow
from bemps.cli.summary import print_summary
from bemps_core.evaluation.comparison import Comparison, compare
from bemps_core.service import find_service, is_server, mlflow_address, tracking_uri
from bemps_core.simulation.case import Case
from bemps_core.simulation.demo import INTRODUCTION, NEXT_STEPS, demo_case
from bemps_core.simulation.folder import REPORT, check_writable, find_results
from bemps_core.simulation.publish import SUMMARY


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
