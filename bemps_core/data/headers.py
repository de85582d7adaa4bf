"""Which rows of a grid are not data: its title, its header and its totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time
from itertools import pairwise
from statistics import median, median_low
from typing import Any

import numpy as np
import pandas as pd

from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.data.values import MARKS, NO_NUMBER, as_text, fold, read_amounts, readings

Row = Sequence[Any]
"""With None for a blank cell."""

SAMPLED_ROWS = 300

_TOTAL_WORD = r"(?:grand |sub-?)?(?:total[es]?|sum|summe|gesamt(?:summe|ergebnis)?|totaal|suma|合計|合计|итого)"
_CAPTION = rf"(?:{_TOTAL_WORD}(?: (?:général|general|rows|count))?|average|mean|count)[\s:=]*(?:[\d.,]+(?: \w+)?)?"
_LONG_CAPTION = rf"{_CAPTION}|.*\b{_TOTAL_WORD}\b.*"
_SUBTOTAL = rf".*\b{_TOTAL_WORD}:?"
_LAST = 5
_CANDIDATES, _SAMPLED_COLUMNS = 20, 40
_SURE = 3
"""The vote of a usual name."""
_USUAL = re.compile(
    r"([^\W\d]+[ _.])?(id|text|label|class|target|category|sentence|content|body|message|review|comment|description"
    r"|question|tweet|utterance|query|document|abstract|title|subject|feedback)s?"
)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|\S*[^\W\d]\S*")
_RULE = re.compile("[-–=_:]{2,}")
_FIGURE = re.compile(r"\W*\d")
_QUESTION_CODE = re.compile(r"q(id)?[\d_][\w.]*", re.IGNORECASE)
_MISSING = {*NO_NUMBER, "unknown", "missing", "pending", "nil", "tbd"}
_SURVEY_TOOL = re.compile(r'\{"ImportId":.*|Open-Ended Response')


@dataclass(frozen=True)
class Heading:
    """Positions among the rows that are not blank. The data begin at `end`, which is `start` without a header."""

    start: int
    end: int
    is_doubtful: bool = False


def find_heading(rows: dict[int, Row], reading: Reading = AS_FOUND, expected: bool = True) -> Heading:
    """`rows` are the first that are not blank, by number. Where a header is not `expected`, it must be beyond doubt."""
    cells, start, header = list(rows.values()), _first_of_table(rows), reading.header
    if header is not False and (wanted := set(map(fold, reading.columns))):
        named = (at for at in (start, 0) if wanted <= {fold(str(cell)) for cell in cells[at]})
        start, header = next(((at, True) for at in named), (start, header))
    votes = _votes(cells[start], _below(cells, start))
    is_sure = _SURE in votes
    # A long text outweighs a class that no other row has.
    is_text = -1 in votes and max(votes) < 2 and any(len(str(cell)) > 40 for cell in cells[start])
    if header is False or (header is None and not is_sure and (sum(votes) < is_text or not expected)):
        start = next((at for at in range(start) if _score(cells, at) <= 0), start)  # Those are rows with gaps.
        return Heading(start, start)
    extra = [at for at in range(start + 1, min(start + 3, len(cells) - 1)) if _is_subheading(cells, start, at)]
    is_weak = sum(votes) <= (len(votes) == 1) or None not in map(as_number, cells[start])
    # "No comment" is a text as well as a name, and "feedback" a class.
    may_be_data = (len(votes) == 1 and not _bare_names(cells[start])) or (
        sum(votes) < _SURE and is_prose(cells[start][0])
    )
    is_doubtful = header is None and (may_be_data and not start if is_sure else is_weak)
    return Heading(start, max([start, *extra]) + 1, is_doubtful)


def totals(frame: pd.DataFrame) -> list[int]:
    """Their numbers. Subtotals are looked for only above a total."""
    found: list[int] = []
    for end in range(len(frame) - 1, max(1, len(frame) - 1 - _LAST), -1):
        row = frame.iloc[end]
        if _is_total(row, frame.iloc[:end]):
            # Means or counts under a total belong to it.
            found += [number for number, one in frame.iloc[end + 1 :].iterrows() if _is_captioned(one, _CAPTION)]
            found.append(frame.index[end])
        elif not _is_captioned(row, _CAPTION) and (row.count() > 1 or len(row) == 1):  # A lone cell may be a footnote.
            break
    if found:
        gappy = frame[frame.isna().any(axis="columns")]
        for _, cells in gappy.iloc[:, :2].items():
            named = gappy[as_text(cells).str.lower().str.fullmatch(_SUBTOTAL)]
            found += [number for number, row in named.iterrows() if row.count() > 1 and _is_captioned(row, _SUBTOTAL)]
    return sorted(set(found))


def is_usual_name(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 40 and bool(_USUAL.fullmatch(fold(cell)))


def is_prose(cell: Any) -> bool:
    return isinstance(cell, str) and len(_WORD.findall(cell[:200])) > 3


def as_number(cell: Any) -> float | None:
    if isinstance(cell, str):
        return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell.strip()) else None
    return cell if isinstance(cell, int | float) and not isinstance(cell, bool) else None


def shares_values(row: Row, others: Sequence[Row]) -> bool:
    """Whether it has a number, a code or a class where the others do. Any text would look like their texts."""
    return sum(_votes([None if is_prose(cell) else cell for cell in row], others, missing=False)) < 0


def _is_total(row: pd.Series, above: pd.DataFrame) -> bool:
    """A caption is not enough, since "Average" is also a review and "Total" a firm: the row must not fit as data."""
    cells, first = row.dropna(), above.head(SAMPLED_ROWS)
    has_odd_gap = bool((row.isna() & first.notna().all()).any())
    if not _is_captioned(row, _LONG_CAPTION):
        is_bare = has_odd_gap and (pd.isna(row[0]) or len(above) > 5) and None not in map(as_number, cells)
        return is_bare and all(_adds_up(cell, above[place], 1e-9) for place, cell in cells.items())
    (place, caption), *figures = cells.items()
    if _is_out_of_place(caption, first[place].dropna().tolist()):
        return True
    if not _is_captioned(row, _CAPTION):
        return False
    if any(_adds_up(cell, above[at], 0.01) for at, cell in figures):
        return True
    if first[place].eq(caption).any():
        return False
    new = {at: str(cell) for at, cell in figures if not first[at].eq(cell).any()}
    is_count = str(len(above)) in re.findall(r"[\d.]+", " ".join([str(caption), *new.values()]))
    is_under_words = any(not as_text(first[at]).str.contains(r"^\W*\d").any() for at in new)
    is_apart = row.name - above.index[-1] > above.index[-1] - above.index[-2]
    is_huge = any(
        max(readings(cell), default=0) > 3 * read_amounts(first[at])["."].max() > 0 for at, cell in new.items()
    )
    is_alone = (
        row.hasnans and not figures and re.fullmatch(_SUBTOTAL, str(caption).lower())
    )  # Its formula has no value.
    return bool(is_count or is_under_words or is_apart or is_huge or is_alone or (new and has_odd_gap))


def _is_captioned(row: pd.Series, caption: str) -> bool:
    """A caption, then only figures."""
    cells = as_text(row.dropna().astype(object)).str.lower()
    return bool(cells[:1].str.fullmatch(caption).any() and cells[1:].str.fullmatch(r"\W*(\d.{0,20})?").all())


def _adds_up(cell: object, above: pd.Series, tolerance: float) -> bool:
    """Whether it is the sum of several cells above it."""
    parts = read_amounts(above)[list(MARKS)].astype(float)
    sums = parts.sum()[(parts > 0).sum() > 2].to_numpy()
    return any(np.isclose(sums, number, tolerance).any() for number in readings(str(cell)))


def _is_out_of_place(cell: Any, column: list[Any]) -> bool:
    """Whether it is a word among numbers, dates or codes."""
    return _vote(cell, column) == 2


def _first_of_table(rows: dict[int, Row]) -> int:
    """The first row that is as full as a typical one, which a title is not, unless another is more like a header."""
    numbers, cells = list(rows), list(rows.values())
    filled = list(map(_filled, cells))
    typical = median_low(filled)
    best = next(at for at, count in enumerate(filled) if count >= typical)
    score = _score(cells, best)
    # A header can have blanks, as over pandas' index.
    for at in range(min(best, _CANDIDATES))[::-1]:
        theirs, is_close = _score(cells, at), filled[at] > 1 and filled[at] == filled[best] - 1
        if is_close and numbers[at] + 1 == numbers[best]:
            is_better = theirs >= max(score, 0)
        else:
            is_better = theirs > 0 >= score and (2 * filled[at] >= typical or theirs >= _SURE)
        if is_better:
            best, score = at, theirs
    # And a title can be as full as a typical row, where most rows have a text and nothing else.
    for at in range(best + 1, min(best + _CANDIDATES, len(cells) - 1)):
        signs = (filled[at] > filled[best]) + (numbers[at] > numbers[at - 1] + 1)
        bare, is_near = _bare_names(cells[at]), at - best < 4
        if filled[at] == 1:  # Among texts, only a name such as "text" can be told from a short one.
            is_set_off = signs and numbers[at + 1] == numbers[at] + 1
            is_under_title = at == best + 1 and " " in str(cells[best][0])
            is_candidate = (bare and signs) or (is_near and (bare or is_set_off or is_under_title))
        else:
            names = _usual_names(cells[at]) if at == best + 1 else bare
            is_candidate = signs or (names > filled[at] / 2 and not _usual_names(cells[best]))
        if is_candidate and (theirs := _score(cells, at)) > score and theirs >= _SURE - signs:
            best, score = at, theirs
    return best


def _usual_names(row: Row) -> int:
    return sum(map(is_usual_name, row[:_SAMPLED_COLUMNS]))


def _bare_names(row: Row) -> int:
    """The usual names that are one word, and so no phrase such as "Bad review"."""
    return sum(is_usual_name(cell) and " " not in cell.strip() for cell in row[:_SAMPLED_COLUMNS])


def _is_subheading(cells: list[Row], start: int, at: int) -> bool:
    """A survey's questions under their codes, units under names, or a line of dashes."""
    row, below = cells[at], cells[start + 3 :] or cells[at + 1 :]
    if any(isinstance(cell, str) and _SURVEY_TOOL.fullmatch(cell) for cell in row):
        return True
    if len(row) > 1 and all(cell is None or _RULE.fullmatch(str(cell)) for cell in row):
        return True
    if row == cells[start] or len(below) < 3:
        return False
    pairs = enumerate(zip(row[:_SAMPLED_COLUMNS], cells[start], strict=False))
    signs = [_signs(cell, name, _column(below, place)) for place, (cell, name) in pairs if cell is not None]
    is_alone_over_numbers = signs == [1] and row[0] is None and len(cells[start]) > 2
    return min(signs, default=-1) >= 0 and ((sum(signs) > 1 and len(signs) > 1) or is_alone_over_numbers)


