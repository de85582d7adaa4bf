"""The command by which the user vouches for someone's folder."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from bemps_core.errors import UserError
from bemps_core.trust import folder_risks, risks, trust

commands = typer.Typer()


@commands.command("trust")
def trust_source(
    source: Annotated[Path, Argument(metavar="PATH", help="A project, a model, a config file or a working folder.")],
) -> None:
    """Let it use the plug-ins, the Dask cluster and the Prefect settings that it names. They can run any code."""
    from bemps.cli.display import out, plain

    trust(source, acts := list(dict.fromkeys(_risks(source))))
    for line in [f"{source} may {act}." for act in acts] or [f"{source} names nothing that needs trust."]:
        out.print(plain(line), soft_wrap=True)


def _risks(source: Path) -> list[str]:
    from bemps_core.project.folder import JOURNAL
    from bemps_core.project.project import Project
    from bemps_core.simulation.config import parse_config
    from bemps_core.storage.exported import is_model, model_risks

    if not source.exists():
        raise UserError(f"{source} does not exist. Give the path that the message named.")
    if source.is_file():
        return parse_config(source).risks()
    if (source / JOURNAL).exists():
        return risks(Project(source).saved_settings().model_dump()) + folder_risks(source)
    return (model_risks(source) if is_model(source) else []) + folder_risks(source)
