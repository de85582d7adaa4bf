"""The commands of a labelling job."""

import csv
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bemps.cli import options
from bemps_core.data.reading import Reading
from bemps_core.errors import UserError, counted

if TYPE_CHECKING:
    from bemps_core.project.answers.intake import Outcome
    from bemps_core.project.project import Project

commands = typer.Typer()

Folder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Data = Annotated[str, Argument(metavar="DATA", help="A file, a folder with train.*, or hf:OWNER/NAME.")]
Focus = Annotated[str | None, Option(metavar="CLASS", help="The class that matters most.")]
Shown = Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable. Show annotators this column too.")]
CoverAll = Annotated[bool | None, Option("--cover-all", help="Choose from all of a large pool, not a growing part.")]
ShowSuggestions = Annotated[
    bool | None, Option("--show-suggestions", help="Let annotators see them, except on rows that measure accuracy.")
]
Pair = tuple[str, str] | None


@commands.command()
def init(
    project: Folder,
    data: Data,
    classes: Annotated[str | None, Option(metavar="A,B,C", help="More can be added later.")] = None,
    show_column: Shown = None,
    cover_all: CoverAll = None,
    focus: Focus = None,
    text_column: options.TextColumns = None,
    label_column: options.Column = None,
    id_column: options.Column = None,
    feature_column: options.FeatureColumns = None,
    suggestion_column: options.SuggestionColumns = None,
    show_suggestions: ShowSuggestions = None,
    batch_size: options.BatchSize = None,
    budget: options.Budget = None,
    preset: options.Preset = None,
    model: options.Model = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help="Default: the preset's.")] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    others: options.Others = None,
) -> None:
    """Make a labelling project from a file of rows. Labels already in it are kept."""
    values = options.setting_values(locals() | {"strategy": strategy and [strategy]})
    from bemps_core.project.project import Project
    from bemps_core.settings import Settings

    names = [name for name in next(csv.reader([classes or ""], skipinitialspace=True)) if name.strip()]
    _, outcome = Project.create(project, data, Settings.parse(values), names)
    outcome.notes.append(f"Get the first batch with: bemps next {shlex.quote(str(project))}")
    _finish(outcome)


@commands.command("next")
def next_batch(
    project: Folder,
    batch_size: options.BatchSize = None,
    annotators: Annotated[int | None, Option(metavar="N", help="Split the batch into this many files.")] = None,
    overlap: Annotated[float | None, Option(metavar="N", help="Rows that all get, or their share.")] = None,
    format: Annotated[str | None, Option(help="xlsx (default), csv or label-studio.")] = None,
    search: Annotated[
        str | None, Option(metavar="TEXT", help="A batch of rows with these words or this meaning.")
    ] = None,
    second_look: Annotated[bool, Option("--second-look", help="A batch of the labels that the model doubts.")] = False,
    audit: Annotated[
        int | None, Option(metavar="N", help="A batch of N random rows, to narrow the figures of status.")
    ] = None,
    new_rows: Annotated[bool, Option("--new-rows", help="Audit only the rows of the latest add-data.")] = False,
    new: Annotated[bool, Option("--new", help="Issue another batch although one is open.")] = False,
    focus: Focus = None,
    show_column: Shown = None,
    show_suggestions: ShowSuggestions = None,
    cover_all: CoverAll = None,
    dask_address: options.DaskAddress = None,
    others: options.Others = None,
) -> None:
    """Take in the answers in inbox/ and batches/, run a round, and print the next batch's files."""
    values = options.setting_values(locals())
    from bemps.cli.display import say
    from bemps.cli.status import print_outcome
    from bemps_core.project.batches import Request
    from bemps_core.settings import Settings

    request = Request(new, search, second_look, audit=audit, new_rows=new_rows)
    job, flags = open_project(project), Settings.parse(values)
    # Prefect takes seconds to start, and an open batch has no need of it.
    outcome, files = job.open_batch(job.settings(flags), request)
    print_outcome(outcome, as_messages=True)
    if files:
        waiting = counted(len(job.journal.read().pending), "row")
        say(f"Still waiting for {waiting}. Pass --new for another batch, or end this one with bemps cancel.")
    else:
        from bemps.cli.servers import prefect_and_mlflow

        if chosen := job.settings(flags).focus:
            job.journal.read().classes.require(chosen)
        with prefect_and_mlflow():
            from bemps.flows import advance

            files = advance(project, flags, **vars(request))
    for file in files:
        print(file.resolve())
    raise typer.Exit(2 if outcome.problems else 0)


@commands.command()
def add_labels(
    project: Folder,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Batch files with answers.")],
    annotator: Annotated[str, Option(metavar="NAME", help="Whose they are: a name, or their file's number.")] = "",
    new_classes: Annotated[bool, Option("--new-classes", help="Make a class of each unknown label.")] = False,
    force: Annotated[
        bool, Option("--force", help="Also take answers that seem old, are for rows never issued, or were retracted.")
    ] = False,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
) -> None:
    """Take in answered batch files."""

    outcome = open_project(project).add_labels(files, annotator, new_classes, force, Reading(sheet, header, encoding))
    outcome.notes = outcome.notes or ["No answers were found."]
    _finish(outcome)


@commands.command()
def retract(
    project: Folder,
    file: Annotated[str | None, Option(metavar="NAME", help="The answers that came in this file.")] = None,
    annotator: Annotated[str | None, Option(metavar="NAME", help="The answers of this person.")] = None,
) -> None:
    """Take back a file's answers, or a person's. Those that they replaced count again."""
    from bemps.cli.status import print_lines

    print_lines(*open_project(project).retract(file, annotator))


