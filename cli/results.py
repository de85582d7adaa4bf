"""`predict` and `export`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import typer

from bemps.cli.display import say, showing_progress
from bemps.cli.servers import OnDemandRunner
from bemps.cli.status import print_outcome
from bemps_core.data.reading import Reading
from bemps_core.data.sources import Split, read_source
from bemps_core.data.write import check_output, check_size, joined, of_one_type, write_output
from bemps_core.errors import UserError, counted
from bemps_core.evaluation.automation import level_of
from bemps_core.project.project import Project
from bemps_core.project.status import summary
from bemps_core.storage.exported import CLASSIFIER, check_model_folder, check_registry_name, is_model, read_manifest

if TYPE_CHECKING:
    from bemps_core.model import Model
    from bemps_core.project.training import Training


def predict(
    source: Path, data: str | None, out: Path, reading: Reading, force: bool, min_accuracy: float | None
) -> None:
    level = None if min_accuracy is None else level_of(min_accuracy)
    check_output(out, force)
    split = read_source(data, reading.expecting(*_columns(source))).train if data else None
    for note in split.notes if split else ():
        say(note)
    if split or not is_model(source):
        check_size(out, len(split.frame) if split else Project(source).journal.read().rows)
    if is_model(source):
        if split is None:
            raise UserError(f"{source} is a model, and has no rows of its own. Name the DATA to classify.")
        from bemps_core.model import Model

        with showing_progress():
            _write(_classified(Model.open(source), split, out, level), out, force)
        return
    with with_answers(source) as project, _trained(project) as training:
        rows = _classified(training.measured_model, split, out, level) if split else training.predictions(level)
        _write(rows, out, force)


def export(
    source: Path,
    labels: Path | None,
    answers: Path | None,
    model: Path | None,
    register_as: str | None,
    fine_tune: bool,
    base: str | None,
    force: bool,
) -> None:
    check_registry_name(register_as)
    if labels and answers and labels.resolve() == answers.resolve():
        raise UserError("--labels and --answers name one file. Give each its own.")
    for path in filter(None, (labels, answers)):
        check_output(path, force)
    if model:
        check_model_folder(model, force)
    with with_answers(source) as project:
        if labels:
            with showing_progress():
                _write([project.labels()], labels, force)
            say(project.left_out())
        if answers:
            with showing_progress():
                _write([project.answers()], answers, force, "answer")
        if model or register_as:
            with _trained(project, fine_tune, base) as training:
                from bemps.tracking.models import register_model, save_model
                from bemps.tracking.runs import project_run

                trained = training.measured_model
                if model:
                    save_model(trained, model, force)
                    print(model.resolve())
                if register_as:
                    print(register_model(trained, project_run(training), register_as))


def _columns(source: Path) -> list[Iterable[str]]:
    """Those that its model reads. They tell a header from a first row that looks like one."""
    facts = read_manifest(source / CLASSIFIER) if is_model(source) else vars(Project(source).journal.read().layout)
    return [facts.get("text", ()), facts.get("features", ())]


@contextmanager
def with_answers(source: Path) -> Iterator[Project]:
    """The project with the answers that are waiting in its folders. Bad ones spoil only the exit status."""
    project = Project(source)
    print_outcome(outcome := project.collect(), as_messages=True)
    yield project
    if outcome.problems:
        raise typer.Exit(2)


@contextmanager
def _trained(project: Project, fine_tune: bool = False, base: str | None = None) -> Iterator["Training"]:
    with showing_progress(), OnDemandRunner() as runner, project.trained(runner, fine_tune, base) as training:
        yield training
    say("About the project's model:")
    for line in summary.headline(project.status()):
        say(f"  {line}")


def _classified(model: "Model", split: Split, out: Path, level: float | None) -> Iterator[pd.DataFrame]:
    rows = split.frame.apply(of_one_type) if out.suffix.lower() == ".parquet" else split.frame
    return (joined(rows.loc[chunk.index], chunk) for chunk in model.predictions(split, level))


def _write(chunks: Iterable[pd.DataFrame], path: Path, force: bool, unit: str = "row") -> None:
    say(f"Wrote {counted(write_output(chunks, path, force), unit)}.")
    print(path.resolve())
