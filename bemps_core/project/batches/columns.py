"""What annotators see of a row, and whether a row that comes back is still that one."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from itertools import product

import pandas as pd

from bemps_core.data.excel import LONGEST_CELL, unescaped
from bemps_core.data.values import fold, readings
from bemps_core.data.write import beside
from bemps_core.errors import UserError, suggest
from bemps_core.project.journal.state import JournalState, Sheet
from bemps_core.project.pool import StoredPool

EARLIER_LABEL = "earlier label"
"""The column that a second look adds."""
SUGGESTION = "a machine suggests"
_OURS = ("id", "text", "label", "note", "annotator")


def shown_rows(
    pool: StoredPool, state: JournalState, positions: Sequence[int], extra: Sequence[str] = ()
) -> pd.DataFrame:
    """`id`, then the text or the features other than embeddings, then the `extra` columns."""
    layout, taken = state.layout, pool.take(positions)
    inputs, own = taken.inputs, taken.own
    if not layout.text:
        inputs = beside(taken.shown(layout.features), _OURS)
    spellings = {fold(name): name for name in own}
    for name in extra:
        if fold(name) not in spellings:
            raise UserError(f'The project has no column "{name}" to show. {suggest(name, own)}')
        if fold(name) in map(fold, state.suggestion_columns):
            raise UserError(
                f'"{name}" holds suggestions, which the rows that measure accuracy must not show. '
                "Take it out of show_columns. --show-suggestions shows them on the other rows."
            )
    used = [*layout.features, *(layout.text if len(layout.text) == 1 else [])]
    context = own[[name for name in dict.fromkeys(spellings[fold(name)] for name in extra) if name not in used]]
    rows = pd.concat([inputs, beside(context, _OURS)], axis="columns")
    rows.insert(0, "id", taken.ids)
    return rows


def suggestion_in_words(state: JournalState, sheet: Sheet, row: str) -> str | None:
    """Such as "billing", or with several sources "rules: billing; gemma: billing or login"."""
    classes, sources = state.classes, {source for said in sheet.suggestions.values() for source in said}
    parts = [
        f"{source}: " * (len(sources) > 1) + " or ".join(classes.names[classes.current(number)] for number in numbers)
        for source, numbers in sheet.suggestions.get(row, {}).items()
    ]
    return "; ".join(parts) or None


def changed_column(issued: Mapping[str, object], returned: Mapping[str, str]) -> str | None:
    """The first column whose cell is not the one that went out. Columns that did not come back prove nothing."""
    for name, cell in issued.items():
        if name != "id" and fold(name) in returned and not _same(cell, returned[fold(name)]):
            return name
    return None


def _same(issued: object, returned: str) -> bool:
    if pd.isna(issued) is True:
        return False
    ours, theirs = _skeleton(str(issued)), _skeleton(returned)
    if ours == theirs or _lost_characters(ours, theirs):
        return True
    # A spreadsheet returns 12% as 0.12, and a number with its country's decimal mark.
    if numbers := {issued} if isinstance(issued, float) else readings(str(issued)):
        pairs = product(numbers, readings(returned.removeprefix("'")))
        return any(math.isclose(before, after, rel_tol=1e-4, abs_tol=1e-9) for before, after in pairs)
    return bool(_dates(str(issued)) & _dates(returned))


def _lost_characters(ours: str, theirs: str) -> bool:
    """Saved in a code page, a CSV has a ? for each character that the page lacks."""
    parts = [re.escape(part) for part in re.split(r"\?+", theirs)]
    first, *rest = *parts[:-1], rf"{parts[-1]}\Z"
    # Atomic groups, or a text with many gaps would take for ever.
    return bool(re.match(first + "".join(rf"(?>(?:[^\x00-\x7f]|\?)+?{part})" for part in rest), ours))


def _skeleton(text: str) -> str:
    """What no spreadsheet changes."""
    return "".join(filter(str.isprintable, fold(unescaped(text).lstrip("'")))).replace(" ", "")[: LONGEST_CELL // 4]


def _dates(text: str) -> set[object]:
    """The minutes that it could mean: Excel spells a date as its country does, and drops the seconds."""
    with warnings.catch_warnings(action="ignore"):
        moments = [pd.to_datetime(text[:40], errors="coerce", dayfirst=first) for first in (False, True)]
    return {moment.floor("min") for moment in moments if pd.notna(moment) and len(text) <= 40}
