"""A machine's answers as classes. They come in quotes, in a sentence, as two classes, or as a refusal."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.data.labels import as_labels, in_words, names_several, placeholders, plain, trimmed
from bemps_core.data.reading import AS_FOUND
from bemps_core.data.sources import Split, column_named
from bemps_core.data.values import bare, fold
from bemps_core.errors import UserError, counted, listed

Named = tuple[int, ...]
"""The classes that an answer names: one, two, or none if it cannot be read."""
SILENCE: Named = (-1,)
"""A blank cell beside those of a rule that finds one class."""

_MOST_NAMED, _LONGEST = 2, 1000
_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL | re.IGNORECASE)
_VERDICT = re.compile(
    r"""(?:^|[{,.])[\s#*"']*(?:final )?(?:answer|label|category|class|classification|prediction)[*"']*\s*[:=]"""
    r"""[\s*]*("[^"\n]*"|[^\n}]*)""",
    re.IGNORECASE | re.MULTILINE,
)
_REFUSAL = re.compile(
    r"\b(sorry|as an ai|unable to|(i|we) (can ?not|can['’]t|won['’]t|do not|don['’]t)|please provide"
    r"|(can ?not|can['’]t) be (classified|determined)|none of the)\b"
)
_DENIAL = r"(?:(?:\b(?:not|neither|nor|rather than|instead of)|n['’]t) (?:(?!but )\w+ ){0,3}?|\bnon? )[\"'“‘*]*"
_ASIDE = re.compile(r"\([^()]*\)")
_QUOTED = re.compile(r"""["“]([^"“”\n]+)["”]|\*\*([^*\n]+)\*\*|`([^`\n]+)`|(?<!\w)['‘]([^'‘’\n]+)['’](?!\w)""")
_SENTENCE_END = re.compile(r"""(?<=[.!?])["”]?\s+|\n\s*\n| [-–—] |\b(?:because|since)\b""")
_NO_NAME = re.compile(r"(it|this|that)( is|['’]s) |the \w+ is |(not sure|unsure|not applicable|skip)$")
_NAME_WORDS, _NAME_SHARE = 5, 0.002


class AnswerReader:
    def __init__(self, classes: Mapping[str, int]) -> None:
        """`classes` has the number for each name, and may have several names for one."""
        self._numbers = {spell(name): number for spell in (_spoken, bare, plain) for name, number in classes.items()}
        # In a sentence, "a" and "I" are words and not classes.
        names = sorted((name for name in self._numbers if len(name) > 1 or name.isdigit()), key=len, reverse=True)
        either = "|".join(map(re.escape, names)) or "(?!)"
        # A denial is looked for last, since "not spam" may be a class.
        self._mention = re.compile(rf"({_DENIAL})??(?<![\w.])({either})(?:e?s)?(?!\w|\.\d)")

    def __call__(self, answer: str) -> Named:
        """A verdict is marked as one, or comes first or last. A list of many classes only repeats the question."""
        answer = _THINKING.sub("", answer).strip()
        if named := self._whole(answer[:_LONGEST]):
            return named
        answer = answer if len(answer) <= 2 * _LONGEST else f"{answer[:_LONGEST]}\n\n{answer[-_LONGEST:]}"
        has_brackets = any("(" in name and name in plain(answer) for name in self._numbers)
        answer = answer if has_brackets else _ASIDE.sub("", answer)
        verdicts = [_SENTENCE_END.split(verdict)[0] for verdict in _VERDICT.findall(answer)[-1:]]
        first, *rest = _SENTENCE_END.split(answer)
        for part in (*verdicts, first, *reversed(rest)):
            if _REFUSAL.search(plain(part)) and not self._whole(part):
                return ()
            named = self._whole(part) or self._quoted(part) or self._mentioned(part)
            if 0 < len(named) <= min(_MOST_NAMED, max(1, len(set(self._numbers.values())) - 1)):
                return named
        return ()

    def _whole(self, text: str) -> Named:
        return next(((self._numbers[key],) for key in (plain(text), bare(trimmed(text))) if key in self._numbers), ())

    def _quoted(self, text: str) -> Named:
        quotes = (
            found for found in _QUOTED.finditer(text) if not re.search(f"{_DENIAL}$", text[: found.start()][-80:])
        )
        return tuple(dict.fromkeys(number for found in quotes for number in self._whole(found[found.lastindex or 0])))

    def _mentioned(self, text: str) -> Named:
        mentions = self._mention.findall(plain(text))
        return tuple(dict.fromkeys(self._numbers[name] for denial, name in mentions if not denial))


def without_suggestions(
    split: Split, columns: Sequence[str], *others: str | Iterable[str] | None
) -> tuple[list[str], Split]:
    """These columns as the file spells them, and the rest of it. The `others` have a purpose already."""
    found = list(dict.fromkeys(column_named(split, name) for name in columns))
    taken = set(map(fold, AS_FOUND.expecting(*others).columns))
    if twice := [name for name in found if fold(name) in taken]:
        raise UserError(f'{split.origin}: "{twice[0]}" is named for two purposes. Give it only one.')
    return found, replace(split, frame=split.frame.drop(columns=found))


def read_suggestions(
    cells: pd.Series, classes: Mapping[str, int], origin: str, notes: list[str], is_named: bool = True
) -> pd.Series:
    """`Named` for each cell that says something, under its index. A column that the user named must have a class."""
    answers, read = _answers(cells, list(classes)), AnswerReader(classes)
    named = answers.map({answer: read(answer) for answer in answers.unique()}.__getitem__).astype(object)
    unread = answers[named.map(len) == 0]
    common = listed([answer[:40] for answer, _ in Counter(unread).most_common(3)])
    if is_named and len(answers) and len(unread) == len(answers):
        raise UserError(
            f'{origin}: no answer in "{cells.name}" names a class. It has {common}, and the classes are '
            f"{listed(list(classes))}. Name them alike, or choose another column."
        )
    if len(unread):
        notes.append(
            f'{origin}: no class could be read in {counted(len(unread), "answer")} of "{cells.name}": {common}.'
        )
    if len(set().union(*named.unique())) == 1:
        return pd.Series([named.get(row, SILENCE) for row in cells.index], cells.index, object)
    return named


def suggested_classes(cells: pd.Series) -> list[str]:
    """The answers that look like names of classes, for a project that has none yet. The commonest come first."""
    answers, names = _answers(cells, []), dict[str, str]()
    answers = answers.map({answer: trimmed([answer, *_VERDICT.findall(answer)][-1]) for answer in answers.unique()})
    counts = Counter(map(plain, answers))
    for name in answers.value_counts().index:
        is_name = len(name.split()) <= _NAME_WORDS and not (re.search(r"[\n({]", name) or _REFUSAL.search(plain(name)))
        is_name = is_name and not _NO_NAME.match(plain(name))
        is_common = counts[plain(name)] >= max(2, _NAME_SHARE * len(answers))
        if is_name and is_common and not names_several(name, names):
            names.setdefault(plain(name), name)
    return list(names.values())


def as_marks(sources: Sequence[pd.Series], rows: int, classes: int) -> NDArray[np.bool_]:
    """From each source's `Named` under the rows' positions: [sources, rows, classes]. Silence marks every class."""
    marks = np.zeros((len(sources), rows, classes), bool)
    for source, named in zip(marks, sources, strict=True):
        pairs = named.explode().dropna()
        source[pairs.index.to_numpy(np.int64), pairs.to_numpy(np.int64)] = True
        source[pairs.index[pairs == SILENCE[0]].to_numpy(np.int64)] = True
    return marks


def _answers(cells: pd.Series, classes: Sequence[str]) -> pd.Series:
    answers = as_labels(cells).dropna()
    short = answers[answers.str.len() < 20].unique()
    return answers[~answers.isin(placeholders(short, classes, are_all=True))]


def _spoken(name: str) -> str:
    return plain(in_words(name))
