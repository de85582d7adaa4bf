"""Config files: settings, and optionally a grid of data sets and variants to run them on."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from bemps_core import experiments
from bemps_core.errors import UserError
from bemps_core.phrases import suggest
from bemps_core.settings import COLUMNS, READING, Settings
from bemps_core.simulation.case import Case, Origin
from bemps_core.simulation.departures import changed_settings
from bemps_core.trust import require_trust, risks


class DataEntry(BaseModel):
    """A data set; any other key is a setting for it alone."""

    model_config = ConfigDict(extra="allow")

    source: str
    test: str | None = None
    paper_rows: tuple[int, int] | None = None


class Config(BaseModel):
    """Any other key is a setting for every simulation."""

    model_config = ConfigDict(extra="allow")

    title: str | None = None
    paper: str | None = None
    """What this reruns. With it, the report lists every departure from the file."""
    departures: list[str] = []
    """The ways in which the file itself is known to differ from the paper."""
    data: dict[str, DataEntry] = {}
    grid: dict[str, list[Any]] = {}
    variants: dict[str, dict[str, Any]] = {}

    def risks(self, overridden: Collection[str] = ()) -> list[str]:
        extras = (part.model_extra or {} for part in (self, *self.data.values()))
        tables = (*extras, self.grid, *self.variants.values())
        return [act for table in tables for act in risks({key: table[key] for key in table if key not in overridden})]


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(experiments.__file__).parent.glob("*.toml"))}


def read_config(name: str, flags: Collection[str] = ()) -> Config:
    """A file, or the name of a shipped experiment. `flags` names the settings that will be overridden."""
    path = Path(name) if Path(name).is_file() else shipped().get(name)
    if path is None:
        raise UserError(f'"{name}" is neither a file nor a shipped experiment. {suggest(name, shipped())}')
    config = parse_config(path)
    if path not in shipped().values():
        require_trust(path, config.risks(flags))
    return config


def parse_config(path: Path) -> Config:
    """Relative data paths in it are taken from its folder."""
    try:
        config = Config(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from None
    for key in (config.model_extra or {}).keys() - Settings.model_fields.keys():
        raise UserError(
            f'{path}: "{key}" is not a setting. {suggest(key, [*Settings.model_fields, *Config.model_fields])}'
        )
    if "strategies" in config.grid:
        raise UserError(f"{path}: strategies cannot be an axis of the grid. List them at the top of the file.")
    for entry in config.data.values():
        entry.source, entry.test = _beside(path, entry.source), entry.test and _beside(path, entry.test)
    return config


def plan(
    config: Config,
    out: Path,
    flags: Mapping[str, Any],
    data: str | None = None,
    test: str | None = None,
    data_folder: Path | None = None,
) -> list[Case]:
    """The simulations to run. Flags win over a variant, that over a data set's settings, and those over the rest.

    `data` takes the place of all the config's data sets, and a subfolder of `data_folder` that of its namesake.
    """
    is_grid = bool(config.data or config.grid or config.variants)
    variants = dict(_variants(config, flags))
    cases = []
    for name, entry, used in _data_sets(config, data, test, data_folder):
        for variant, varied in variants.items():
            written = (config.model_extra or {}) | (entry.model_extra or {}) | varied
            # A copy need not be laid out as the public data set is, nor name its columns alike.
            kept = {key: value for key, value in written.items() if used is entry or key not in (*COLUMNS, *READING)}
            # A number of seeds on the command line also wins over a single seed in the file.
            settings = Settings.parse(kept | ({"seed": None} if "seeds" in flags else {}) | dict(flags))
            departures = []
            if config.paper:
                departures = [
                    *config.departures,
                    *changed_settings(written, config.grid, flags, bool(entry.paper_rows)),
                ]
                if used.source != entry.source:
                    departures.append("A local copy stands in for the public data set.")
                if len(config.data) > 1 and data:
                    departures.append(f"One data set was run, of the paper's {len(config.data)}.")
            origin = Origin(
                dataset=name if config.data else None,
                variant=variant or None,
                cache=out / "cache",
                departures=departures,
                paper_strategies=written.get("strategies") if config.paper else None,
                paper_rows=entry.paper_rows,
            )
            folder = out / _slug(name) / _slug(variant) if is_grid else out
            cases.append(Case(data=used.source, test=used.test, out=folder, settings=settings, origin=origin))
    if len({case.out for case in cases}) < len(cases):
        raise UserError("Two data sets or variants of the config would share a folder. Name them more differently.")
    return cases


def _data_sets(
    config: Config, data: str | None, test: str | None, data_folder: Path | None
) -> Iterator[tuple[str, DataEntry, DataEntry]]:
    """Each name, its entry in the config, and what is read for it."""
    if data:
        name, given = Path(data).stem or "data", DataEntry(source=data, test=test)
        yield name, config.data.get(name, given), given
    elif test or not config.data:
        raise UserError("Name the data: bemps simulate DATA --out DIR, or a --config that lists data sets.")
    elif data_folder and not any((data_folder / name).is_dir() for name in config.data):
        raise UserError(f"{data_folder} has no folder named after a data set: {', '.join(config.data)}.")
    else:
        for name, entry in config.data.items():
            is_local = data_folder and (data_folder / name).is_dir()
            yield name, entry, DataEntry(source=str(Path(data_folder or "", name))) if is_local else entry


def _variants(config: Config, flags: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every named variant at every point of the grid. A flag leaves its axis a single value."""
    axes = {key: [flags[key]] if key in flags else values for key, values in config.grid.items()}
    if empty := [key for key, values in axes.items() if not values]:
        raise UserError(f"grid.{empty[0]} is empty. Give it a value, or remove it.")
    for (name, named), point in product((config.variants or {"": {}}).items(), product(*axes.values())):
        values = dict(zip(axes, point, strict=True))
        # A variant's name would be untrue if it hid a flag that overrides it.
        shown = {key: flags[key] for key in named if key in flags and flags[key] != named[key]} | values
        parts = [name, *(f"{key.replace('_', ' ')} {value}" for key, value in shown.items())]
        yield ", ".join(filter(None, parts)), named | values


def _beside(config: Path, source: str) -> str:
    return str(config.parent / source) if (config.parent / source).exists() else source


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.").lower()
