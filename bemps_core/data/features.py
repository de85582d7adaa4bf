"""Columns as a learner takes them: texts, numbers, categories and embeddings."""

import json
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.cells import (
    DecimalMark,
    as_numbers,
    as_text,
    fold,
    holds_lists,
    holds_numbers,
    written_numbers,
)
from bemps_core.data.columns import column_named
from bemps_core.data.sources import Split
from bemps_core.errors import UserError

# An int is the length of an embedding.
FeatureType = Literal["number", "category"] | int

# Learners compute in float32, where anything larger is infinite.
LARGEST = float(np.finfo(np.float32).max)


def feature_types(split: Split, names: list[str]) -> dict[str, FeatureType]:
    return {name: _feature_type(split.frame[name]) for name in names}


def _feature_type(cells: pd.Series) -> FeatureType:
    if holds_lists(cells):
        return len(_vector(cells.dropna().iloc[0]))
    return "number" if holds_numbers(cells) else "category"


def read_inputs(split: Split, text: list[str], types: dict[str, FeatureType], notes: list[str]) -> pd.DataFrame:
    """What a learner reads of each row: the one column `text`, or the features."""
    if text and [fold(name) for name in split.frame] == ["text"]:
        text = ["text"]  # Plain lines, whatever the columns were called elsewhere.
    return read_texts(split, text).to_frame("text") if text else read_features(split, types, notes)


def read_texts(split: Split, columns: list[str]) -> pd.Series:
    """The columns' texts, a paragraph each; missing where all are blank."""
    first, *others = (as_text(split.frame[column_named(split, name)]) for name in columns)
    for other in others:
        first = (first + "\n\n" + other).fillna(first).fillna(other)
    return first


def read_features(split: Split, types: dict[str, FeatureType], notes: list[str]) -> pd.DataFrame:
    """The columns of `types`, in its order and spelling. Adds to `notes` if a number was infinite."""
    cells = {name: split.frame[column_named(split, name)] for name in types}
    numbers = _numbers({name: cells[name] for name in types if types[name] == "number"}, split.origin)
    if (infinite := numbers.abs() > LARGEST).any(axis=None):
        notes.append(f"{split.origin}: infinite numbers count as missing ({infinite.sum().sum():,}).")
        numbers = numbers.mask(infinite)
    others = {
        name: _embeddings(cells[name], kind, split.origin) if isinstance(kind, int) else as_text(cells[name])
        for name, kind in types.items()
        if kind != "number"
    }
    return pd.concat([numbers, pd.DataFrame(others, split.frame.index)], axis="columns")[list(types)]


def _numbers(columns: dict[str, pd.Series], origin: str) -> pd.DataFrame:
    marks = {name: _decimal_marks(cells) for name, cells in columns.items() if not is_numeric_dtype(cells)}
    # "1,234" fits both marks, so the file's other columns decide.
    certain = {fitting[0] for fitting in marks.values() if len(fitting) == 1}
    numbers = dict(columns)
    for name, fitting in marks.items():
        written = written_numbers(columns[name])
        fitting = [mark for mark in fitting if mark in certain] or fitting
        if len(fitting) > 1 and not (unclear := written[written.str.contains(",")]).empty:
            raise UserError(
                f'{_cell(origin, unclear)}: the comma in "{unclear.iloc[0]}" could mark decimals or '
                "thousands. Write the numbers with a decimal point and no thousands separator."
            )
        numbers[name] = as_numbers(columns[name], fitting[0])
        if not (wrong := written[numbers[name][written.index].isna()]).empty:
            raise UserError(
                f'{_cell(origin, wrong)}: "{wrong.iloc[0][:40]}" is not a number like the rest of the '
                "column. Correct or empty the cell, or choose other columns with --feature-column."
            )
    return pd.DataFrame(numbers).astype(np.float64)


def _decimal_marks(cells: pd.Series) -> list[DecimalMark]:
    """The marks under which the most cells are numbers."""
    values = cells.drop_duplicates()
    point, comma = as_numbers(values, ".").count(), as_numbers(values, ",").count()
    return [".", ","] if point == comma else ["."] if point > comma else [","]


def _embeddings(cells: pd.Series, length: int, origin: str) -> pd.Series:
    vectors = pd.Series([_vector(cell) for cell in cells], cells.index, dtype=object)
    sound = np.array([0 < len(vector) == length and np.isfinite(vector).all() for vector in vectors])
    if not sound.all():
        raise UserError(
            f"{_cell(origin, cells[~sound])}: an embedding must be a list of finite numbers, as long as the "
            "pool's first. Correct the cell, or choose other columns with --feature-column."
        )
    return vectors


def _vector(cell: object) -> np.ndarray:
    """The cell as a float32 vector, which is empty if the cell is anything else."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(json.loads(cell) if isinstance(cell, str) else cell, dtype=np.float32)
    except (TypeError, ValueError):
        return np.empty(0, np.float32)
    return vector if vector.ndim == 1 else np.empty(0, np.float32)


def _cell(origin: str, cells: pd.Series) -> str:
    return f'{origin}, data row {cells.index[0] + 1}, column "{cells.name}"'