@commands.command()
def restore(project: Folder) -> None:
    """Rebuild a journal that is damaged or missing, from its copies."""
    from bemps.cli.status import print_lines

    print_lines(*open_project(project).restore())


@commands.command()
def add_data(
    project: Folder,
    data: Data,
    suggestion_column: options.SuggestionColumns = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
) -> None:
    """Add rows to the pool. Those that it has already are passed over."""
    from bemps.cli.display import showing_progress

    with showing_progress():
        outcome = open_project(project).add_data(data, True, Reading(sheet, header, encoding), suggestion_column or ())
    _finish(outcome)


@commands.command()
def cancel(
    project: Folder,
    batch: Annotated[int | None, Argument(metavar="[BATCH]", help="Its number.")] = None,
    queue: Annotated[bool, Option("--queue", help="The labelling page's rows instead.")] = False,
) -> None:
    """End an open batch. Its unanswered rows go back to the pool, and late answers still count."""

    if queue and batch is not None:
        raise UserError("Pass a BATCH or --queue, not both.")
    if queue:
        print(f"Emptied the page's queue of {counted(open_project(project).cancel_queue(), 'row')}.")
    else:
        number, rows = open_project(project).cancel(batch)
        print(f"Cancelled batch {number}, with {counted(rows, 'row')} unanswered.")


@commands.command()
def classes(
    project: Folder,
    add: Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable.")] = None,
    describe: Annotated[Pair, Option(metavar="NAME TEXT", help="For annotators and the model.")] = None,
    rename: Annotated[Pair, Option(metavar="NAME NEW")] = None,
    merge: Annotated[Pair, Option(metavar="NAME INTO")] = None,
    focus: Annotated[str | None, Option(metavar="CLASS", help='The class that matters most, or "".')] = None,
) -> None:
    """List the classes, or change them. No answer is lost."""
    from bemps.cli.status import print_classes

    print_classes(open_project(project).change_classes(add or [], describe, rename, merge, focus))


@commands.command()
def status(project: Folder, as_json: Annotated[bool, Option("--json", help="For programs.")] = False) -> None:
    """Show the progress, the estimated accuracy, and whether to go on."""
    from bemps.cli.status import print_status

    facts = (job := open_project(project)).status()
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        print_status(facts, job.report)


@commands.command()
def predict(
    project: Annotated[Path, Argument(metavar="PROJECT", help="A project, or an exported model.")],
    out: Annotated[Path, Option(metavar="FILE", help="In the format of its extension.")],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="New rows. Default: the project's own.")] = None,
    min_accuracy: Annotated[
        float | None, Option(metavar="0.95", help="Mark rows auto where they have this accuracy, and others review.")
    ] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Classify the project's rows, or new ones, with every label so far."""
    from bemps.cli import results

    results.predict(project, data, out, Reading(sheet, header, encoding), force, min_accuracy)


@commands.command()
def evaluate(
    project: Annotated[Path, Argument(metavar="PROJECT", help="A project, or an exported model.")],
    file: Annotated[str | None, Argument(metavar="[FILE]", help="Labelled rows. Default: the kept gold set.")] = None,
    as_json: Annotated[bool, Option("--json", help="For programs.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the rows that were wrong here.")] = None,
    by_class: Annotated[
        Path | None, Option(metavar="FILE", help="Write each class's figures and the confusion matrix here.")
    ] = None,
    keep: Annotated[bool, Option("--keep", help="Keep it, in place of any other, and measure each round.")] = False,
    drop: Annotated[bool, Option("--drop", help="Stop keeping a gold set.")] = False,
    label_column: options.Column = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Measure the model on a gold set: labelled rows of your own, which are never trained on."""
    if (drop and (file or as_json or out or by_class)) or (keep and not file):
        raise UserError("--keep needs a FILE, and --drop goes alone.")
    if drop:
        from bemps.cli.status import print_lines

        print_lines(open_project(project).drop_gold())
        return
    from bemps.cli.evaluate import evaluate
    from bemps_core.gold.rows import GoldSource

    gold = GoldSource(file, Reading(sheet, header, encoding), label_column) if file else None
    evaluate(project, gold, keep, as_json, out, by_class, force)


@commands.command()
def export(
    project: Folder,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Write the labelled rows here.")] = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Write every answer here, with who gave it and what became of it.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="Write an MLflow model here.")] = None,
    register_as: options.RegisterAs = None,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Export the model of the best preset.")] = False,
    base: Annotated[str | None, Option(metavar="NAME", help="The transformer that it fine-tunes.")] = None,
    force: options.Force = False,
) -> None:
    """Write out the labelled rows, the answers, or a model to deploy."""
    if not (labels or answers or model or register_as):
        raise UserError("Pass --labels FILE, --answers FILE, --model DIR or --register-as NAME.")
    if (fine_tune and not (model or register_as)) or (base and not fine_tune):
        raise UserError("--base goes with --fine-tune, and --fine-tune with --model or --register-as.")
    from bemps.cli import results

    results.export(project, labels, answers, model, register_as, fine_tune, base, force)


def open_project(folder: Path) -> "Project":
    from bemps_core.project.project import Project

    return Project(folder)


def _finish(outcome: "Outcome") -> None:
    from bemps.cli.status import print_outcome

    print_outcome(outcome)
    raise typer.Exit(2 if outcome.problems else 0)
