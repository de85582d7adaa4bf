"""What DATA can name: a file, a folder, or a public data set."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd

from bemps_core.data.files import READERS, check_frame, read_tables
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.errors import UserError
from bemps_core.phrases import one_line


@dataclass(frozen=True)
class Split:
    """Rows as their source has them. `origin` is how messages name them, and the user must be told the `notes`."""

    origin: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    name: str
    train: Split
    test: Split | None = None
    label_column: str | None = None
    validation: Split | None = None


def read_source(source: str, reading: Reading = AS_FOUND) -> Source:
    scheme, _, name = source.partition(":")
    if scheme in CATALOGUES:
        try:
            found = CATALOGUES[scheme](name)
            for split in filter(None, (found.train, found.test)):
                check_frame(split.frame, split.origin)
            return found
        except UserError:
            raise
        except Exception as error:  # Each client has errors of its own, and passes on the network's.
            raise UserError(
                f"{source} cannot be loaded ({one_line(error)}). Check the name and the connection."
            ) from error
    path = Path(source).expanduser()
    if not path.is_dir():
        name = path.resolve().parent.name if path.stem.lower() == "train" else path.stem
        return Source(name or path.stem, read_split(path, reading))
    train, test = _find(path, "train"), _find(path, "test")
    if train is None:
        raise UserError(f"{path} has no train file, such as train.csv. Add one, or give the path of a file.")
    return Source(path.resolve().name, read_split(train, reading), read_split(test, reading) if test else None)


def read_split(path: Path, reading: Reading = AS_FOUND) -> Split:
    sheet = " (first sheet)" if path.suffix.lower() == ".xlsx" else ""
    table = read_tables(path, reading)[0]
    return Split(f"{path}{sheet}", table.frame.reset_index(drop=True), table.notes)


def _find(folder: Path, stem: str) -> Path | None:
    named = sorted(path for path in folder.iterdir() if path.stem.lower() == stem and path.is_file())
    found = [path for path in named if path.suffix.lower() in READERS] or named
    if len(found) > 1:
        raise UserError(
            f"{folder} has both {found[0].name} and {found[1].name}. Keep one, or name the files with --test."
        )
    return found[0] if found else None


def _from_hub(spec: str) -> Source:
    import datasets

    name, *config = re.split(r":(?=[^:/\\]+$)", spec)
    splits = datasets.load_dataset(name, *config)
    if "train" not in splits:
        raise UserError(f"hf:{spec} has no train split, only {', '.join(splits)}. Save one as a file.")

    def read(split: str) -> Split:
        frame = splits[split].to_pandas()
        for column, feature in splits[split].features.items():
            if isinstance(feature, datasets.ClassLabel):
                frame[column] = frame[column].map(dict(enumerate(feature.names)))
        return Split(f"hf:{spec} ({split})", frame)

    title = "-".join([Path(name).resolve().name, *config])
    return Source(title, read("train"), read("test") if "test" in splits else None)


def _from_openml(number: str) -> Source:
    if not number.isdecimal():
        raise UserError(f'openml:{number}: "{number}" is not an id. Give the number, as in openml:40996.')
    from sklearn.datasets import fetch_openml

    found = fetch_openml(data_id=int(number), as_frame=True)
    label = next(iter(found.target_names), None)
    return Source(found.details["name"], Split(f"openml:{number}", found.frame), label_column=label)


def _from_imblearn(name: str) -> Source:
    try:
        imblearn = import_module("imblearn.datasets")
    except ImportError as error:
        raise UserError(f"imblearn:{name} needs another package: pip install imbalanced-learn") from error

    found = imblearn.fetch_datasets(filter_data=(name,))[name]
    frame = pd.DataFrame(found.data).add_prefix("x").assign(label=found.target)
    return Source(name, Split(f"imblearn:{name}", frame))


CATALOGUES: dict[str, Callable[[str], Source]] = {
    "hf": _from_hub,
    "openml": _from_openml,
    "imblearn": _from_imblearn,
}
