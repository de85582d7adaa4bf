"""Which column is the label, which the id, and which the text or the features.

A column that copies the label, or only follows the order of the rows, is no feature.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.labels import as_labels, names_several, placeholders, plain
from bemps_core.data.sources import Split, column_named
from bemps_core.data.values import (
    as_numbers,
    as_text,
    fold,
    holds_lists,
    holds_numbers,
    kind_of,
    read_dates,
    written_numbers,
)
from bemps_core.errors import UserError, listed, suggest

# Each role's usual names, the surest first. Two columns that match the same pattern are ambiguous.
LABEL_NAMES = (
    r"labels?",
    r"label.?(text|name)|(gold|true|class).?label|class(.?name|.?index)?|target",
    r"category|intent|sentiment|topic|tag|outcome|y",
)
ID_NAMES = (r"_?id", r"(row|record).?id|idx|uid|uuid|guid")
TEXT_NAME = (
    r"(.*[ _.])?(text|sentence|content|body|message|review|comment|description|question|tweet|utterance"
    r"|query|document|abstract)"
)
PANDAS_INDEX = r"unnamed: [\d.]+|index|level_0|__index_level_\d+__"
# A copy of the label under another name would give the answer away.
LABEL_COPY = r"labels?|label.?(text|name|id)"

_SERIES = r"ticket|order|invoice|receipt|transaction|case|record|entry|row|line|page|batch|chunk"
_NUMBER = r"no|nr|num|number|nummer|#|id|key|index|counter|serial|seq|sequence|ref|reference"
_MEASUREMENT = (
    r"\b(age|year|size|price|cost|amount|total|salary|income|balance|weight|height|length|width|depth|area|distance"
    r"|duration|temp|temperature|pressure|speed|dose|score|quantity|value)s?\b"
)
_ENOUGH_TIES, _ENOUGH_ROWS = 8, 10
# A match that chance gives once in a million times.
_ENOUGH_BITS = 20


@dataclass(frozen=True)
class Columns:
    """Either `text` or `features` is given, never both."""

    label: str | None
    id: str | None
    text: list[str]
    features: list[str]
    ignored: list[str]
    notes: list[str]
    """Why a column that could have been the label or a feature is not."""


def find_columns(
    split: Split,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    feature_columns: Sequence[str] | None = None,
    needs_label: bool = True,
    likely_label: str | None = None,
    classes: Sequence[str] = (),
) -> Columns:
    """The columns that the user named, and the obvious choice for those that they did not.

    `likely_label` is the source's own idea of the label. With `classes`, only a column that holds them is found.
    """
    if text_column and feature_columns:
        raise UserError("--text-column and --feature-column exclude each other. Pass only one of them.")
    label, id_ = (column_named(split, name) if name else None for name in (label_column, id_column))
    text, features = (
        list(dict.fromkeys(column_named(split, name) for name in names or ()))
        for names in ([text_column] if isinstance(text_column, str) else text_column, feature_columns)
    )
    given = [name for name in (*text, label, id_, *features) if name]
    if twice := [name for name in (label, id_) if given.count(name or "") > 1]:
        raise UserError(f'{split.origin}: "{twice[0]}" is named for two purposes. Give it only one.')

    rest = [name for name in split.frame if name not in given and not re.fullmatch(PANDAS_INDEX, fold(name))]
    id_ = id_ or _find_id(split, rest)
    rest = [name for name in rest if name != id_]
    notes: list[str] = []
    likely = [re.escape(fold(likely_label))] if likely_label else []
    if not label and needs_label:
        label = _in_words(split, rest, _find_label(split, rest, likely, bool(text or features)))
    elif not label:
        label = _find_optional_label(split, rest, likely, classes, notes)
    rest = [name for name in rest if name != label]
    if not text and not features:
        barred = _matching(rest, "|".join([LABEL_COPY, *ID_NAMES])) + _keys(split, rest)
        usable = [name for name in rest if name not in barred and split.frame[name].notna().any()]
        text = [found] if (found := _find_text(split, usable)) else []
        features = [] if text else _find_features(split, usable, label, classes, notes)
        if not text and not features:
            fix = "Name them with --text-column or --feature-column."
            raise UserError(" ".join([f"{split.origin} has no obvious text or features.", *notes, fix]))
    return Columns(label, id_, text, features, [name for name in rest if name not in {*text, *features}], notes)


def is_unrelated(cells: pd.Series, classes: Sequence[str]) -> bool:
    """Whether it holds other things than these classes. Unless it is called "label", one may match by chance."""
    counts, wanted = _labels(cells, classes).value_counts(), set(map(plain, classes))
    ours = [label for label in counts.index if plain(label) in wanted or names_several(label, wanted)]
    if counts.empty or (ours and _matching([str(cells.name)], LABEL_COPY)):
        return False
    return bool(len(wanted & set(map(plain, ours))) <= len(wanted) / 2 and counts[ours].sum() <= counts.sum() / 2)


def could_hold_classes(cells: pd.Series) -> bool:
    """Whether it is neither a text, nor a column of values that hardly ever repeat."""
    values = as_text(cells.head(1000)).dropna()
    is_varied = values.nunique() > max(10, 0.9 * len(values))
    return not (values.empty or is_varied or _matching([str(cells.name)], TEXT_NAME) or _is_prose(values))


def read_ids(split: Split, column: str) -> pd.Series:
    ids = as_text(split.frame[column_named(split, column)])
    if not (wrong := ids[ids.isna() | ids.duplicated()]).empty:
        cause = "the id is empty" if pd.isna(wrong.iloc[0]) else f'the id "{wrong.iloc[0]}" is a duplicate'
        raise UserError(
            f"{split.origin}, data row {wrong.index[0] + 1}: {cause}. Give each row its own "
            f'"{column}", remove that column, or choose another with --id-column.'
            + "".join(f" {note}" for note in split.notes)
        )
    return ids


def _pairs_with(column: pd.Series, labels: pd.Series) -> bool:
    """Whether each label goes with one value, and each value with one label, in the rows that have both."""
    if holds_lists(column) or column[labels.notna()].nunique() != labels.nunique():
        return False
    pairs = pd.DataFrame({"value": column, "label": labels}).dropna().drop_duplicates()
    return bool(len(pairs) == pairs["value"].nunique() == labels.nunique() > 0)


def _copies_label(column: pd.Series, labels: pd.Series) -> bool:
    """Whether it is the label in other words or codes, and not a good feature that a few labels happen to follow."""
    if labels.nunique() < 2 or not _pairs_with(column, labels):
        return False
    is_filled = column.notna() if is_numeric_dtype(column) else column.index.isin(written_numbers(column).index)
    if not labels.notna().all() and not (is_filled & labels.isna()).any():
        return bool(labels.count() > labels.nunique())
    # What is known of the rows that have no label gives nothing away.
    is_everywhere = labels.count() > 0.9 * is_filled.sum()
    is_namesake = fold(str(labels.name)) in name_in_words(column).split()
    counts = labels.value_counts().to_numpy(float)
    bits = -counts @ np.log2(counts / counts.sum())
    return bool(is_everywhere and (is_namesake or bits >= _ENOUGH_BITS))


def _tracks_order(cells: pd.Series) -> bool:
    """Whether it counts or stamps the rows. A measurement is neither, even if the file is sorted by it."""
    name, first = name_in_words(cells), cells.head(1000).dropna()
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


def name_in_words(cells: pd.Series) -> str:
    return " ".join(re.findall(r"[^\W\d]+|#", fold(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", str(cells.name)))))


def _matching(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, fold(name))]


def _only(split: Split, found: list[str], role: str) -> str | None:
    if len(found) > 1:
        join = ", or pass it twice to join them" if role == "text" else ""
        raise UserError(
            f'{split.origin}: both "{found[0]}" and "{found[1]}" could be the {role}. '
            f"Choose with --{role}-column{join}."
        )
    return found[0] if found else None


def _by_name(split: Split, names: list[str], patterns: Sequence[str], role: str) -> str | None:
    return _only(split, next(filter(None, (_matching(names, pattern) for pattern in patterns)), []), role)


def _keys(split: Split, names: list[str]) -> list[str]:
    """Columns such as `ticket_id` or `PassengerId` that have a value of its own for every row."""
    named = [name for name in names if re.search(r"[ _.-](?i:id)$|[a-z]I[dD]$", name)]
    return [name for name in named if (ids := as_text(split.frame[name])).is_unique and ids.notna().all()]


def _labels(cells: pd.Series, classes: Sequence[str] = ()) -> pd.Series:
    labels = as_labels(cells)
    return labels.mask(labels.isin(placeholders(labels.dropna().unique(), classes, bool(classes))))


def _find_features(
    split: Split, names: list[str], label: str | None, classes: Sequence[str], notes: list[str]
) -> list[str]:
    labels = _labels(split.frame[label], classes) if label else pd.Series(None, split.frame.index, "str")
    flaws: dict[str, Callable[[pd.Series], bool]] = {
        "whose values hardly ever repeat": _names_rows,
        "which looks like a running number or a time stamp": _tracks_order,
        "which says the same as the label": lambda cells: _copies_label(cells, labels),
        "which may hold the classes under other names": lambda cells: not label and _could_code(cells, classes),
    }
    for flaw, has_flaw in flaws.items():
        if flawed := [name for name in names if has_flaw(split.frame[name])]:
            notes.append(
                f"Not a feature: {listed(flawed)}, {flaw}. To use it, name each feature with --feature-column."
            )
            names = [name for name in names if name not in flawed]
    return names


def _could_code(cells: pd.Series, classes: Sequence[str]) -> bool:
    """Whether it is a `target` with a value for each class. A `class` may be a cabin's, unless it counts from 0."""
    if not _matching([str(cells.name)], LABEL_NAMES[1]):
        return False
    values = set(_labels(cells).dropna().unique())
    return len(values) == len(classes) and (fold(str(cells.name)) != "class" or "0" in values)


