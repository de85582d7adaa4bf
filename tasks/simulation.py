"""The tasks before and after the rounds."""

from pathlib import Path

from bemps.tasks.step import step
from bemps.tracking.runs import Run, log_files, log_rounds
from bemps.tracking.simulations import curve_run, report_run
from bemps_core.simulation import ingest as ingestion
from bemps_core.simulation.case import Case
from bemps_core.simulation.folder import CURVES, REPORT, Folder
from bemps_core.simulation.publish import SUMMARY, write_comparison, write_report


@step
def ingest(case: Case) -> ingestion.Ingested:
    return ingestion.ingest(case)


@step
def publish_report(out: Path) -> None:
    """Write the report, and give MLflow any round that it has missed."""
    write_report(out)
    folder = Folder(out)
    for (strategy, seed), rows in folder.curves.groupby(["strategy", "seed"]):
        log_rounds(curve_run(folder.manifest, strategy, seed), rows.to_dict("records"), finished=True)
    log_files(report_run(folder.manifest), [out / REPORT, out / CURVES])


@step
def publish_comparison(folders: list[Path], out: Path, title: str | None) -> None:
    write_comparison(folders, out, title)
    run = Run("comparisons", title or out.resolve().name, str(out.resolve()), {})
    log_files(run, [out / REPORT, out / CURVES, out / SUMMARY])
