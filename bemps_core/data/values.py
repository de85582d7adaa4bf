"""A column's cells as text, numbers, amounts or dates, the same from every format.

Also how names are compared, rows are hashed, and a text is guarded from being run as a formula.
"""

import math
import re
import unicodedata
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_numeric_dtype

DecimalMark = Literal[".", ","]
Kind = Literal["number", "date"]

MARKS: tuple[DecimalMark, DecimalMark] = (".", ",")
ORDERS = ("mdy", "dmy")
# What exporters write for a missing number. Among classes and categories these are values like any other.
NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", "."]

_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹", "pln": "zł"}
_CURRENCY = (
    r"[a-z]{0,2}\$|[£¥₠-₿]|usd|eur|gbp|jpy|inr|pln|chf|cad|aud|nzd|cny|rmb|sek|nok|dkk|czk|huf|brl|mxn|zar|sgd|hkd|aed"
    r"|rub|krw|kr|zł|kč|rs"
)
_MEASURE = r"%|[km]g|lbs?|oz|[kcm]m|mi|ft|ml|kwh?|°[cf]?|m2|km/h|mph|[kmgt]b|ms|(sec|min|hour|day|week|month|year)s?"
_AMOUNT = re.compile(
    rf"(?P<sign>[+-])?(?:(?P<before>{_CURRENCY})\.? ?)??(?P<number>[+-]?[.,]?\d(?:[\d.,'’ ]*\d)?)(?:[.,]-+)?"
    rf" ?(?P<scale>k|m|bn?)?? ?(?P<after>(?:{_CURRENCY})\.?|{_MEASURE})?"
)
_SCALES = {None: 1, "k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]
_DAYS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        r"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2(?P<year>\d\d|\d{4})",
        r"(?P<first>\d\d?)\. ?(?P<second>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)\.(?P<second>\d\d)\.(?P<year>\d\d)",  # 1.2.10 is a version.
        r"(?P<day>\d\d?)(st|nd|rd|th|\.)?[ /-]?(?P<month>[a-z]{3,9})[.,]?[ /-]?(?P<year>\d\d|\d{4})",
        r"(?P<month>[a-z]{3,9})\.?[ -]((?P<day>\d\d?)(st|nd|rd|th)?,?[ -])?(?P<year>\d{4})",
    )
]
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.{6,30}?)(?:(?:t|,? | at )(?P<hours>[012]?\d)"
    r":(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:\.\d+)?))? ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<ahead>\d\d):?(?P<minutes_ahead>\d\d)?)?)?"
)
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_EPOCH, _DAY = date(1970, 1, 1), 86_400
_HASHED_AT_ONCE = 20_000
_FORMULA = r"\s*[=@＝＠＋－]|\s*[+-](?![\d.,]+([eE][+-]?\d+)?$)"
# A text with an apostrophe of its own in that place gets a second, so that taking one off is always right.
_NEEDS_GUARD = re.compile(f"'*(?:{_FORMULA})")


def fold(name: str) -> str:
    """What is left of a name once letter case and spacing no longer count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare(name: str) -> str:
    """What is left of a name once a spreadsheet has read it as a number, or a CSV has guarded it from that."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", fold(name).removeprefix("'"))


def as_text(cells: pd.Series) -> pd.Series:
    """Strings without surrounding space, missing where blank. The number 1.0 becomes "1"."""
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = pd.Series([_spell(cell) for cell in cells.astype(object)], cells.index, name=cells.name)
    text = cells.astype("str").str.strip()
    if not text.str.isascii().all():
        text = text.str.normalize("NFC")
    return text.mask(is_blank) if (is_blank := text == "").any() else text


def written_numbers(cells: pd.Series) -> pd.Series:
    """The cells that are neither blank nor a word for a missing number."""
    text = as_text(cells).dropna()
    return text[~text.str.lower().isin(NO_NUMBER)]


def number_patterns(mark: DecimalMark) -> tuple[str, str]:
    """For a number in lower case with this decimal mark, and for what parts its thousands."""
    group = "[" + ("," if mark == "." else ".") + " '’\u00a0\u202f]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)", group


def stored_numbers(cells: pd.Series) -> pd.Series:
    """The cells that a spreadsheet or JSON holds as numbers among strings. They have no decimal mark to mistake."""
    if cells.dtype != object:
        return cells.astype(np.float64) if is_numeric_dtype(cells) else pd.Series(dtype=np.float64)
    is_stored = np.array([isinstance(cell, int | float | Decimal) for cell in cells], bool)
    # By way of Decimal, a whole number of any length can become a float.
    return cells[is_stored].map(lambda cell: float(Decimal(cell))).astype(np.float64)


