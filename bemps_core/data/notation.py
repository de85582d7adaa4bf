"""How a column of numbers or dates is written. That is found once, so that no cell's value depends on another row."""

from typing import NotRequired, TypedDict

import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.cells import as_text, stored_numbers
from bemps_core.data.quantities import MARKS, ORDERS, Kind, is_money, read_amounts, read_dates
from bemps_core.errors import UserError

_STYLES = {".": "a decimal point", ",": "a decimal comma", "mdy": "the month first", "dmy": "the day first"}
_USUAL = {"number": ".", "date": "dmy"}
_DOTTED, _UNSETTLED = r"\d\. ?\d+\.", "Nothing in the file settles that"


class Notation(TypedDict):
    """A mark or an order is left out if the first file did not show one."""

    type: Kind
    decimal: NotRequired[str]
    order: NotRequired[str]
    unit: NotRequired[str]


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


def read_numbers(cells: pd.Series, notation: Notation, origin: str, notes: list[str]) -> pd.Series:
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


def place(origin: str, cells: pd.Series) -> str:
    """Where the first of the cells is, for a message."""
    return f'{origin}, data row {cells.index[0] + 1}, column "{cells.name}"'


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
