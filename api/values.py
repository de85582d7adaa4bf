"""Python's values on their way into the core, which knows DataFrames and strings, and on their way back."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from bemps_core.data.values import as_text
from bemps_core.errors import UserError
from bemps_core.settings import Settings

Label: TypeAlias = str | int | bool
Rows: TypeAlias = pd.DataFrame | pd.Series | NDArray[Any] | Iterable[Any]
"""A table, or texts."""

WHOLE = r"0|-?[1-9]\d{0,17}"
"""A number that is written again as it was, and fits into 64 bits."""


def as_frame(rows: Rows, text: Sequence[str] = (), features: Collection[str] = ()) -> pd.DataFrame:
    """Texts become the one column that is read as `text`. An array that is as wide as `features` gets their names."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if not is_list_like(rows, allow_sets=False):
        raise UserError(f"Give a DataFrame or a list of texts, not {type(rows).__name__}. Put a single text in a list.")
    if hasattr(rows, "to_pandas"):  # From polars, Arrow or Hugging Face.
        return as_frame(rows.to_pandas(), text, features)
    frame = pd.DataFrame(rows if isinstance(rows, pd.Series | np.ndarray | Mapping) else list(rows))
    is_unnamed = isinstance(frame.columns, pd.RangeIndex)
    if len(frame.columns) <= 1 and not features and (is_unnamed or (text and isinstance(rows, pd.Series))):
        texts = frame.iloc[:, 0] if len(frame.columns) else pd.Series(dtype="str")
        return texts.to_frame(text[0] if len(text) == 1 else "text")
    names = list(text or features)
    return frame.set_axis(names, axis="columns") if is_unnamed and len(names) == len(frame.columns) else frame


def as_settings(values: Mapping[str, Any]) -> Settings:
    """Columns and classes need not be called by strings, and one name will do for a list of them."""
    values = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in values.items()}
    values = {key: value for key, value in values.items() if value is not None}
    if "strategy" in values:
        values["strategies"] = [values.pop("strategy")]
    if "suggestion_column" in values:
        values["suggestion_columns"] = values.pop("suggestion_column")
    for key in values.keys() & {"text_column", "feature_columns", "show_columns", "suggestion_columns"}:
        values[key] = [str(name) for name in (values[key] if is_list_like(values[key]) else [values[key]])]
    for key in values.keys() & {"label_column", "id_column", "focus"}:
        values[key] = spelt(values[key])
    if isinstance(values.get("descriptions"), Mapping):
        values["descriptions"] = {spelt(name): text for name, text in values["descriptions"].items()}
    return Settings.parse(values)


def spelt(label: object) -> str:
    """A class's name. The numbers 1 and 1.0 are both "1", as they are in a column."""
    return str(as_text(pd.Series([label], dtype=object)).fillna("").iloc[0])


def class_values(names: Collection[str]) -> list[Label]:
    """Whole numbers if all the names are such, and likewise True and False, as pandas would read them from a file."""
    if all(re.fullmatch(WHOLE, name) for name in names):
        return [int(name) for name in names]
    return [name == "True" for name in names] if set(names) <= {"True", "False"} else list(names)


def with_class_values(frame: pd.DataFrame, column: str, names: Collection[str]) -> pd.DataFrame:
    if column not in frame or (values := class_values(names)) == list(names):
        return frame
    kind = "boolean" if isinstance(values[0], bool) else "Int64"
    labels = frame[column].map(dict(zip(names, values, strict=True))).astype(kind)
    return frame.assign(**{column: labels if labels.hasnans else labels.astype(labels.dtype.numpy_dtype)})
