"""The columns of a table that move on by themselves, such as dates and counters, and so say nothing of drift."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bemps_core.data.schema import name_in_words

_NAMED_SO = re.compile(
    r"\b(date|datetime|timestamp|ts|epoch|created|updated|year|quarter|month|week|weekday|day|period|version|batch"
    r"|id|uuid|key|index|serial|seq|sequence|ref|no|nr|number|counter)$|^(time|.* at)$|#"
)


def steady_columns(pool: pd.DataFrame, types: dict[str, Any]) -> list[str]:
    """`pool` holds some of the pool's inputs, under their positions in it."""
    return [name for name, kind in types.items() if not _moves_on(pool[name].dropna().sort_index(), kind)]


def _moves_on(cells: pd.Series, kind: Any) -> bool:
    if isinstance(kind, int):
        return False
    if (isinstance(kind, dict) and kind["type"] == "date") or _NAMED_SO.search(name_in_words(cells)):
        return True
    if kind == "category":  # Such as "2026-W07", if each has its own stretch of the file.
        return bool(cells.str.contains(r"\d").all()) and _is_straight(pd.factorize(cells)[0], 0.85)
    is_counter = cells.is_unique and not (cells % 1).any() and _is_straight(np.sort(cells), 0.99)
    return is_counter or _is_straight(cells.rank().to_numpy(), 0.85)


def _is_straight(values: np.ndarray, least: float) -> bool:
    """Whether they rise or fall with their positions, by at least this correlation."""
    return len(set(values)) > 1 and bool(abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) >= least)
