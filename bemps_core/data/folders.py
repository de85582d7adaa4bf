"""The files of a folder or an archive as tables: a file for each split, or a text in each file."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import File, explaining, plain_name
from bemps_core.data.decoding import open_text
from bemps_core.data.files import READERS, check_frame, joined, read_table
from bemps_core.data.grids import Table
from bemps_core.data.reading import Reading
from bemps_core.errors import UserError
from bemps_core.phrases import counted, listed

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
