"""The rows of a table that only add up other rows."""

import re

import numpy as np
import pandas as pd

from bemps_core.data.cells import as_text
from bemps_core.data.headers import SAMPLED_ROWS, as_number, is_out_of_place
from bemps_core.data.quantities import MARKS, read_amounts, readings

_WORD = r"(?:grand |sub-?)?(?:total[es]?|sum|summe|gesamt(?:summe|ergebnis)?|totaal|suma|合計|合计|итого)"
_CAPTION = rf"(?:{_WORD}(?: (?:général|general|rows|count))?|average|mean|count)[\s:=]*(?:[\d.,]+(?: \w+)?)?"
_LONG_CAPTION = rf"{_CAPTION}|.*\b{_WORD}\b.*"
_SUBTOTAL = rf".*\b{_WORD}:?"
_LAST = 5


def totals(frame: pd.DataFrame) -> list[int]:
    """Their numbers. Subtotals are looked for only above a total."""
    found: list[int] = []
    for end in range(len(frame) - 1, max(1, len(frame) - 1 - _LAST), -1):
        row = frame.iloc[end]
        if _is_total(row, frame.iloc[:end]):
            # Means or counts under a total belong to it.
            found += [number for number, one in frame.iloc[end + 1 :].iterrows() if _is_captioned(one, _CAPTION)]
            found.append(frame.index[end])
        elif not _is_captioned(row, _CAPTION) and (row.count() > 1 or len(row) == 1):  # A lone cell may be a footnote.
            break
    if found:
        gappy = frame[frame.isna().any(axis="columns")]
        for _, cells in gappy.iloc[:, :2].items():
            named = gappy[as_text(cells).str.lower().str.fullmatch(_SUBTOTAL)]
            found += [number for number, row in named.iterrows() if row.count() > 1 and _is_captioned(row, _SUBTOTAL)]
    return sorted(set(found))


def _is_total(row: pd.Series, above: pd.DataFrame) -> bool:
    """A caption is not enough, since "Average" is also a review and "Total" a firm: the row must not fit as data."""
    cells, first = row.dropna(), above.head(SAMPLED_ROWS)
    has_odd_gap = bool((row.isna() & first.notna().all()).any())
    if not _is_captioned(row, _LONG_CAPTION):
        is_bare = has_odd_gap and (pd.isna(row[0]) or len(above) > 5) and None not in map(as_number, cells)
        return is_bare and all(_adds_up(cell, above[place], 1e-9) for place, cell in cells.items())
    (place, caption), *figures = cells.items()
    if is_out_of_place(caption, first[place].dropna().tolist()):
        return True
    if not _is_captioned(row, _CAPTION):
        return False
    if any(_adds_up(cell, above[at], 0.01) for at, cell in figures):
        return True
    if first[place].eq(caption).any():
        return False
    new = {at: str(cell) for at, cell in figures if not first[at].eq(cell).any()}
    is_count = str(len(above)) in re.findall(r"[\d.]+", " ".join([str(caption), *new.values()]))
    is_under_words = any(not as_text(first[at]).str.contains(r"^\W*\d").any() for at in new)
    is_apart = row.name - above.index[-1] > above.index[-1] - above.index[-2]
    is_huge = any(
        max(readings(cell), default=0) > 3 * read_amounts(first[at])["."].max() > 0 for at, cell in new.items()
    )
    is_alone = (
        row.hasnans and not figures and re.fullmatch(_SUBTOTAL, str(caption).lower())
    )  # Its formula has no value.
    return bool(is_count or is_under_words or is_apart or is_huge or is_alone or (new and has_odd_gap))


def _is_captioned(row: pd.Series, caption: str) -> bool:
    """A caption, then only figures."""
    cells = as_text(row.dropna().astype(object)).str.lower()
    return bool(cells[:1].str.fullmatch(caption).any() and cells[1:].str.fullmatch(r"\W*(\d.{0,20})?").all())


def _adds_up(cell: object, above: pd.Series, tolerance: float) -> bool:
    """Whether it is the sum of several cells above it."""
    parts = read_amounts(above)[list(MARKS)].astype(float)
    sums = parts.sum()[(parts > 0).sum() > 2].to_numpy()
    return any(np.isclose(sums, number, tolerance).any() for number in readings(str(cell)))