def _signs(cell: Any, name: Any, column: list[Any]) -> int:
    """How strongly a cell suggests that it belongs to the header above it, or -1 if it could be data."""
    if not isinstance(cell, str) or _FIGURE.match(cell) or cell in column:
        return -1
    if _letters(cell) == _letters(name) != "":
        return 1 if 2 * sum(map(is_prose, column)) > len(column) else 2
    vote = _vote(cell, column)
    if is_prose(cell) and _QUESTION_CODE.fullmatch(str(name)):
        return int(vote >= 0)  # An answer is like those below it.
    return int(vote == 2) if vote > 0 or (vote == 0 and cell.endswith("?")) else -1


def _score(cells: list[Row], at: int) -> int:
    return sum(_votes(cells[at], _below(cells, at)))


def _below(cells: list[Row], at: int) -> list[Row]:
    return [row for row in cells[at + 1 :] if row != cells[at]]


def _votes(row: Row, below: Sequence[Row], missing: bool = True) -> list[int]:
    """For each cell, above 0 if it is like a column's name, and below 0 if it is like the cells under it."""
    places = [place for place, cell in enumerate(row) if cell is not None]
    if _is_series(row) and 2 * sum(map(_is_series, below[:9])) < max(1, len(below[:9])):
        places = [place for place in places if as_number(row[place]) is None]
        if not places:
            return [0]
    places = list(dict.fromkeys(places[: _SAMPLED_COLUMNS // 2] + places[-_SAMPLED_COLUMNS // 2 :]))
    columns = (_column(below, place) for place in places)
    return [_vote(row[at], column) for at, column in zip(places, columns, strict=True) if column or missing]


def _is_series(row: Row) -> bool:
    """Whether its numbers could name columns: years, wavelengths, or a count from 0 or 1."""
    numbers = [number for number in map(as_number, row) if number is not None]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    if steps and all(number in range(1900, 2101) for number in numbers):
        return min(steps) > 0 or max(steps) < 0
    is_count = numbers[:2] == [1, 2] and (len(numbers) > 4 or len(numbers) < _filled(row))
    return len(numbers) > 2 and len(steps) == 1 and min(steps) > 0 and (numbers[0] == 0 or numbers[0] > 100 or is_count)


def _column(rows: Sequence[Row], place: int) -> list[Any]:
    return [row[place] for row in rows if place < len(row) and row[place] is not None]


def _vote(cell: Any, column: list[Any]) -> int:
    if cell in column:
        return -1
    if is_usual_name(cell):
        return _SURE
    if not column:
        return -1 if as_number(cell) is not None else int(not is_prose(cell))
    column = [other for other in column if not _is_missing(other)]
    if _is_missing(cell) or not column:
        return 0
    numbers = [number for number in map(as_number, column) if number is not None]
    as_word = 0 if _FIGURE.match(str(cell)) else 2
    if len(numbers) > 0.8 * len(column):
        if (number := as_number(cell)) is None:
            return as_word
        if len(numbers) < 3:
            return -1
        margin = max(max(numbers) - min(numbers), 1)
        return -1 if min(numbers) - margin <= number <= max(numbers) + margin else 1
    shapes = [shape for shape in map(_shape, column) if shape]
    if len(shapes) > 0.8 * len(column) and len(set(shapes)) < 4:
        return -1 if _shape(cell) in shapes else as_word
    if is_prose(cell):
        is_question = cell.endswith("?") and 10 * sum(str(other).endswith("?") for other in column) < len(column)
        return 0 if is_question else -1 if 2 * sum(map(is_prose, column)) > len(column) else 1
    is_category = 2 * len(set(column)) <= len(column)
    return int(is_category or 3 * len(str(cell)) < median(len(str(other)) for other in column))


def _shape(cell: Any) -> str | None:
    """What dates, or codes such as R_1001, have in common."""
    if isinstance(cell, date | time):
        return "date"
    return re.sub(r"\d+", "0", text) if re.search(r"\d", text := str(cell)[:200]) and not is_prose(cell) else None


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 9 and cell.strip().lower() in _MISSING


def _letters(cell: Any) -> str:
    return re.sub(r"[\W_]", "", fold(str(cell or "")[:200]))


def _filled(row: Row) -> int:
    return len(row) - row.count(None)
