"""What DATA can name: a file, a folder, an archive, or a public data set."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.cells import NO_NUMBER
from bemps_core.data.containers import File, in_archive, in_folder, is_archive, plain_name
from bemps_core.data.files import check_frame, read_table
from bemps_core.data.folders import has_train_file, read_folder, split_named
from bemps_core.data.parquet import as_frame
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
            for split in filter(None, (found.train, found.test, found.validation)):
                check_frame(split.frame, split.origin)
            return found
        except UserError:
            raise
        except Exception as error:  # Each client has errors of its own, and passes on the network's.
            raise UserError(
                f"{source} cannot be loaded ({one_line(error)}). Check the name and the connection."
            ) from error
    return _from_path(Path(source).expanduser(), reading)


def read_split(path: Path, reading: Reading = AS_FOUND) -> Split:
    return _from_path(path, reading).train


def _from_path(path: Path, reading: Reading) -> Source:
    if path.is_dir():
        # Beside a train file there may be any number of other things.
        files = top if has_train_file(top := in_folder(path, "*")) else in_folder(path, "**/*")
        name, tables = path.resolve().name, read_folder(path, files, reading)
    else:
        stem = plain_name(path).stem
        name = (path.resolve().parent.name if stem.lower() == "train" else stem) or stem
        if is_archive(path):
            with in_archive(path, limits.FILE) as files:
                tables = read_folder(path, files, reading)
        else:
            tables = {"train": (path, read_table(File.at(path), reading))}
    splits = {split: Split(str(where), table.frame, table.notes) for split, (where, table) in tables.items()}
    return Source(name, splits["train"], splits.get("test"), tables["train"][1].label_column, splits.get("validation"))


def _from_hub(spec: str) -> Source:
    import datasets

    name, *config = re.split(r":(?=[^:/\\]+$)", spec)
    splits = datasets.load_dataset(name, *config, **_as_written(datasets.load_dataset_builder(name, *config)))
    if "train" not in splits:
        raise UserError(f"hf:{spec} has no train split, only {', '.join(splits)}. Save one as a file.")
    read = {
        split_named(split): Split(f"hf:{spec} ({split})", as_frame(rows.data.table, rows.features.to_dict()))
        for split, rows in splits.items()
        if split_named(split)
    }
    title = "-".join([Path(name).resolve().name, *config])
    return Source(title, read["train"], read.get("test"), validation=read.get("validation"))


def _as_written(builder: Any) -> dict[str, Any]:
    """The options that keep pandas from taking a CSV's "None" or "NA" for a gap, and its 007 for 7."""
    if builder.name != "csv":
        return {}
    if not (features := builder.info.features):
        return {"keep_default_na": False, "converters": dict.fromkeys(range(limits.COLUMNS.most), str)}
    no_number = [spelling for word in ("", *NO_NUMBER) for spelling in (word, word.upper(), word.title())]
    gaps = {
        name: [""] if "names" in kind or "string" in kind.get("dtype", "") else no_number
        for name, kind in features.to_dict().items()
    }
    return {"keep_default_na": False, "na_values": gaps}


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
