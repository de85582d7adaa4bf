"""Columns as a featurizer takes them: texts, numbers in their notation, categories and embeddings."""

import json
import re
from typing import Literal, NotRequired, TypedDict

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.sources import Split, column_named
from bemps_core.data.values import (
    MARKS,
    ORDERS,
    Kind,
    as_text,
    fold,
    holds_lists,
    holds_numbers,
    is_money,
    kind_of,
    read_amounts,
    read_dates,
    readings,
    stored_numbers,
)
from bemps_core.errors import UserError

# Learners compute in float32, where anything larger is infinite.
LARGEST = float(np.finfo(np.float32).max)

_STYLES = {".": "a decimal point", ",": "a decimal comma", "mdy": "the month first", "dmy": "the day first"}
_USUAL = {"number": ".", "date": "dmy"}
_DOTTED, _UNSETTLED = r"\d\. ?\d+\.", "Nothing in the file settles that"
_MOST_BANDS = 30


class Notation(TypedDict):
    """A mark or an order is left out if the first file did not show one."""

    type: Kind
    decimal: NotRequired[str]
    order: NotRequired[str]
    unit: NotRequired[str]


# An int is the length of an embedding. "number" is for numbers that showed no decimal mark and no unit.
FeatureType = Literal["number", "category"] | int | Notation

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
            numbers = _read_numbers(cells, _PLAIN if kind == "number" else kind, split.origin, notes)
            infinite += (count := int((is_infinite := np.abs(numbers.to_numpy()) > LARGEST).sum()))
            features[name] = numbers.mask(is_infinite) if count else numbers
    if infinite:
        notes.append(f"{split.origin}: infinite numbers count as missing ({infinite:,}).")
    return pd.DataFrame(features, split.frame.index)


def find_notations(frame: pd.DataFrame, kinds: dict[str, Kind], notes: list[str]) -> dict[str, Notation]:
    """What each column shows; where "1,234" or "03/04/2026" fits both styles, what the file's other columns show."""
    written = {name: frame[name].dropna().drop_duplicates() for name in kinds if not is_numeric_dtype(frame[name])}
    values = {name: _readings(cells, kinds[name]) for name, cells in written.items()}
    shown = {name: _shown_style(found) for name, found in values.items()}
    notations = {name: Notation(type=kind) for name, kind in kinds.items()}
    for name, found in values.items():
        styles, unit = set(found.columns[:2]), ""
        if "unit" in found and not (units := found["unit"][found["unit"] != ""]).empty:
            notations[name]["unit"] = unit = units.mode()[0]
        style = shown[name] or (common.pop() if len(common := styles & set(shown.values())) == 1 else None)
        if not style and not (unclear := _written(written[name], _is_unclear(found))).empty:
            style = _likely_style(unclear, kinds[name], unit, "," in shown.values())
            if style:
                notes.append(_reading(name, unclear, style, _UNSETTLED))
        if style and kinds[name] == "date":
            notations[name]["order"] = style
        elif style:
            notations[name]["decimal"] = style
    return notations


def place(origin: str, cells: pd.Series) -> str:
    """Where the first of the cells is, for a message."""
    return f'{origin}, data row {cells.index[0] + 1}, column "{cells.name}"'


def is_written(kind: FeatureType) -> bool:
    """Whether the cells say more than a bare number would: a date, a unit, or a decimal comma."""
    return isinstance(kind, dict) and (kind["type"] == "date" or "unit" in kind or kind.get("decimal") == ",")


