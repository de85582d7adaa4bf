"""A column's cells as text or as numbers, the same from every format."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

DecimalMark = Literal[".", ","]

# What exporters write for a missing number. Among classes and categories these are values like any other.
NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", "."]


def fold(name: str) -> str:
    """What is left of a name once letter case and spacing no longer count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare(name: str) -> str:
    """What is left of a name once a spreadsheet has read it as a number, or a CSV has guarded it from that."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", fold(name).removeprefix("'"))


def as_text(cells: pd.Series) -> pd.Series:
    """Strings without surrounding space, missing where blank. The number 1.0 becomes "1"."""
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = pd.Series([_spell(cell) for cell in cells.astype(object)], cells.index, name=cells.name)
    text = cells.astype("str").str.strip()
    if not text.str.isascii().all():
        text = text.str.normalize("NFC")
    return text.mask(is_blank) if (is_blank := text == "").any() else text


def _spell(cell: object) -> str | None:
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def written_numbers(cells: pd.Series) -> pd.Series:
    """The cells that are neither blank nor a word for a missing number."""
    text = as_text(cells).dropna()
    return text[~text.str.lower().isin(NO_NUMBER)]


def number_patterns(mark: DecimalMark) -> tuple[str, str]:
    """For a number in lower case with this decimal mark, and for what parts its thousands."""
    group = "[" + ("," if mark == "." else ".") + " '’\u00a0\u202f]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)", group


def stored_numbers(cells: pd.Series) -> pd.Series:
    """The cells that a spreadsheet or JSON holds as numbers among strings. They have no decimal mark to mistake."""
    if cells.dtype != object:
        return cells.astype(np.float64) if is_numeric_dtype(cells) else pd.Series(dtype=np.float64)
    is_stored = np.array([isinstance(cell, int | float | Decimal) for cell in cells], bool)
    # By way of Decimal, a whole number of any length can become a float.
    return cells[is_stored].map(lambda cell: float(Decimal(cell))).astype(np.float64)


def as_numbers(cells: pd.Series, mark: DecimalMark) -> pd.Series:
    """float64, with NaN for any cell that is not a number written with this decimal mark."""
    if is_numeric_dtype(cells):
        return cells.astype(np.float64)
    number, group = number_patterns(mark)
    text = written_numbers(cells).str.lower().replace({"true": "1", "false": "0"}).str.replace("−", "-")
    text = text[text.str.fullmatch(number)].str.replace(group, "", regex=True).str.replace(",", ".")
    numbers = text.astype(np.float64).reindex(cells.index)
    return stored_numbers(cells).reindex(cells.index).fillna(numbers) if cells.dtype == object else numbers


def holds_numbers(cells: pd.Series) -> bool:
    """Whether the column is one of numbers, even if a few of its cells are mistyped."""
    if is_numeric_dtype(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return bool(is_numeric_dtype(cells))
    values = written_numbers(cells).drop_duplicates()
    return bool((as_numbers(values, ".").notna() | as_numbers(values, ",").notna()).mean() > 0.8)


def holds_lists(cells: pd.Series) -> bool:
    """Whether the first cell is a list, or a list of numbers written out."""
    if is_numeric_dtype(cells) or (first := cells.dropna().head(1)).empty:
        return False
    written = as_text(first).str.fullmatch(r"\[[\d\s,.eE+-]+\]").all()
    return isinstance(first.iloc[0], list | np.ndarray) or bool(written)
