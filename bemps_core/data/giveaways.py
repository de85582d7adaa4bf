"""Columns that would flatter a model and fail on new rows: the label in other words, and the order of the rows."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.cells import as_numbers, fold, holds_lists, holds_numbers, written_numbers
from bemps_core.data.quantities import kind_of, read_dates

_SERIES = r"ticket|order|invoice|receipt|transaction|case|record|entry|row|line|page|batch|chunk"
_NUMBER = r"no|nr|num|number|nummer|#|id|key|index|counter|serial|seq|sequence|ref|reference"
_MEASUREMENT = (
    r"\b(age|year|size|price|cost|amount|total|salary|income|balance|weight|height|length|width|depth|area|distance"
    r"|duration|temp|temperature|pressure|speed|dose|score|quantity|value)s?\b"
)
_ENOUGH_TIES, _ENOUGH_ROWS = 8, 10
# A match that chance gives once in a million times.
_ENOUGH_BITS = 20


def pairs_with(column: pd.Series, labels: pd.Series) -> bool:
    """Whether each label goes with one value, and each value with one label, in the rows that have both."""
    if holds_lists(column) or column[labels.notna()].nunique() != labels.nunique():
        return False
    pairs = pd.DataFrame({"value": column, "label": labels}).dropna().drop_duplicates()
    return bool(len(pairs) == pairs["value"].nunique() == labels.nunique() > 0)


def copies_label(column: pd.Series, labels: pd.Series) -> bool:
    """Whether it is the label in other words or codes, and not a good feature that a few labels happen to follow."""
    if labels.nunique() < 2 or not pairs_with(column, labels):
        return False
    is_filled = column.notna() if is_numeric_dtype(column) else column.index.isin(written_numbers(column).index)
    if not labels.notna().all() and not (is_filled & labels.isna()).any():
        return bool(labels.count() > labels.nunique())
    # What is known of the rows that have no label gives nothing away.
    is_everywhere = labels.count() > 0.9 * is_filled.sum()
    is_namesake = fold(str(labels.name)) in _words(column).split()
    counts = labels.value_counts().to_numpy(float)
    bits = -counts @ np.log2(counts / counts.sum())
    return bool(is_everywhere and (is_namesake or bits >= _ENOUGH_BITS))


def tracks_order(cells: pd.Series) -> bool:
    """Whether it counts or stamps the rows. A measurement is neither, even if the file is sorted by it."""
    name, first = _words(cells), cells.head(1000).dropna()
    is_series = bool(re.fullmatch(rf"(.* )?({_SERIES}) ?({_NUMBER})?", name))
    is_counter = is_series or bool(re.fullmatch(rf"(.* )?({_NUMBER})", name))
    # R calls its row numbers "X", so only the small letters are coordinates.
    if holds_lists(cells) or cells.name in ("x", "y", "z") or (re.search(_MEASUREMENT, name) and not is_counter):
        return False
    # Most columns are settled by their first rows.
    if not is_series and first.nunique() <= len(first) / 4:
        return False
    if not holds_numbers(first):
        return kind_of(cells) == "date" and any(map(_stamps, read_dates(cells).to_numpy().T))
    if (as_numbers(first, ".") % 1 > 0).any():
        return False
    numbers = as_numbers(cells, ".").dropna().to_numpy()
    is_whole = (np.abs(numbers) < 2**62).all() and not (numbers % 1).any()
    return bool(is_whole and _counts(numbers.astype(np.int64), is_counter))


def _counts(numbers: np.ndarray, is_named_so: bool) -> bool:
    gaps = np.diff(np.unique(numbers))
    ties, is_sorted = len(numbers) - 1 - len(gaps), _is_sorted(numbers)
    if len(gaps) < 4:
        return False
    if is_named_so and (is_sorted or not ties):
        return True
    # Steps more even than chance would give, or a narrow band far from zero, such as seconds since 1970.
    is_even = np.ptp(gaps) == 0 or (len(gaps) >= 30 and gaps.max() <= 3 * np.median(gaps))
    is_narrow = len(numbers) >= _ENOUGH_ROWS and np.ptp(numbers) < numbers.min() / 10 and numbers.min() >= 10**5
    if is_sorted and not ties and (is_even or is_narrow):
        return True
    # Measured values as close together as these would often be equal.
    expected = len(numbers) / 2 / (np.median(gaps) / np.gcd.reduce(gaps))
    return bool(expected >= _ENOUGH_TIES and ties < expected / 20)


def _stamps(days: np.ndarray) -> bool:
    """The times at which a log's rows were written. A date alone is a feature."""
    days = days[~np.isnan(days)]
    return bool(len(np.unique(days)) > 0.9 * len(days) > 4 and (days % 1 > 0).mean() > 0.5 and _is_sorted(days))


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _words(cells: pd.Series) -> str:
    return " ".join(re.findall(r"[^\W\d]+|#", fold(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", str(cells.name)))))
