"""A label column as class names, however they are spelt."""

import ast
import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd

from bemps_core.data import limits
from bemps_core.data.sources import Split, column_named
from bemps_core.data.values import as_numbers, as_text, fold
from bemps_core.errors import UserError, counted, listed

_PLACEHOLDER = re.compile(
    r"[(<\[]?(null|nan|#?n[/.]a\.?|\\n|undefined|unlabell?ed|(no|not)[ _-]label(l?ed)?|tbd)[)>\]]?"
    r"|[(<\[](na|none|blank|empty)[)>\]]|#(value!|ref!|name\?|div/0!)"
)
# "NA" is also North America, and "None" a degree of damage.
_DOUBTFUL = re.compile(r"na|none|nil|missing|unknown|unassigned|blank|empty|to ?do|-(1|99+|100)")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_LIST = re.compile(r"""\[\s*(["'\d{\[].*)?\]|\{\s*"choices".*\}""", re.DOTALL)


def trimmed(label: str) -> str:
    """Without quotation marks around it, or a sentence's punctuation after it. "C#" and "A-" have neither."""
    rest = label.strip().rstrip(".,;:!?…。 ")
    return re.sub(r"""^["'“„‘«`(\[*]+([^*].*?)[.,;:!?]*["'”“’»`)\]*]+$""", r"\1", rest).strip() or label


@lru_cache(maxsize=10_000)
def plain(label: str) -> str:
    """What the spellings of one class have in common: "Card lost.", "card_lost" and "card-lost" give the same."""
    return re.sub(r"(?<=[^\W\d_])\s*[-_–—]+\s*(?=[^\W\d_])", " ", fold(trimmed(label)))


def class_names(*groups: Iterable[str], named: Sequence[str] = ()) -> dict[str, str]:
    """Each spelling's class: a `named` one, or else the commonest of its spellings in the first group that has any."""
    spellings = [label for labels in groups for label, _ in Counter(labels).most_common()]
    best = {
        plain(label): label for label in reversed([*named, *sorted(spellings, key=lambda one: trimmed(one) != one)])
    }
    exact = {fold(name): name for name in named}
    return {label: exact.get(fold(label), best[plain(label)]) for label in spellings}


def placeholders(labels: Iterable[str], named: Sequence[str] = (), are_all: bool = False) -> set[str]:
    """The labels that stand for no label. A `named` one never does; if those `are_all`, a doubtful one does."""
    labels, wanted = set(labels), set(map(plain, named))
    unnamed = {label for label in labels if plain(label) not in wanted}
    sure = {label for label in unnamed if _PLACEHOLDER.fullmatch(fold(label))}
    doubtful = set(filter(is_doubtful, unnamed))
    signs = {label for label in unnamed if re.fullmatch(r"[-–—?._/\s]+", label)}
    others = {*named, *labels} - sure - doubtful - signs
    # "-" is a class beside "+", and "?" where all the classes are such marks.
    if others and not are_all and not any(map(str.isalnum, "".join(others))) and others != {"+"}:
        signs = set()
    codes = [float(other) for other in others] if all(map(_NUMBER.fullmatch, others)) else None
    gaps = {label for label in doubtful if _is_gap(fold(label), codes, are_all)}
    return sure | gaps | {sign for sign in signs if sign.replace("-", "+") not in others}


def is_doubtful(label: str) -> bool:
    return bool(_DOUBTFUL.fullmatch(fold(label)))


def names_several(label: str, classes: Container[str]) -> bool:
    """Whether it is a list of labels, or joins some of `classes`, which are `plain`. "Sci/Tech" alone is one class."""
    if len(_items(label)) > 1:
        return True
    # Tools join labels with the first marks, so one known part is enough; the others also occur in names.
    for marks, enough in [(r"[#|;\n]|,(?! )", any), *((marks, all) for marks in (",", "/", r"\+", ",|&| and | or "))]:
        parts = [plain(part) for part in re.split(marks, label) if part.strip()]
        if len(parts) > 1 and enough(part in classes for part in parts):
            return True
    return False


def as_labels(cells: pd.Series) -> pd.Series:
    """A column of labels as text, missing where blank."""
    labels = unlisted(cells)
    values = pd.Series(labels.dropna().unique(), dtype="str")
    # pandas writes 1 as 1.0 once a column has a gap.
    if values[values.str.contains(r"\d")].str.fullmatch(r"-?\d+([.,]0+)?").all():
        return labels.str.replace(r"[.,]0+$", "", regex=True)
    return labels


def unlisted(cells: pd.Series) -> pd.Series:
    """Labels as text. A list of one label gives that, an empty one gives none, and a longer one stays a list."""
    if cells.dtype == object:
        cells = cells.map(lambda cell: _written(cell) if isinstance(cell, list | np.ndarray) else cell, "ignore")
    text = as_text(cells)
    lists = {cell: _items(cell) for cell in text[text.str.startswith(("[", "{"), na=False)].unique()}
    labels = {cell: _written(items) if len(items) > 1 else "".join(items) for cell, items in lists.items()}
    return as_text(text.mask(text.isin(labels), text.map(labels))) if labels else text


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
    fix = f"{limits.CLASS_NAME.fix} If these are a language model's answers, name the column with --suggestion-column."
    limits.CLASS_NAME._replace(fix=fix).check(labels.str.len().fillna(0).max(), what)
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


def _is_gap(label: str, codes: list[float] | None, are_all_named: bool) -> bool:
    """Whether a doubtful label means none. `codes` are the other classes, if they are all numbers."""
    if not label.startswith("-"):
        return are_all_named or (label == "na" and codes is not None and len(codes) > 1)
    if not codes or label != "-1":
        return True
    # A scale such as -1, 0, 1 reaches as far below zero as above it.
    return codes != [1] and (are_all_named or not (min(codes) < 0 or max(codes) <= 1))


def _written(items: Iterable[object]) -> str:
    return json.dumps(items.tolist() if isinstance(items, np.ndarray) else items, ensure_ascii=False, default=str)


def _items(cell: str) -> list[str]:
    """The labels of a list as JSON or Python writes it; any other cell is its own only label."""
    if _LIST.fullmatch(cell):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(dict.fromkeys(_leaves(read(cell))))
    return [cell]


def _leaves(value: object) -> list[str]:
    if isinstance(value, dict):
        value = value.get("choices", list(value.values()))
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in _leaves(item)]
    return [] if value is None or value == "" else [str(value)]
