"""The apostrophe that keeps a spreadsheet from running a CSV's cell as a formula, put on and taken off."""

import re

import pandas as pd

_FORMULA = r"\s*[=@＝＠＋－]|\s*[+-](?![\d.,]+([eE][+-]?\d+)?$)"
# A text with an apostrophe of its own in that place gets a second, so that taking one off is always right.
_NEEDS_GUARD = re.compile(f"'*(?:{_FORMULA})")


def guarded(text: str) -> str:
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def unguarded(cells: pd.Series) -> pd.Series:
    """The column as it was before it was guarded. One with a bare formula in it never was, and is left alone."""
    if not isinstance(cells.dtype, pd.StringDtype) or not cells.str.startswith("'").any():
        return cells
    marked = cells[cells.astype(object).str.match(_NEEDS_GUARD, na=False)]
    return cells.mask(cells.index.isin(marked.index), cells.str[1:]) if marked.str.startswith("'").all() else cells