def _in_words(split: Split, names: list[str], label: str) -> str:
    """The column that names the classes for which `label` has codes, such as `label_text`; or else `label`."""
    stem = re.escape(re.sub(r".?(index|id)$", "", fold(label)))
    for name in _matching(names, rf"{stem}(.?(text|name|str|string)s?)?"):
        codes, words = _labels(split.frame[label]), _labels(split.frame[name])
        is_whole = name != label and not (codes.notna() & words.isna() & (codes != "-1")).any()
        if (
            is_whole
            and holds_numbers(codes)
            and not holds_numbers(words)
            and _pairs_with(words, codes.where(words.notna()))
        ):
            return name
    return label


def _find_optional_label(
    split: Split, names: list[str], likely: list[str], classes: Sequence[str], notes: list[str]
) -> str | None:
    """A raw export's "category" is seldom the wanted label, nor is its "class" if the user named other classes."""
    *sure, possible = patterns = [*likely, *LABEL_NAMES]
    found = [name for pattern in patterns for name in _matching(names, pattern)]
    if classes:
        related = [name for name in found if not is_unrelated(split.frame[name], classes)]
        filled = [name for name in related if split.frame[name].notna().any()]
        label = _by_name(split, related, sure, "label") or _by_name(split, filled, [possible], "label")
    elif label := _by_name(split, names, sure, "label"):
        label = _in_words(split, names, label)
    if found and not label:
        cause = f'"{found[0]}" does not hold the classes that you named, so it gives no labels. ' if classes else ""
        notes.append(f'{cause}If "{found[0]}" holds labels, make the project again with --label-column.')
    return label


