"""JSON as a table."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bemps_core.data import limits
from bemps_core.data.containers import File

_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)
_CONTENT = re.compile(r"\S")


def read_records(text: str, file: File) -> pd.DataFrame:
    """One document or one a line, whatever the extension: exporters mix the two up."""
    limits.check_nesting(text, file)
    # Exporters cut texts in the middle of an emoji.
    text = _ESCAPES.sub(lambda found: "\ufffd" if found["half"] else found[0], text)
    return _table(list(_json_values(text)), file).apply(_of_one_kind)


def _table(values: list[Any], file: File) -> pd.DataFrame:
    """Of objects, since a gap would round a column of long numbers."""
    match values:
        case [{"columns": list(columns), "data": list(rows)}]:
            limits.check_filled_out(len(rows), max(len(columns), *map(len, rows), 0), file)
            return pd.DataFrame(rows, columns=columns, dtype=object)
        case [dict(document)] if wrapped := [value for value in document.values() if _is_records(value)]:
            records = max(wrapped, key=len)
        case [dict(document)] if all(isinstance(value, list | dict) for value in document.values()):
            keys = {key for cells in document.values() if isinstance(cells, dict) for key in cells}
            limits.check_filled_out(len(keys), len(document), file)
            return pd.DataFrame(document, dtype=object)
        case [list(records)] | records:
            pass
    if all(isinstance(record, str) for record in records):
        return pd.DataFrame({"text": records})
    if not _is_records(records):
        raise ValueError("it is not a list of objects, one for each row")
    limits.ROWS.check(len(records), file)
    flat = [_distinct(list(_flattened(record))) for record in records]
    limits.check_filled_out(len(flat), len({key for record in flat for key in record}), file)
    return pd.DataFrame(flat, dtype=object)


def _of_one_kind(cells: pd.Series) -> pd.Series:
    """Lists and objects become text, unless the column holds only lists."""
    kinds = set(map(type, cells.dropna()))
    if int in kinds and (kinds != {int} or cells.hasnans):
        whole = [cell for cell in cells if type(cell) is int]
        if kinds == {int} and min(whole) >= -(2**63) and max(whole) < 2**63:
            return cells.astype("Int64")
        if kinds <= {int, float} and max(map(abs, whole)) > 2**53:  # Only text holds these exactly.
            return cells.map(str, na_action="ignore").astype("str")
    if kinds == {list} or not kinds & {list, dict}:
        return cells.infer_objects()
    return cells.map(lambda cell: json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell)


def _json_values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(object_pairs_hook=_distinct), 0
    while start := _CONTENT.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f'an object has the key "{Counter(key for key, _ in pairs).most_common(1)[0][0]}" twice')
    return record


def _is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)
