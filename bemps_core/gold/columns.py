"""Which column of a gold file holds the labels, which the ids, and which the text."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from bemps_core.data.headers import is_prose
from bemps_core.data.labels import as_labels
from bemps_core.data.schema import ID_NAMES, LABEL_NAMES
from bemps_core.data.sources import Split, column_named, has_column
from bemps_core.data.values import as_text, fold
from bemps_core.errors import UserError, listed, suggest
from bemps_core.project.journal.classes import Classes
from bemps_core.project.journal.events import Layout
from bemps_core.project.pool import StoredPool

_LABEL = "|".join([*LABEL_NAMES, r"(gold|(ground.?)?truth|true|correct|actual|expected)(.?(label|class|category))?"])
_OF_A_MODEL = r"pred(ict.*)?|.*[ _]pred(icted|iction)?|confidence|p_.*"
_SAMPLED = 1000


@dataclass(frozen=True)
class GoldColumns:
    id: str | None
    label: str
    text: list[str]
    is_by_id: bool
    """Whether the file has no column that the model reads, so that its rows are the pool's of the same ids."""
    notes: list[str]


def find_columns(
    split: Split,
    layout: Layout,
    classes: Classes,
    pool: StoredPool | None,
    label: str | None,
    machines: Collection[str],
) -> GoldColumns:
    """`label` is the column that the user named. The `machines` are those in which the project has suggestions."""
    has_own = any(has_column(split, name) for name in layout.text)
    text = ["text"] if layout.text and not has_own and has_column(split, "text") else layout.text
    read = [column_named(split, name) for name in (*text, *layout.features) if has_column(split, name)]
    id_, first = _find_id(split, layout, pool), split.frame.iloc[:, 0]
    # Two columns with no header have made-up names, and the first may be called "text".
    if pool and not id_ and len(split.frame.columns) == 2 and (text or not read) and _holds_ids(first, pool):
        id_, read = str(first.name), []
    machines = [column_named(split, name) for name in machines if has_column(split, name)]
    found = column_named(split, label) if label else _find_label(split, layout, classes, [*read, id_], machines)
    notes = [] if label or fold(found) == "label" else [f'Labels: "{found}".']
    if is_by_id := bool(pool and id_ and not read):
        others = [name for name in split.frame if name not in (id_, found)]
        prose = [name for name in others if as_text(split.frame[name][:_SAMPLED]).fillna("").map(is_prose).mean() > 0.5]
        if text and prose:  # Other rows may be numbered as the project's are.
            raise UserError(
                f'{split.origin} has no column "{text[0]}". If "{prose[0]}" holds the texts, rename it. '
                "If the ids are the project's, keep only them and the labels."
            )
        notes.append(f'Ids: "{id_}". The file has no column that the model reads, so its rows are taken from the pool.')
    return GoldColumns(id_, found, text, is_by_id, notes)


def _holds_ids(cells: pd.Series, pool: StoredPool) -> bool:
    return bool(as_text(cells).isin(pool.ids).mean() > 0.5)


def _find_id(split: Split, layout: Layout, pool: StoredPool | None) -> str | None:
    """Batch files and exported labels say "id", whatever the project's column is called."""
    names = [column_named(split, layout.id)] if layout.id and has_column(split, layout.id) else []
    names += [name for pattern in ID_NAMES for name in split.frame if re.fullmatch(pattern, fold(name))]
    return max(names, key=lambda name: bool(pool and _holds_ids(split.frame[name], pool)), default=None)


def _find_label(
    split: Split, layout: Layout, classes: Classes, taken: Collection[str | None], machines: list[str]
) -> str:
    """The one with a label's name that holds the classes, or else the one of any name that mostly does."""
    free = [name for name in split.frame if name not in taken and not re.fullmatch(_OF_A_MODEL, fold(name))]
    free = [name for name in free if name not in machines]
    named = [name for name in free if fold(name) == fold(layout.label or "") or re.fullmatch(_LABEL, fold(name))]
    found = [name for name in named if _numbers(split.frame[name], classes).notna().any()]
    # A column called "label" that is empty or has other classes is a mistake to report, and no reason to take another.
    found = found or named or [name for name in free if _numbers(split.frame[name], classes).notna().mean() > 0.5]
    if not found and machines:
        raise UserError(
            f'{split.origin}: in this project "{machines[0]}" holds suggestions, which are not the truth. '
            "If this file has people's labels, name their column with --label-column."
        )
    if not found:
        raise UserError(
            f"{split.origin} has no obvious column of labels. Name it with --label-column. "
            + " ".join([suggest("label", split.frame), *split.notes])
        )
    first, *others = (_numbers(split.frame[name], classes) for name in found)
    if (first.isna().all() and others) or not all(map(first.equals, others)):
        raise UserError(f"{split.origin}: each of {listed(found)} could hold the labels. Choose with --label-column.")
    return str(found[0])


def _numbers(cells: pd.Series, classes: Classes) -> pd.Series:
    """The class of each cell that is not blank, or NaN."""
    labels = as_labels(cells).dropna()
    return labels.map({label: classes.find(label) for label in labels.unique()[:_SAMPLED]}).astype(float)