def _find_id(split: Split, names: list[str]) -> str | None:
    return _by_name(split, names, ID_NAMES, "id") or _only(split, _keys(split, names), "id")


def _find_label(split: Split, names: list[str], likely: list[str], inputs_given: bool) -> str:
    if label := _by_name(split, names, [*likely, *LABEL_NAMES], "label"):
        return label
    short = [name for name in names if not _is_prose(split.frame[name])]
    if len(short) == 1 and len(names) + inputs_given == 2:
        if (as_text(split.frame[short[0]]) == short[0]).any():
            raise UserError(f"{split.origin} has no header. Pass --no-header, or add a row that names the columns.")
        return short[0]
    if len(split.frame.columns) == 1:
        raise UserError(
            f'{split.origin} has only the column "{split.frame.columns[0]}", and a simulation needs labels. '
            "Use a file with a label column, such as a CSV with text and label."
        )
    raise UserError(
        f"{split.origin} has no obvious label column. Name it with --label-column, or add a header if "
        f"there is none. {suggest('label', split.frame)}"
    )


def _find_text(split: Split, names: list[str]) -> str | None:
    """The text column, or None for a table."""
    frame = split.frame
    if exact := _matching(names, "text"):
        return exact[0]
    prose = [name for name in names if _is_prose(frame[name])]
    if not prose:
        return names[0] if len(names) == 1 and _names_rows(frame[names[0]]) else None
    text = _only(split, prose, "text")
    others = [name for name in names if name != text]
    # Beside a column with a text's name, a date or a channel is only context; many numbers are a table.
    if _matching(prose, TEXT_NAME):
        is_text = sum(holds_numbers(frame[name]) for name in others) < 3
    else:
        is_text = len(others) < 2
    if not is_text:
        raise UserError(
            f'{split.origin} has both free text ("{text}") and {len(others)} other columns. '
            "Choose the text with --text-column, or each column of a table with --feature-column."
        )
    return text


def _strings(cells: pd.Series) -> pd.Series:
    """The first values of a column of words; none for a column of numbers, dates or lists."""
    cells = cells.head(1000)
    if is_numeric_dtype(cells) or holds_lists(cells) or holds_numbers(cells) or kind_of(cells):
        return pd.Series([], dtype="str")
    return as_text(cells).dropna()


def _is_prose(cells: pd.Series) -> bool:
    if is_numeric_dtype(cells) or (values := _strings(cells)).empty:
        return False
    words = (values.str.count(r"\s+") + 1).mean()
    varied = values.nunique() > len(values) / 2
    if _matching([str(cells.name)], TEXT_NAME):
        return bool(varied or words >= 3)
    return bool(varied and words >= 3)


def _names_rows(cells: pd.Series) -> bool:
    """Whether nearly every value is a word of its own, like a name or a time, and so no category."""
    if is_numeric_dtype(cells):
        return False
    values = _strings(cells)
    return bool(values.nunique() > max(10, 0.9 * len(values)))
