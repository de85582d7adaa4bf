"""The rows of a table that only add up other rows."""

import math
from typing import Any

import pandas as pd

from bemps_core.data.cells import as_numbers, as_text
from bemps_core.data.headers import as_number

_WORD = r"(?:grand |sub-?)?(?:total[es]?|sum|summe|gesamt(?:summe|ergebnis)?|totaal|suma|合計|合计|итого)"
_CAPTION = rf"(?:{_WORD}(?: (?:général|general|rows|count))?|average|mean|count)[\s:=]*(?:[\d.,]+(?: \w+)?)?"
_LONG_CAPTION = rf"{_CAPTION}|.*\b{_WORD}\b.*"
_SUBTOTAL = rf".*\b{_WORD}:?"
_LAST = 5


def totals(frame: pd.DataFrame) -> list[int]:
    """Their numbers. Subtotals are looked for only above a total."""
    found: list[int] = []
    for end in range(len(frame) - 1, max(1, len(frame) - 1 - _LAST), -1):
        row, above = frame.iloc[end], frame.iloc[:end]
        is_under_numbers = pd.notna(row[0]) and as_number(above.iloc[0, 0]) is not None
        if _is_captioned(row, _LONG_CAPTION if is_under_numbers else _CAPTION, above) or _adds_up(row, above):
            found.append(frame.index[end])
        elif row.count() > 1 or len(row) == 1:  # A lone cell may be a footnote under the total.
            break
    if found:
        gappy = frame[frame.isna().any(axis="columns")]
        for _, cells in gappy.iloc[:, :2].items():
            named = gappy[as_text(cells).str.lower().str.fullmatch(_SUBTOTAL)]
            found += [number for number, row in named.iterrows() if row.count() > 1 and _is_captioned(row, _SUBTOTAL)]
    return sorted(set(found))


def _is_captioned(row: pd.Series, caption: str, above: pd.DataFrame | None = None) -> bool:
    """A caption, then only figures. A short text beside a class that is a number repeats what is above it."""
    cells = as_text(row.dropna().astype(object)).str.lower()
    if not cells[:1].str.fullmatch(caption).any() or not cells[1:].str.fullmatch(r"\W*(\d.{0,20})?").all():
        return False
    if above is None or row.hasnans or len(row) == 1:
        return len(row) > 1 or cells.str.contains(r"\d").any()
    if above[0].eq(row[0]).any():
        return False
    return bool(as_number(above.iloc[0, 0]) is not None or not above.iloc[:, 1:].eq(row[1:]).any().all())


def _adds_up(row: pd.Series, above: pd.DataFrame) -> bool:
    """With no caption, it has gaps, and each of its cells is the sum of several above it."""

    def is_sum(place: int, number: Any) -> bool:
        parts = as_numbers(above[place], ".").fillna(as_numbers(above[place], ","))
        return bool((parts > 0).sum() > 2 and math.isclose(parts.sum(), number))

    numbers = {place: as_number(cell) for place, cell in row.dropna().items()}
    return row.hasnans and None not in numbers.values() and all(map(is_sum, numbers, numbers.values()))
