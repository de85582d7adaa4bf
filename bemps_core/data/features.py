"""Columns as a learner takes them: texts, numbers, categories and embeddings."""

import json
import re
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.cells import as_text, fold, holds_lists, holds_numbers
from bemps_core.data.columns import column_named
from bemps_core.data.notation import Notation, find_notations, place, read_numbers
from bemps_core.data.quantities import Kind, kind_of, readings
from bemps_core.data.sources import Split
from bemps_core.errors import UserError

# An int is the length of an embedding. "number" is for numbers that showed no decimal mark and no unit.
FeatureType = Literal["number", "category"] | int | Notation

# Learners compute in float32, where anything larger is infinite.
LARGEST = float(np.finfo(np.float32).max)
_MOST_BANDS = 30
_PLAIN = Notation(type="number")


def feature_types(split: Split, names: list[str], notes: list[str]) -> dict[str, FeatureType]:
    """How each column is to be read, in this file and in every later one."""
    types: dict[str, FeatureType] = dict.fromkeys(names, "category")
    kinds: dict[str, Kind] = {}
    for name in names:
        if holds_lists(cells := split.frame[name]):
            types[name] = len(_vector(cells.dropna().iloc[0]))
        elif (kind := "number" if holds_numbers(cells) else kind_of(cells)) and not (
            kind == "number" and _has_bands(cells)
        ):
            kinds[name] = kind
    for name, notation in find_notations(split.frame, kinds, notes).items():
        types[name] = "number" if notation == _PLAIN else notation
    return types


def _has_bands(cells: pd.Series) -> bool:
    """Whether it has a few values, among which one such as "10+ years" or "5more" recurs, and so is no slip."""
    if is_numeric_dtype(cells) or cells.head(1000).nunique() > _MOST_BANDS:
        return False
    counts = as_text(cells).value_counts()
    return any(re.search(r"[1-9]", value) and not readings(value) for value in counts.index[counts > 2])


def is_written(kind: FeatureType) -> bool:
    """Whether the cells say more than a bare number would: a date, a unit, or a decimal comma."""
    return isinstance(kind, dict) and (kind["type"] == "date" or "unit" in kind or kind.get("decimal") == ",")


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
    """The columns of `types`, in its order and spelling. Dates are days since 1970."""
    features, infinite = {}, 0
    for name, kind in types.items():
        cells = split.frame[column_named(split, name)]
        if isinstance(kind, int):
            features[name] = _embeddings(cells, kind, split.origin)
        elif kind == "category":
            features[name] = as_text(cells)
        else:
            numbers = read_numbers(cells, _PLAIN if kind == "number" else kind, split.origin, notes)
            infinite += (count := int((is_infinite := np.abs(numbers.to_numpy()) > LARGEST).sum()))
            features[name] = numbers.mask(is_infinite) if count else numbers
    if infinite:
        notes.append(f"{split.origin}: infinite numbers count as missing ({infinite:,}).")
    return pd.DataFrame(features, split.frame.index)


def _embeddings(cells: pd.Series, length: int, origin: str) -> pd.Series:
    vectors = pd.Series([_vector(cell) for cell in cells], cells.index, dtype=object)
    sound = np.array([0 < len(vector) == length and np.isfinite(vector).all() for vector in vectors])
    if not sound.all():
        raise UserError(
            f"{place(origin, cells[~sound])}: an embedding must be a list of finite numbers, as long as the "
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
