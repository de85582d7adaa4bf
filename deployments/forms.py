"""The flows that are deployed. Their parameters are the fields of Prefect's run form.

None of them can be None, since the form would hide such a field, drop-downs too, behind a tab. Nothing heavy is
imported until it is needed, so that a scheduled run with nothing to do ends quickly.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from prefect import flow
from pydantic import Field

from bemps import flows
from bemps.flows import names
from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.errors import UserError
from bemps_core.settings import Format, Preset, Settings

_USUAL = Settings()
_UNSET: tuple[object, ...] = ("default", "", 0, [])

if TYPE_CHECKING:
    Strategy = str
    StrategyOrDefault = str
else:
    Strategy, StrategyOrDefault = Literal[tuple(STRATEGIES)], Literal[("default", *STRATEGIES)]


def _about(description: str) -> Any:
    return Field(description=description)


def _setting(name: str, more: str = "") -> Any:
    """Described as the setting is."""
    return _about(f"{Settings.model_fields[name].description}. {more}".strip())


Others = Annotated[dict[str, Any], _about("Any other settings by name, such as budget. They win over the fields.")]
Out = Annotated[str, _about("The folder for the results, as a full path on the worker.")]


@flow(name="advance", flow_run_name=names.of_project)
def advance_project(
    project: Annotated[str, _about("The project's folder, as a full path on the worker.")],
    new: Annotated[bool, _about("Issue a batch even though too little of the last is answered.")] = False,
    strategy: Annotated[StrategyOrDefault, _about("How this round chooses its rows.")] = "default",
    batch_size: Annotated[int, _setting("batch_size", "0 keeps the project's.")] = 0,
    annotators: Annotated[int, _setting("annotators", "0 keeps the project's.")] = 0,
    format: Annotated[Literal["default", Format], _setting("format")] = "default",
    drop_folder: Annotated[str, _about("Where new rows arrive, if not in the project's new-rows/.")] = "",
    register_as: Annotated[str, _about("Register the round's model in MLflow under this name.")] = "",
    dask_address: Annotated[str, _setting("dask_address")] = "",
    others: Others = {},  # noqa: B006 (it is never changed)
) -> list[Path]:
    """Take in the answers and rows that have arrived, and issue the next batch once enough of the last is answered.

    A field that you leave as it is keeps the project's own setting.
    """
    settings = _settings(locals() | {"strategies": [] if strategy in _UNSET else [strategy]})
    from bemps.flows.project import keep_up

    return keep_up(_full(project), settings, new, _full(drop_folder) if drop_folder else None, register_as)


@flow(name="simulate", flow_run_name=names.of_simulation)
def simulate_data(
    data: Annotated[str, _about("Labelled rows: the full path of a file or a folder, or hf:OWNER/NAME.")],
    out: Out,
    preset: Annotated[Literal["default", Preset], _setting("preset")] = "default",
    strategies: Annotated[list[Strategy], _about("The preset's and random, unless given.")] = [],  # noqa: B006
    seeds: Annotated[int, _about("How many seeds.")] = _USUAL.seeds,
    initial: Annotated[int, _setting("initial")] = _USUAL.initial,
    batch_size: Annotated[int, _setting("batch_size")] = _USUAL.batch_size,
    rounds: Annotated[int, _about("Batches to label. 0 gives 10, or enough to reach a budget.")] = 0,
    test: Annotated[str, _about("The full path of the test set. By default the data's own, or held out.")] = "",
    model: Annotated[str, _setting("model", "By default the preset's.")] = "",
    dask_address: Annotated[str, _setting("dask_address")] = "",
    others: Others = {},  # noqa: B006
) -> Path:
    """Hide the labels of a data set, and see which strategy learns fastest. Run again, it resumes."""
    settings = _settings(locals())
    from bemps_core.data.sources import CATALOGUES

    source = data if data.partition(":")[0] in CATALOGUES else _full(data)
    return flows.simulate.fn(source, _full(out), settings, _full(test) if test else None)


@flow(name="compare", flow_run_name=names.of_comparison)
def compare_simulations(
    folders: Annotated[list[str], _about("The full paths of the simulations' folders.")],
    out: Out,
    title: Annotated[str, _about("The report's heading.")] = "",
) -> Path:
    """Draw curves and pairwise matrices over several simulations."""
    return flows.compare.fn([_full(folder) for folder in folders], _full(out), title or None)


def _settings(fields: dict[str, Any]) -> Settings:
    filled = {name: fields[name] for name in Settings.model_fields if fields.get(name, "") not in _UNSET}
    return Settings.parse(filled | fields["others"])


def _full(path: str) -> Path:
    if not (found := Path(path).expanduser()).is_absolute():
        raise UserError(f"{path} is not a full path. A run starts in a temporary folder, which is then deleted.")
    return found
