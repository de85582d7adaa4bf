"""The options that several commands share, and turning options into settings."""

import tomllib
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

from bemps_core.errors import UserError

Preset = Annotated[str | None, Option(help="fast (text), best (text, slower), forest (tables) or paper.")]
Model = Annotated[str | None, Option(help="A Hugging Face Hub name or a folder.")]
BatchSize = Annotated[int | None, Option(metavar="N", help="Labels a round. Default: 50.")]
Budget = Annotated[int | None, Option(metavar="N", help="Go on until this many labels.")]
TextColumns = Annotated[
    list[str] | None, Option(metavar="NAME", help="If it is not obvious. Repeat it to join several.")
]
Column = Annotated[str | None, Option(metavar="NAME", help="If it is not obvious.")]
FeatureColumns = Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable. Read these columns as a table.")]
SuggestionColumns = Annotated[
    list[str] | None, Option(metavar="NAME", help="Repeatable. It holds a machine's labels, which are not truth.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Read only this sheet of a workbook.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns, if it is not obvious.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file that is not UTF-8, such as cp1252.")]
Force = Annotated[bool, Option("--force", help="Replace an existing file or model, whoever wrote or changed it.")]
DaskAddress = Annotated[str | None, Option(metavar="ADDRESS", help="Train on the Dask cluster of this scheduler.")]
RegisterAs = Annotated[str | None, Option(metavar="NAME", help="Register the model in MLflow under this name.")]
Others = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Repeatable. Any other setting.")]


def setting_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among a command's arguments. Flags win over --set."""
    from bemps_core.settings import Settings

    plurals = {"strategy": "strategies"} | {f"{of}_column": f"{of}_columns" for of in ("feature", "show", "suggestion")}
    flags = {plurals.get(key, key): value for key, value in given.items() if value is not None}
    others = {key.replace("-", "_"): value for key, value in assignments(flags.get("others", []), "--set").items()}
    return others | {key: flags[key] for key in Settings.model_fields if key in flags}


def assignments(pairs: list[str], option: str) -> dict[str, Any]:
    """`key=value`, with the value read as TOML, or else as plain text."""
    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise UserError(f'{option} takes key=value, not "{pair}".')
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        values[key.strip()] = text if key.startswith("env.") else value
    return values
