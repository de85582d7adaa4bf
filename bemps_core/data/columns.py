"""Which column is the label, which the id, and which the text or the features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from pandas.api.types import is_numeric_dtype

from bemps_core.data.cells import as_text, fold, holds_lists, holds_numbers
from bemps_core.data.sources import Split
from bemps_core.errors import UserError
from bemps_core.phrases import suggest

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


@dataclass(frozen=True)
class Columns:
    """Either `text` or `features` is given, never both."""

    label: str | None
    id: str | None
    text: list[str]
    features: list[str]
    ignored: list[str]


def find_columns(
    split: Split,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    feature_columns: Sequence[str] | None = None,
    needs_label: bool = True,
) -> Columns:
    """The columns that the user named, and the obvious choice for those that they did not."""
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
    if not label:
        sure = LABEL_NAMES[:-1]
        label = (
            _find_label(split, rest, bool(text or features)) if needs_label else _by_name(split, rest, sure, "label")
        )
    rest = [name for name in rest if name != label]
    if not text and not features:
        barred = _matching(rest, "|".join([LABEL_COPY, *ID_NAMES])) + _keys(split, rest)
        usable = [name for name in rest if name not in barred and split.frame[name].notna().any()]
        text = [found] if (found := _find_text(split, usable)) else []
        features = [] if text else [name for name in usable if not _names_rows(split.frame[name])]
        features = [name for name in features if not (label and _renames(split.frame[name], split.frame[label]))]
        if not text and not features:
            raise UserError(
                f"{split.origin} has no obvious text or features. Name them with --text-column or --feature-column."
            )
    return Columns(label, id_, text, features, [name for name in rest if name not in {*text, *features}])


def column_named(split: Split, name: str) -> str:
    """The column as its file spells it."""
    if name in split.frame:
        return name
    spellings: dict[str, str] = {fold(column): column for column in split.frame}
    if fold(name) not in spellings:
        raise UserError(f'{split.origin} has no column "{name}". {suggest(name, split.frame)}')
    return spellings[fold(name)]


def has_column(split: Split, name: str) -> bool:
    return fold(name) in map(fold, split.frame)


def possible_label(split: Split) -> str | None:
    """A column such as "category", which holds the labels of a labelled set but could be anything in a raw export."""
    surer = _matching(list(split.frame), "|".join(LABEL_NAMES[:-1]))
    return None if surer else next(iter(_matching(list(split.frame), LABEL_NAMES[-1])), None)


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
        )
    return ids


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


def _renames(column: pd.Series, labels: pd.Series) -> bool:
    """Whether a column is the label in other words or codes, like `target_name` beside `target`."""
    if holds_lists(column) or column.nunique() != labels.nunique():
        return False
    pairs = pd.DataFrame({"value": column, "label": labels}).dropna()
    return bool(len(pairs) > len(pairs.drop_duplicates()) == pairs["value"].nunique() == labels.nunique())


def _find_id(split: Split, names: list[str]) -> str | None:
    return _by_name(split, names, ID_NAMES, "id") or _only(split, _keys(split, names), "id")


def _find_label(split: Split, names: list[str], inputs_given: bool) -> str:
    if label := _by_name(split, names, LABEL_NAMES, "label"):
        return label
    short = [name for name in names if not _is_prose(split.frame[name])]
    if len(short) == 1 and len(names) + inputs_given == 2:
        if (as_text(split.frame[short[0]]) == short[0]).any():
            raise UserError(f"{split.origin} has no header. Add a first row that names the columns.")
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
    """The first values of a column of words; none for a column of numbers or lists."""
    cells = cells.head(1000)
    if is_numeric_dtype(cells) or holds_lists(cells) or holds_numbers(cells):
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
