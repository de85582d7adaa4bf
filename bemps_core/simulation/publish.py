"""Writing the report of one simulation, or the comparison of several."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bemps_core import __version__
from bemps_core.evaluation.comparison import Comparison, compare
from bemps_core.report.page import render
from bemps_core.simulation.folder import CURVES, FORMAT, REPORT, SimulationFolder, check_writable, find_results
from bemps_core.storage.atomic import replacing, write_text

SUMMARY, MATRIX = "comparison.json", "matrix.csv"
ABOUT_TOTALS = "Wins by the BEMPS paper's pairwise test, which does not allow for chance between seeds."


def write_report(folder: SimulationFolder) -> Comparison:
    comparison = compare([folder.results()])
    write_text(folder.path / REPORT, render(comparison))
    return comparison


def write_comparison(folders: Sequence[Path], out: Path, title: str | None = None) -> Comparison:
    """The report, all the curves in one table, and the verdict and matrices as JSON."""
    check_writable(out, SUMMARY)
    results = find_results(folders)
    comparison = compare(results)
    totals = {metric: matrix.totals for metric, matrix in comparison.matrices.items()}
    summary = {"format": FORMAT, "version": __version__}
    summary |= {"verdict": comparison.verdict, "winner": comparison.winner, "departures": comparison.departures}
    summary |= {"totals": totals, "about_totals": ABOUT_TOTALS}
    write_text(out / SUMMARY, json.dumps(summary, indent=2))
    tables = [one.curves.assign(variant=one.variant, batch_size=one.settings["batch_size"]) for one in results]
    with replacing(out / CURVES) as temporary:
        pd.concat([table for table in tables if len(table)]).to_parquet(temporary, index=False)
    write_text(out / REPORT, render(comparison, title))
    return comparison


def matrix_table(comparison: Comparison) -> pd.DataFrame:
    """The paper's matrix, a row for each pair and metric. A pair needs five rounds to be tested."""
    rows = [
        (metric, *pair, matrix.wins[pair], tests)
        for metric, matrix in comparison.matrices.items()
        for pair, tests in matrix.tests.items()
    ]
    return pd.DataFrame(rows, columns=["metric", "series", "against", "wins", "tests"]).assign(test="BEMPS paper")
