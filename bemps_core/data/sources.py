"""What DATA can name: a file, a folder, an archive, or a public data set. From Python it can be a DataFrame."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import File, explaining, in_archive, in_folder, is_archive, open_text, plain_name
from bemps_core.data.files import READERS, check_frame, joined, read_table
from bemps_core.data.frames import FRAME, as_table
from bemps_core.data.parquet import as_frame
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.tables import Table
from bemps_core.data.values import (
    NO_NUMBER,
    fold,
)
from bemps_core.errors import UserError, counted, listed, one_line, suggest

Splits = dict[str, tuple[PurePath, Table]]
"""Where each of `train`, `test` and `validation` is, and its rows."""

_SPLIT = re.compile(r"(train|test|validation|valid|val|dev)(-\d+-of-\d+.*)?", re.IGNORECASE)
_TEXT_SUFFIX = re.compile(r"\.txt|\.text|\.md|\.\d+|")
_ABOUT = re.compile(r"readme|licen[cs]e|copying|citation", re.IGNORECASE)
_NO_CLASS = re.compile(r"unlabell?ed|unsup(ervised)?", re.IGNORECASE)
_MOST_NOTES = 5


def split_named(name: str) -> str | None:
    if not (found := _SPLIT.fullmatch(name)):
        return None
    return found[1].lower() if found[1].lower() in ("train", "test") else "validation"


def has_train_file(files: list[File]) -> bool:
    return any(_split_of(file) == "train" for file in files)


def read_folder(root: PurePath, files: list[File], reading: Reading) -> Splits:
    limits.FILES.check(len(files), root)
    outer = _inner(root, files)
    files = [file for file in files if file.path.parent != outer or not _ABOUT.fullmatch(file.path.stem)]
    inner = _inner(root, files)
    if has_train_file(top := [file for file in files if file.path.parent == inner]):
        return _read_split_files(inner, top, reading)
    texts, tables = list(filter(_is_text, files)), [file for file in files if file.suffix in READERS]
    if len(alone := tables or files) == 1 and len(texts) < 2 and alone[0].is_packed:
        return {"train": (alone[0].path, read_table(alone[0], reading))}
    if len(texts) <= sum(not _is_text(file) for file in tables):
        raise UserError(
            f"{root} has no train file, such as train.csv, and is not a folder of .txt files. "
            "Add one, or give the path of a file."
        )
    return _read_text_splits(root, texts, files, reading)


def _read_text_splits(root: PurePath, texts: list[File], files: list[File], reading: Reading) -> Splits:
    """Beside a folder called "bus", one called "train" is a class."""
    inner, within = _inner(root, texts), defaultdict(list)
    for file in texts:
        within[file.path.relative_to(inner).parts[0] if file.path.parent != inner else ""].append(file)
    loose, folders = within.pop("", []), {split_named(name): name for name in within}
    if "train" not in folders or None in folders or len(folders) < len(within):
        return {"train": (root, _read_texts(root, inner, texts, files, reading))}
    splits = {
        str(split): (inner / name, _read_texts(root, inner / name, within[name], files, reading))
        for split, name in folders.items()
    }
    if loose:
        where, table = splits["train"]
        note = f"{inner}: left out {listed([file.path.name for file in loose])}, beside the folders of the splits."
        splits["train"] = where, replace(table, notes=(*table.notes, note))
    return splits


def _inner(root: PurePath, files: list[File]) -> PurePath:
    """The deepest folder that holds them all. An archive often wraps its files in one."""
    while len(names := {file.path.relative_to(root).parts[0] for file in files}) == 1 and files[0].path.parent != root:
        root /= names.pop()
    return root


def _split_of(file: File) -> str | None:
    return split_named(plain_name(file.path).stem)


def _is_text(file: File) -> bool:
    return bool(_TEXT_SUFFIX.fullmatch(file.suffix))


def _read_split_files(folder: PurePath, files: list[File], reading: Reading) -> Splits:
    splits = {}
    for split in ("train", "test", "validation"):
        named = sorted((file for file in files if _split_of(file) == split), key=str)
        found = [file for file in named if file.suffix in READERS] or (named if split != "validation" else [])
        if len(found) > 1 and not all("-of-" in file.path.name for file in found):
            raise UserError(
                f"{folder} has both {found[0].path.name} and {found[1].path.name}. "
                "Keep one, or name the files with --test."
            )
        if found:
            splits[split] = found[0].path, joined([read_table(file, reading) for file in found], folder, [])
    return splits


def _read_texts(root: PurePath, folder: PurePath, texts: list[File], files: list[File], reading: Reading) -> Table:
    """A text's id is its path from `root`, and its class the folder within `folder` that it is in."""
    rows, notes, size = [], list[str](), 0
    for file in texts:
        with explaining(file.path):
            file = file.unpacked(limits.FILE)
            limits.ROW.check(file.size // 4, file)
            limits.FILE.check(size := size + file.size, folder)
            text = open_text(file, reading.encoding, notes).read().strip()
        first, *rest = file.path.relative_to(folder).parts
        label = first if rest and not _NO_CLASS.fullmatch(first) else None
        rows.append((file.path.relative_to(root).as_posix(), text or None, label))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{folder}: {len(notes) - _MOST_NOTES:,} more of its files are not plain UTF-8."]
    if others := sorted(file.path.name for file in files if not _is_text(file) and folder in file.path.parents):
        notes.append(f"{folder}: left out {counted(len(others), 'file')} of other kinds than text: {listed(others)}.")
    frame = pd.DataFrame(rows, columns=["id", "text", "label"]).sort_values("id", ignore_index=True)
    check_frame(frame, folder)
    table = Table(None, frame, tuple(notes))
    return table if frame["label"].notna().any() else replace(table, frame=frame.drop(columns="label"))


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


def read_source(source: str | pd.DataFrame, reading: Reading = AS_FOUND) -> Source:
    if isinstance(source, pd.DataFrame):
        return Source(FRAME, Split(FRAME, as_table(source, reading.columns)))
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


def column_named(split: Split, name: str) -> str:
    """The column as its file spells it."""
    if not (found := _spelt(split, name)):
        guesses = [note for note in split.notes if re.search("--(no-)?header|--sheet|above the table", note)]
        raise UserError(" ".join([f'{split.origin} has no column "{name}".', suggest(name, split.frame), *guesses]))
    return found


def has_column(split: Split, name: str) -> bool:
    return _spelt(split, name) is not None


def _spelt(split: Split, name: str) -> str | None:
    """Label Studio's JSON has "data." before the names that its other exports have bare."""
    if name in split.frame:
        return name
    spellings: dict[str, str] = {fold(column): column for column in split.frame}
    wanted = (fold(name), fold(name).removeprefix("data."), f"data.{fold(name)}")
    return next((spellings[spelling] for spelling in wanted if spelling in spellings), None)
