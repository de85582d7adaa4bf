"""A row as the page shows it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bemps_core.data.values import as_text
from bemps_core.project.batches.columns import shown_rows
from bemps_core.project.journal.state import JournalState, Sheet
from bemps_core.project.pool import StoredPool

Card = dict[str, Any]


def cards(
    state: JournalState, pool: StoredPool, columns: Sequence[str], rows: Mapping[str, Mapping[str, Any]]
) -> list[Card]:
    """`rows` has, by id, what else each card says: at least the `sheet` or `why` that its answer must carry."""
    if not rows:
        return []
    shown = shown_rows(pool, state.layout, pool.ids.get_indexer(list(rows)), columns).drop(columns="id")
    made = []
    for (row, more), cells in zip(rows.items(), shown.apply(_readable).to_dict("records"), strict=True):
        text = cells.pop("text") if state.layout.text else None
        made.append({"id": row, "text": text, "fields": list(cells.items()), **more})
    return made


def from_queue(state: JournalState, row: str, sheet: Sheet) -> dict[str, Any]:
    """A row of the random sample has no guess, so that the model cannot sway the labels by which it is judged."""
    guess = None if row in state.drawn else sheet.guesses.get(row)
    return {"sheet": sheet.name, "guess": guess and {"label": state.classes.current(guess[0]), "p": guess[1]}}


def answered(state: JournalState, row: str, who: str) -> dict[str, Any]:
    """Changing a row that only `who` has answered, on the page, corrects them. Any other change is a ruling."""
    votes = state.votes(row)
    is_own = len(votes) == 1 and votes[0].who == who and state.is_from_page(votes[0])
    return {
        **({"sheet": votes[0].sheet, "why": votes[0].why} if is_own else {"why": "doubted"}),
        "votes": [{"who": state.annotators[vote.who], "label": state.label(vote), "note": vote.note} for vote in votes],
        "note": votes[0].note if is_own else "",
        "seen": len(state.files),
    }


def _readable(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        column = column.map(lambda value: f"{value:.10g}", na_action="ignore")
    return as_text(column).fillna("")
