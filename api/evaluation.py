"""What `evaluate` takes and gives in Python."""

import os
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd

from bemps_core.data.reading import Reading
from bemps_core.errors import UserError
from bemps_core.gold.figures import class_table
from bemps_core.gold.rows import GoldSource
from bemps_core.gold.summary import headline

_MOST_SHOWN = 20


class Evaluation(dict[str, Any]):
    """A model's figures on a gold set, as `bemps evaluate --json` prints them. A notebook shows them as a page."""

    def _repr_html_(self) -> str:
        page = "".join(f"<p>{escape(line)}</p>" for line in [*headline(self), *self["notes"]])
        tables = [class_table(self).round(2), pd.DataFrame(self["wrong"])] if self["n"] else []
        options = {"index": False, "escape": True, "na_rep": "", "max_rows": _MOST_SHOWN, "max_cols": _MOST_SHOWN}
        return page + "".join(table.to_html(**options) for table in tables if len(table))


def gold_source(gold: object, reading: Reading, label_column: str | int | None) -> GoldSource:
    if isinstance(gold, pd.Series | Mapping):
        gold = pd.DataFrame(list(gold.items()), columns=["id", "label"], dtype=object)
    if not isinstance(gold, str | os.PathLike | pd.DataFrame):
        raise UserError(
            "gold must be a DataFrame with a column of labels, labels by id in a Series or a dict, or a file."
        )
    data = gold if isinstance(gold, pd.DataFrame) else os.fspath(gold)
    return GoldSource(data, reading, None if label_column is None else str(label_column))
