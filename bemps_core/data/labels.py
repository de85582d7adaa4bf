"""A label column as class names."""

import re
from collections.abc import Sequence

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.cells import as_numbers
from bemps_core.data.columns import column_named
from bemps_core.data.sources import Split
from bemps_core.data.spellings import as_labels, is_doubtful, names_several, placeholders, plain
from bemps_core.errors import UserError
from bemps_core.phrases import counted, listed


def read_labels(
    split: Split, column: str, notes: list[str], classes: Sequence[str] = (), are_all: bool = False
) -> pd.Series:
    """Each row's label as typed, missing where it has none. `classes` are known to be such, and perhaps `are_all`."""
    cells = split.frame[column_named(split, column)]
    if cells.dtype == object and any(isinstance(cell, dict) for cell in cells):
        raise UserError(
            f'{split.origin}: "{column}" holds objects, and a row can have only one class. '
            "Keep one label a row, or choose another column with --label-column."
        )
    labels = as_labels(cells)
    limits.CLASSES.check(len(values := labels.dropna().unique()), what := f'{split.origin}: the label "{column}"')
    limits.CLASS_NAME.check(labels.str.len().fillna(0).max(), what)
    if gaps := placeholders(values, classes, are_all):
        notes.append(
            f"{split.origin}: {listed(sorted(gaps))} is taken to mean no label, in "
            f"{counted(labels.isin(gaps).sum(), 'row')}. If it is a class, name it: with --classes at init, "
            "with bemps classes --add, or in a simulation's descriptions."
        )
    kept = set(values) - gaps
    doubtful = sorted(label for label in kept if is_doubtful(label) and plain(label) not in map(plain, classes))
    if doubtful and not kept <= {"-1", "1", "+1"}:
        notes.append(
            f"{split.origin}: {listed(doubtful)} is taken as a class. "
            "If it means no label, empty those cells, or list a project's classes with --classes."
        )
    return labels.mask(labels.isin(gaps))


def several_classes(labels: pd.Series, classes: Sequence[str] = ()) -> pd.Series:
    """The labels that name more than one class, which no row can have."""
    named, values = set(map(plain, classes)), labels.dropna().unique()
    known = named | set(map(plain, values))
    return labels[labels.isin([one for one in values if plain(one) not in named and names_several(one, known)])]


def merged_spellings(names: dict[str, str]) -> list[str]:
    """A note on the spellings that were taken for another, if any was."""
    merged = sorted({name for spelling, name in names.items() if spelling != name})
    note = f"Labels that differ only in letter case, spacing or punctuation are one class: {listed(merged)}."
    return [note] if merged else []


def require_classes(labels: pd.Series, origin: str) -> None:
    """Refuse a column that measures or names its rows."""
    values = labels.dropna().drop_duplicates()
    numbers = as_numbers(values, ".").fillna(as_numbers(values, ","))
    half = labels.count() / 2
    if numbers.notna().all():
        most = min(20, max(2, half)) if (numbers % 1 > 0).any() else max(20, half)
        cause = "is continuous"
    else:
        most, cause = max(20, 0.9 * labels.count()), "hardly ever repeats"
    if len(values) > most:
        raise UserError(
            f'{origin}: the label "{labels.name}" {cause} ({len(values):,} values in {labels.count():,} '
            "rows). Group the values into classes, or choose another column with --label-column."
        )


def in_words(name: str, description: str = "") -> str:
    """A class as an encoder should read it: "card_notArrived" becomes "card not Arrived"."""
    words = re.sub(r"_+|(?<=[a-z])(?=[A-Z])", " ", name).strip()
    return f"{words}: {description}" if description else words
