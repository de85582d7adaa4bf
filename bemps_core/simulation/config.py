"""Simulations as they are asked for: one case, a config file's grid of them, or the demo.

A config that reproduces a paper also says where a run departs from it.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from bemps_core import data
from bemps_core.acquisition.strategies import find_strategy
from bemps_core.data.dataset import Dataset, load_dataset
from bemps_core.encoders.language import with_fitting_model
from bemps_core.errors import UserError, suggest
from bemps_core.settings import COLUMNS, PROJECT_SETTINGS, READING, SIZES, Settings, check_suitable, refuse_changed
from bemps_core.simulation import experiments
from bemps_core.simulation.folder import check_writable
from bemps_core.trust import require_trust, risks

SAMPLE = Path(data.__file__).with_name("support_messages.csv")
INTRODUCTION = (
    "The demo hides the labels of 800 support messages and reveals 20 at a time, chosen by the default strategy "
    "or at random. Each seed is one try from another start."
)
NEXT_STEPS = (
    "This sample is small and model-written, and says little about your data. To see what choosing rows gains "
    "there, run bemps simulate FILE --out DIR on a labelled file. To start labelling, run bemps init."
)

_LAYOUT = {*COLUMNS, *READING} - {"suggestion_columns"}
# Where a run happens, and how its files are read, change nothing. Strategies are told from the results.
_HARMLESS = ("device", "workers", "dask_address", "strategies", *_LAYOUT)


class Origin(BaseModel, frozen=True):
    """A simulation's place in a config file's grid."""

    dataset: str | None = None
    variant: str | None = None
    cache: Path | None = None
    """Shared with the rest of the grid, so that equal labels are trained on once."""
    departures: list[str] = []
    paper_strategies: list[str] | None = None
    """None unless the config reruns a paper."""
    paper_rows: tuple[int, int] | None = None
    """The sizes of the paper's pool and test set."""


class Case(BaseModel, frozen=True):
    data: str
    out: Path
    settings: Settings = Settings()
    test: str | None = None
    origin: Origin = Origin()

    def read(self) -> tuple[Dataset, Settings]:
        """The data, and the settings resolved for it. Raises for any mistake that can be seen this early."""
        for name in self.settings.strategies or []:
            find_strategy(name)
        check_writable(self.out)
        dataset = load_dataset(
            self.data,
            test=self.test,
            reading=self.settings.reading,
            classes=list(self.settings.descriptions),
            **self.settings.pick(*COLUMNS, *SIZES),
        )
        if dataset.kind == "text":
            settings = with_fitting_model(self.settings, dataset.pool.inputs["text"].tolist(), dataset.notes)
        else:
            settings = self.settings.resolved("table")
        _check_pairings(settings, dataset)
        _check_sizes(settings, dataset)
        return dataset, settings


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
            kept = {key: value for key, value in written.items() if used is entry or key not in _LAYOUT}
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
                paper_strategies=written.get("strategies", []) if config.paper else None,
                paper_rows=entry.paper_rows,
            )
            folder = out / _slug(name) / _slug(variant) if is_grid else out
            cases.append(Case(data=used.source, test=used.test, out=folder, settings=settings, origin=origin))
    if len({case.out for case in cases}) < len(cases):
        raise UserError("Two data sets or variants of the config would share a folder. Name them more differently.")
    return cases


def demo_case(out: Path, seeds: int | None = None) -> Case:
    """What `simulate` does by default, with fewer and smaller batches to suit a small pool."""
    settings = Settings.parse({"rounds": 5, "batch_size": 20} | ({} if seeds is None else {"seeds": seeds}))
    return Case(data=str(SAMPLE), out=out, settings=settings, origin=Origin(dataset="model-written support messages"))


def changed_settings(
    written: Mapping[str, Any], grid: Mapping[str, Any], flags: Mapping[str, Any], sizes_known: bool
) -> list[str]:
    """A sentence for each flag that overrides the config. Known sizes are compared with the data instead."""
    paper = Settings.parse(written).resolved("text")
    counts = paper.label_counts(available=10**9)
    values = paper.model_dump() | {"rounds": len(counts) - 1, "budget": counts[-1]} | dict(grid)
    lines = []
    for key, value in flags.items():
        was = values[key]
        if key in _HARMLESS or (sizes_known and key in SIZES) or value == was:
            continue
        if key == "preset":
            lines.append(f"The learner is the {value} preset's, not the paper's.")
        elif key == "seed":
            lines.append(f"Seeds were run one at a time; the paper has {paper.seeds}.")
        else:
            lines.append(f"{key} is {_text(value)}; the paper has {'none' if was is None else _text(was)}.")
    return lines


def changed_strategies(paper: Collection[str], ran: Collection[str]) -> list[str]:
    differences = {"not run": set(paper) - set(ran), "added": set(ran) - set(paper)}
    return [f"Strategies {how}: {_text(sorted(names))}." for how, names in differences.items() if names]


def changed_sizes(paper: tuple[int, int], ours: tuple[int, int]) -> list[str]:
    text = "The pool has {:,} rows and the test set {:,}; the paper's have {:,} and {:,}."
    return [] if paper == ours else [text.format(*ours, *paper)]


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _check_pairings(settings: Settings, dataset: Dataset) -> None:
    check_suitable(settings, dataset.kind, dataset.name)
    refuse_changed(settings, PROJECT_SETTINGS, "is for projects")
    for name in settings.descriptions:
        if name not in dataset.classes:
            raise UserError(f'"{name}" is described, but is not a class. {suggest(name, dataset.classes)}')
    if settings.metric in ("auroc", "auprc") and len(dataset.classes) != 2:
        raise UserError(f"{settings.metric} needs two classes, and {dataset.name} has {len(dataset.classes)}.")


def _check_sizes(settings: Settings, dataset: Dataset) -> None:
    rows = len(dataset.pool.ids)
    if settings.initial + settings.reserved > rows:
        extra = f" and {settings.reserved:,} to validate on" if settings.reserved else ""
        raise UserError(
            f"The pool of {dataset.name} has {rows:,} rows, too few for {settings.initial:,} initial labels{extra}. "
            f"Lower --initial{' or validation_size' if extra else ''}, or add rows."
        )
    if settings.budget and settings.budget < settings.initial:
        raise UserError(f"The budget of {settings.budget} is below the {settings.initial} initial labels. Raise it.")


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
