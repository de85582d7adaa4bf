"""A simulation, a grid of them, and their comparison."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from contextvars import copy_context
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Event
from typing import TypeVar

from bemps.flows import names
from bemps.flows.cluster import find_cluster
from bemps.flows.embedded import embedded_flow
from bemps.flows.round import run_round
from bemps.flows.workers import member_workers
from bemps.tasks import as_task
from bemps.tasks.simulation import ingest, publish_comparison, publish_report
from bemps_core import progress
from bemps_core.round.views import encode
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case, Origin
from bemps_core.simulation.folder import REPORT, SimulationFolder, locked
from bemps_core.simulation.run import Simulation

T = TypeVar("T")


def in_lanes(steps: Callable[[T], Generator[None]], runs: Sequence[T], lanes: int) -> None:
    """Take each run through its steps. A failure or Ctrl-C returns at once, and no run takes another step."""
    context, stopped = copy_context(), Event()

    def drive(run: T) -> None:
        try:
            with closing(steps(run)) as remaining:
                while not stopped.is_set() and next(remaining, stopped) is not stopped:
                    pass
        except BaseException:
            stopped.set()
            raise

    if min(lanes, len(runs)) < 2:
        for run in runs:
            drive(run)
        return
    # Unlike an executor's, these threads do not keep the process alive while a member trains.
    with ThreadPool(lanes) as pool:
        try:
            list(pool.imap_unordered(lambda run: context.copy().run(drive, run), runs))
        finally:
            stopped.set()


@embedded_flow(names.of_simulation)
def simulate(
    data: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    test: str | Path | None = None,
    origin: Origin | None = None,
) -> Path:
    """Hide the labels of `data`, run active learning on it into the folder `out`, and return the report."""
    origin = origin or Origin()
    case = Case(
        data=str(data), out=Path(out), settings=settings or Settings(), test=str(test) if test else None, origin=origin
    )
    ingested = ingest(case)
    with locked(case.out):
        cluster = find_cluster(ingested.settings, ingested.cache.folder)
        simulation = Simulation(ingested, SimulationFolder(case.out), origin, cluster)
        for note in ingested.notes:
            progress.log.info("%s", note)
        rounds = simulation.work_left()
        for view in simulation.views if rounds else ():
            as_task(encode)(ingested.cache, ingested.corpus, view)
        for note in simulation.note_truncation():
            progress.log.info("%s", note)
        if rounds:
            _run_rounds(simulation, rounds)
        publish_report(case.out)
    return case.out / REPORT


def _run_rounds(simulation: Simulation, total: int) -> None:
    with (
        member_workers(simulation.recipe, simulation.settings) as workers,
        progress.bar(f"Rounds of {simulation.title}", total) as advance,
    ):
        subflow = run_round.with_options(task_runner=workers.runner)

        def rounds(run: tuple[str, int]) -> Generator[None]:
            for state in simulation.rounds(*run):
                yield
                result = subflow(state, simulation.folder.manifest)
                yield
                simulation.record(state, *result)
                advance(1)

        in_lanes(rounds, simulation.runs, workers.lanes)
        if whole := simulation.all_labels_round():
            simulation.record_all_labels(subflow(whole, None)[0])
            advance(1)


@embedded_flow(names.of_comparison)
def compare(folders: list[Path], out: Path, title: str | None = None) -> Path:
    """Write one report over several simulations, log it to MLflow, and return it."""
    publish_comparison(folders, out, title)
    return out / REPORT


@embedded_flow(names.of_grid)
def run_grid(cases: list[Case], out: Path, title: str | None = None) -> Path:
    """Run each simulation of a config file, and compare all that `out` then holds."""
    # The simulations share a cache, which a second run would prune under them.
    with locked(out), progress.bar("Simulations", len(cases)) as advance:
        for case in cases:
            simulate(case.data, case.out, case.settings, case.test, case.origin)
            advance(1)
    report: Path = compare([out], out, title)
    return report