def as_numbers(cells: pd.Series, mark: DecimalMark) -> pd.Series:
    """float64, with NaN for any cell that is not a number written with this decimal mark."""
    if is_numeric_dtype(cells):
        return cells.astype(np.float64)
    number, group = number_patterns(mark)
    text = written_numbers(cells).str.lower().replace({"true": "1", "false": "0"}).str.replace("−", "-")
    text = text[text.str.fullmatch(number)].str.replace(group, "", regex=True).str.replace(",", ".")
    numbers = text.astype(np.float64).reindex(cells.index)
    return stored_numbers(cells).reindex(cells.index).fillna(numbers) if cells.dtype == object else numbers


def holds_numbers(cells: pd.Series) -> bool:
    """Whether the column is one of numbers, even if a few of its cells are mistyped."""
    if is_numeric_dtype(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return bool(is_numeric_dtype(cells))
    values = written_numbers(cells).drop_duplicates()
    return bool((as_numbers(values, ".").notna() | as_numbers(values, ",").notna()).mean() > 0.8)


def holds_lists(cells: pd.Series) -> bool:
    """Whether the first cell is a list, or a list of numbers written out."""
    if is_numeric_dtype(cells) or (first := cells.dropna().head(1)).empty:
        return False
    written = as_text(first).str.fullmatch(r"\[[\d\s,.eE+-]+\]").all()
    return isinstance(first.iloc[0], list | np.ndarray) or bool(written)


def kind_of(cells: pd.Series) -> Kind | None:
    """Whether the column is one of dates, or of amounts in one unit, even if a few cells are mistyped."""
    if is_datetime64_any_dtype(cells):
        return "date"
    if is_numeric_dtype(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    values = written_numbers(cells.dropna().iloc[:: max(1, len(cells) // 500)]).drop_duplicates()
    amounts = [_amount(value) for value in values]
    units = {unit for *_, unit in amounts if unit}
    if len(units) == 1 and np.isfinite([amount[:2] for amount in amounts]).any(axis=1).mean() > 0.8:
        return "number"
    return (
        "date" if len(values) and np.isfinite([_moment(value) for value in values]).any(axis=1).mean() > 0.8 else None
    )


def is_money(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def read_amounts(cells: pd.Series) -> pd.DataFrame:
    """Each written cell's value under each of `MARKS`, or NaN, and its `unit`. 12% is 0.12, as in a spreadsheet."""
    text = written_numbers(cells)
    point = as_numbers(cells[text.index], ".")
    # Only a comma, or a point before three digits, can make the other mark give another number.
    is_marked = text.str.contains(r",|\.\d{3}(?:\D|$)")
    comma = point.mask(text.str.contains(".", regex=False) | is_marked)
    if is_marked.any():
        comma = comma.fillna(as_numbers(cells[text.index[is_marked]], ","))
    found = pd.DataFrame({".": point, ",": comma, "unit": ""})
    if not (rest := text[point.isna() & comma.isna()]).empty:
        codes, values = pd.factorize(rest)
        found.loc[rest.index] = (
            pd.DataFrame(map(_amount, values), columns=found.columns).iloc[codes].set_axis(rest.index)
        )
    return found


def read_dates(cells: pd.Series) -> pd.DataFrame:
    """Each written cell's days since 1970 under each of `ORDERS`, or NaN. A time without a zone counts as UTC."""
    if is_datetime64_any_dtype(cells):
        days = _days(cells.dropna())
        return pd.DataFrame(dict.fromkeys(ORDERS, days))
    text = written_numbers(cells)
    days = _days(text.where(text.str.fullmatch(_ISO)))
    found = pd.DataFrame(dict.fromkeys(ORDERS, days))
    if not (rest := text[days.isna()]).empty:
        codes, values = pd.factorize(rest)
        found.loc[rest.index] = np.array([_moment(value) for value in values])[codes]
    return found


@lru_cache(maxsize=10_000)
def readings(text: str) -> frozenset[float]:
    """Every number that a cell could mean."""
    return frozenset(value for value in _amount(text)[:2] if not math.isnan(value))


def fingerprints(inputs: pd.DataFrame) -> np.ndarray:
    """A hash for each row, equal where the inputs are identical: [rows]."""
    embeddings = {name: inputs[name].map(np.ndarray.tobytes) for name in inputs.columns[inputs.dtypes == "O"]}
    hashable = inputs.assign(**embeddings)
    # Hashing copies each text into a Python string, so it takes a few at a time.
    chunks = (hashable[start : start + _HASHED_AT_ONCE] for start in range(0, max(1, len(hashable)), _HASHED_AT_ONCE))
    return np.concatenate([pd.util.hash_pandas_object(chunk, index=False, categorize=False) for chunk in chunks])


def row_keys(inputs: pd.DataFrame) -> pd.Series:
    """Equal for rows that differ only in letter case, in spacing, or in digits too late for a learner to read."""

    def coarse(cells: pd.Series) -> pd.Series:
        if isinstance(cells.dtype, pd.StringDtype):
            return cells.map(fold, na_action="ignore").astype("str")
        return cells.astype(np.float32) if is_float_dtype(cells) else cells

    return pd.Series(fingerprints(pd.DataFrame({name: coarse(cells) for name, cells in inputs.items()})), inputs.index)


def guarded(text: str) -> str:
    """Behind an apostrophe, if a spreadsheet would take it for a formula."""
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def unguarded(cells: pd.Series) -> pd.Series:
    """The column as it was before it was guarded. One with a bare formula in it never was, and is left alone."""
    if not isinstance(cells.dtype, pd.StringDtype) or not cells.str.startswith("'").any():
        return cells
    marked = cells[cells.astype(object).str.match(_NEEDS_GUARD, na=False)]
    return cells.mask(cells.index.isin(marked.index), cells.str[1:]) if marked.str.startswith("'").all() else cells


def _amount(text: str) -> tuple[float, float, str]:
    text = fold(text[:100]).replace("−", "-")
    is_debt = text.startswith("(") and text.endswith(")")
    if not (found := _AMOUNT.fullmatch(text[1:-1] if is_debt else text)):
        return _number(text, "."), _number(text, ","), ""
    units = {_SYMBOLS.get(unit.rstrip("."), unit.rstrip(".")) for unit in found.group("before", "after") if unit}
    unit = re.sub(r"(?<=\w\w)s$", "", min(units, default=""))
    if len(units) > 1 or (found["scale"] and not is_money(unit)):
        return math.nan, math.nan, ""
    factor = _SCALES[found["scale"]] * (-1 if is_debt or found["sign"] == "-" else 1)
    point, comma = (_number(found["number"], mark) * factor / (100 if unit == "%" else 1) for mark in MARKS)
    return point, comma, unit


def _number(text: str, mark: DecimalMark) -> float:
    number, group = number_patterns(mark)
    return float(re.sub(group, "", text).replace(",", ".")) if re.fullmatch(number, text) else math.nan


def _days(moments: pd.Series) -> pd.Series:
    whole = pd.to_datetime(moments, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None).dt.floor("s")
    return (whole.dt.as_unit("s") - pd.Timestamp(_EPOCH)).dt.total_seconds() / _DAY


def _moment(text: str) -> tuple[float, float]:
    moment = _MOMENT.fullmatch(fold(text[:100]))
    day = moment and next(filter(None, (pattern.fullmatch(moment["date"]) for pattern in _DAYS)), None)
    if not (moment and day):
        return math.nan, math.nan
    hours, minutes, seconds, ahead, minutes_ahead = (
        int(float(moment[part] or 0)) for part in ("hours", "minutes", "seconds", "ahead", "minutes_ahead")
    )
    if moment["half"]:
        hours = hours % 12 + 12 * (moment["half"] == "pm")
    time = 60 * (60 * hours + minutes - (60 * ahead + minutes_ahead) * (-1 if moment["sign"] == "-" else 1)) + seconds
    parts = day.groupdict()
    month, number = parts.get("first") or parts["month"], parts.get("second") or parts.get("day") or "1"
    usual = _midnight(parts["year"], month, number)
    other = _midnight(parts["year"], number, month) if "first" in parts else usual
    return (usual + time) / _DAY, (other + time) / _DAY


def _midnight(year: str, month: str, day: str) -> float:
    """In seconds since 1970. As in POSIX, the years 69 to 99 are of the last century."""
    century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    try:
        return (
            date(century + int(year), int(month) if month.isdecimal() else next(named, 0), int(day)) - _EPOCH
        ).days * _DAY
    except ValueError:
        return math.nan


def _spell(cell: object) -> str | None:
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