def _read_numbers(cells: pd.Series, notation: Notation, origin: str, notes: list[str]) -> pd.Series:
    """float64. A cell is read in the column's style, or in the other if it fits only that."""
    kind, unit = notation["type"], notation.get("unit", "")
    if kind == "number" and is_numeric_dtype(cells):
        return cells.astype("float64")
    found, style = _readings(cells, kind), notation.get("decimal") or notation.get("order")
    first, second = sorted(found.columns[:2], key=lambda one: one != (style or _USUAL[kind]))
    numbers = found[first].fillna(found[second])

    if not (unclear := _written(cells, _is_unclear(found))).empty:
        if not style:
            _refuse_unclear(unclear, kind, origin)
        if (found[first].isna() & numbers.notna()).any():
            notes.append(_reading(cells.name, unclear, first, f"Other cells have {_STYLES[second]}"))
        elif not (style or _shown_style(found)):
            notes.append(_reading(cells.name, unclear, first, _UNSETTLED))

    wrong = _written(cells, numbers.isna())
    if (unit or kind == "date") and not (words := wrong[~wrong.str.contains("[1-9]")]).empty:
        example = words.iloc[0][:40]
        notes.append(f'In the column "{cells.name}", cells such as "{example}" count as missing ({len(words):,}).')
        wrong = wrong.drop(words.index)
    if wrong.empty and kind == "number":
        is_stored = found.index.isin(stored_numbers(cells).index)
        wrong = _written(cells, _is_in_other_unit(found["unit"], unit) & ~is_stored & (numbers.abs() > 0))
    if not wrong.empty:
        raise UserError(
            f'{place(origin, wrong)}: "{wrong.iloc[0][:40]}" is not a {kind}{f" in {unit}" if unit else ""} like the '
            "rest of the column. Correct or empty the cell, or choose other columns with --feature-column."
        )
    return numbers.reindex(cells.index)


def _written(cells: pd.Series, is_wanted: pd.Series) -> pd.Series:
    return as_text(cells[is_wanted.index[is_wanted]])


def _refuse_unclear(unclear: pd.Series, kind: Kind, origin: str) -> None:
    """Where no style is known, only 4.500 and 03.04.2026 have a usual one."""
    if kind == "date" and not (wrong := unclear[~unclear.str.contains(_DOTTED)]).empty:
        raise UserError(
            f'{place(origin, wrong)}: "{wrong.iloc[0]}" could have the day or the month first. '
            "Write dates as 2026-03-31."
        )
    if kind == "number" and not (wrong := unclear[unclear.str.contains(",")]).empty:
        raise UserError(
            f'{place(origin, wrong)}: the comma in "{wrong.iloc[0]}" could mark decimals or thousands. '
            "Write the numbers with a decimal point and no thousands separator."
        )


def _readings(cells: pd.Series, kind: Kind) -> pd.DataFrame:
    return read_dates(cells) if kind == "date" else read_amounts(cells)


def _is_unclear(found: pd.DataFrame) -> pd.Series:
    return (found.iloc[:, 0] - found.iloc[:, 1]).abs() > 0


def _shown_style(found: pd.DataFrame) -> str | None:
    """The style under which more cells can be read."""
    first, second = found.iloc[:, :2].count()
    return None if first == second else str(found.columns[int(second > first)])


def _likely_style(unclear: pd.Series, kind: Kind, unit: str, has_decimal_commas: bool) -> str | None:
    if kind == "date":
        return ORDERS[bool(has_decimal_commas or unclear.str.contains(_DOTTED).any())]
    has_comma = bool(unclear.str.contains(",").any())
    if is_money(unit):  # Prices seldom have three decimals.
        return MARKS[not has_comma and unit not in "$£¥₹"]
    return None if has_comma else "."


def _is_in_other_unit(units: pd.Series, unit: str) -> pd.Series:
    """A bare 12 is no percentage: it could be 12% or 1200%. A spreadsheet's bare numbers may have been money."""
    fitting = {unit} if unit == "%" else {unit, ""} if unit else {"", *filter(is_money, units.unique())}
    return ~units.isin(fitting)


def _reading(name: object, unclear: pd.Series, style: str, doubt: str) -> str:
    fix = "dates as 2026-03-31" if style in ORDERS else f"numbers with {_STYLES[style]} and no thousands separator"
    return (
        f'In the column "{name}", a cell such as "{unclear.iloc[0]}" is read with {_STYLES[style]}. {doubt}; '
        f"if it is wrong, write the {fix}."
    )


def _has_bands(cells: pd.Series) -> bool:
    """Whether it has a few values, among which one such as "10+ years" or "5more" recurs, and so is no slip."""
    if is_numeric_dtype(cells) or cells.head(1000).nunique() > _MOST_BANDS:
        return False
    counts = as_text(cells).value_counts()
    return any(re.search(r"[1-9]", value) and not readings(value) for value in counts.index[counts > 2])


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
