"""The tasks around a simulation's rounds."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bemps.tasks import step
from bemps.tasks.artifacts import post_comparison
from bemps.tracking.runs import Run, comparison_run, curve_run, log_files, log_rounds, report_run
from bemps_core.data.write import write_csv
from bemps_core.errors import UserError, Withheld
from bemps_core.evaluation.comparison import Comparison
from bemps_core.round.state import RoundState
from bemps_core.simulation import run as ingestion
from bemps_core.simulation.config import Case
from bemps_core.simulation.folder import CURVES, REPORT, SimulationFolder
from bemps_core.simulation.publish import MATRIX, SUMMARY, matrix_table, write_comparison, write_report


@step
def ingest(case: Case) -> ingestion.Ingested:
    try:
        return ingestion.ingest(case)
    except UserError as error:
        raise Withheld(error) from None


@step
def log_round(manifest: dict[str, Any], state: RoundState, figures: dict[str, float]) -> None:
    run = curve_run(manifest, state.strategy, state.seed)
    log_rounds(run, [{"round": state.round, "n_labels": state.n_labels, **figures}])


@step
def publish_report(out: Path) -> None:
    """Write the report, and give MLflow any round that it has missed."""
    folder = SimulationFolder(out)
    for (strategy, seed), rows in folder.curves.groupby(["strategy", "seed"]):
        log_rounds(curve_run(folder.manifest, strategy, seed), rows.to_dict("records"), finished=True)
    _publish(write_report(folder), report_run(folder.manifest), folder.path, [REPORT, CURVES])


@step
def publish_comparison(folders: list[Path], out: Path, title: str | None) -> None:
    _publish(write_comparison(folders, out, title), comparison_run(out, title), out, [REPORT, CURVES, SUMMARY])


def _publish(comparison: Comparison, run: Run, out: Path, names: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        write_csv(matrix_table(comparison), matrix := Path(scratch, MATRIX), ",")
        page = log_files(run, [matrix, *(out / name for name in names)])
    post_comparison(out.resolve().name, comparison.sentences, out / REPORT, page)
