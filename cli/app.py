"""The `bemps` command. Each subcommand imports what it needs, so that `--help` and mistakes are quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bemps.cli import options, project, service, suggestions
from bemps.servers.processes import spare_collections
from bemps_core import __version__
from bemps_core.errors import UserError, explained

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(project.commands)
app.add_typer(suggestions.commands)
app.add_typer(service.commands)

Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print it.")] = False,
) -> None:
    """Choose the rows worth labelling."""


@app.command()
def demo(
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: in BEMPS_HOME.")] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="How many seeds. Default: 5.")] = None,
) -> None:
    """Run a short simulation on a bundled sample."""
    from bemps.cli.run import run_demo
    from bemps_core.storage.home import home

    run_demo(out or home() / f"demo-{__version__}", seeds)


@app.command()
def simulate(
    out: Out,
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="A file, a folder with train.* and test.*, or hf:OWNER/NAME."),
    ] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="The test set. Default: DATA's, or held out.")] = None,
    config: Annotated[str | None, Option(metavar="FILE", help="A TOML file, or a shipped experiment.")] = None,
    data_folder: Annotated[
        Path | None, Option(metavar="DIR", help="Holds local copies of the config's data sets, by name.")
    ] = None,
    preset: options.Preset = None,
    model: options.Model = None,
    strategy: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable. Default: the preset's, and random.")
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="How many seeds. Default: 5.")] = None,
    seed: Annotated[int | None, Option(metavar="K", help="Run this seed alone.")] = None,
    initial: Annotated[int | None, Option(metavar="N", help="Labels to start from. Default: 26.")] = None,
    batch_size: options.BatchSize = None,
    rounds: Annotated[int | None, Option(metavar="N", help="Batches to label. Default: 10.")] = None,
    budget: options.Budget = None,
    pool_size: Annotated[int | None, Option(metavar="N", help="Use a random part of the pool.")] = None,
    test_size: Annotated[int | None, Option(metavar="N", help="Use a random part of the test set.")] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    text_column: options.TextColumns = None,
    label_column: options.Column = None,
    id_column: options.Column = None,
    feature_column: options.FeatureColumns = None,
    suggestion_column: options.SuggestionColumns = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.")] = None,
    dask_address: options.DaskAddress = None,
    others: options.Others = None,
) -> None:
    """Hide the labels of a data set, and see which strategy learns fastest.

    Run again, it resumes; more strategies, seeds or rounds extend the folder.
    """
    values = options.setting_values(locals())
    from bemps.cli.run import run_cases
    from bemps_core.simulation.config import Config, plan, read_config

    if seeds is not None and seed is not None:
        raise UserError("Pass --seeds N or --seed K, not both.")
    file = read_config(config, values) if config else Config()
    run_cases(plan(file, out, values, data, test, data_folder), out, file.title)


@app.command()
def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders that simulate wrote.")],
    out: Out,
    title: Annotated[str | None, Option(help="The report's heading.")] = None,
) -> None:
    """Draw curves and pairwise matrices over several simulations."""
    from bemps.cli.run import print_result
    from bemps_core.simulation.publish import write_comparison

    print_result(write_comparison(folders, out, title), out)


@app.command()
def strategies() -> None:
    """List the strategies, with their sources."""
    from bemps_core.acquisition.strategies import STRATEGIES

    for name, strategy in STRATEGIES.items():
        print(f"{name:<17} {strategy.summary} ({strategy.citation})")


@app.command()
def experiments() -> None:
    """List the papers' experiments, to run with simulate --config NAME."""
    from bemps_core.simulation.config import read_config, shipped

    for name, path in shipped().items():
        config = read_config(str(path))
        print(f"{name:<22} {config.title} ({config.paper})")


@app.command()
def cache(prune: Annotated[bool, Option("--prune", help="Delete them.")] = False) -> None:
    """Show the caches of models and encoded rows."""
    from rich.filesize import decimal

    from bemps_core.storage.home import CACHES, clear, home, size

    for name in CACHES:
        print(f"{decimal(size(name)):>9}  {'pruned' if prune else 'in'} {home() / name}")
        if prune:
            clear(name)


@app.command("trust")
def trust_source(
    source: Annotated[Path, Argument(metavar="PATH", help="A project, a model, a config file or a working folder.")],
) -> None:
    """Let it use the plug-ins, the Dask cluster and the Prefect settings that it names. They can run any code."""
    from bemps.cli.display import out, plain
    from bemps_core.trust import trust

    trust(source, acts := list(dict.fromkeys(_risks(source))))
    for line in [f"{source} may {act}." for act in acts] or [f"{source} names nothing that needs trust."]:
        out.print(plain(line), soft_wrap=True)


def _risks(source: Path) -> list[str]:
    from bemps_core.project.folder import JOURNAL
    from bemps_core.project.project import Project
    from bemps_core.simulation.config import parse_config
    from bemps_core.storage.exported import is_model, model_risks
    from bemps_core.trust import folder_risks, risks

    if not source.exists():
        raise UserError(f"{source} does not exist. Give the path that the message named.")
    if source.is_file():
        return parse_config(source).risks()
    if (source / JOURNAL).exists():
        return risks(Project(source).saved_settings().model_dump()) + folder_risks(source)
    return (model_risks(source) if is_model(source) else []) + folder_risks(source)


def main() -> None:
    os.environ["PYTHONSAFEPATH"] = "1"  # The working folder may be someone else's, and children would import from it.
    spare_collections()
    try:
        app()
    except (UserError, OSError) as error:
        from bemps.cli.display import say

        say(explained(error), "red")
        sys.exit(2)
