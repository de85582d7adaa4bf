"""A caller's DataFrame as a table that a file could have held."""

from collections import Counter
from collections.abc import Collection

import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from bemps_core.data.files import check_frame
from bemps_core.data.values import as_text, fold
from bemps_core.errors import UserError

FRAME = "DataFrame"
"""What messages and the journal call one, in place of a file's name."""


def as_table(frame: pd.DataFrame, wanted: Collection[str] = ()) -> pd.DataFrame:
    """A copy with rows numbered from 0, strings for names, and the index as columns.

    An index that only numbers the rows is left out, unless "index" is among the `wanted` columns.
    """
    names = [_name(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(map(fold, names)).items() if count > 1]:
        raise UserError(f'{FRAME} has more than one column named "{repeated[0]}". Give each its own name.')
    columns = {name: pd.Series(frame.index.get_level_values(level)) for level, name in _levels(frame, wanted).items()}
    columns |= {name: cells.reset_index(drop=True) for name, (_, cells) in zip(names, frame.items(), strict=True)}
    table = pd.DataFrame({name: _plain(cells) for name, cells in columns.items()}, pd.RangeIndex(len(frame)))
    check_frame(table, FRAME)
    return table


def naming_index(frame: pd.DataFrame) -> str | None:
    """The column that `as_table` makes of an index which gives each row a name of its own.

    Whole numbers count only under a name: without one they are what filtering left, and other frames have them too.
    """
    index = frame.index
    kinds = ("string",) if index.name is None else ("string", "integer")
    return _levels(frame).get(0) if index.is_unique and infer_dtype(index, skipna=False) in kinds else None


def _levels(frame: pd.DataFrame, wanted: Collection[str] = ()) -> dict[int, str]:
    """A column's name for each level of the index. The names for unnamed ones are those that are never features."""
    index, taken = frame.index, {fold(_name(name)) for name in frame.columns}
    if index.names == [None] and index.equals(pd.RangeIndex(len(index))) and "index" not in wanted:
        return {}
    is_alone = index.nlevels == 1 and "index" not in taken
    unnamed = ["index"] if is_alone else [f"__index_level_{level}__" for level in range(index.nlevels)]
    names = [other if name is None else _name(name) for name, other in zip(index.names, unnamed, strict=True)]
    return {level: name for level, name in enumerate(names) if fold(name) not in taken}


def _name(name: object) -> str:
    return " ".join(" ".join(map(str, name if isinstance(name, tuple) else [name])).split())


def _plain(cells: pd.Series) -> pd.Series:
    """In one of the types that files have. Durations become seconds."""
    match dtype := cells.dtype:
        case pd.SparseDtype():
            return cells.sparse.to_dense()
        case pd.PeriodDtype():
            return cells.dt.to_timestamp()
        case pd.CategoricalDtype() if not is_numeric_dtype(dtype.categories):
            return as_text(cells).astype("category")
        case pd.IntervalDtype():
            return as_text(cells)
    return cells.dt.total_seconds() if dtype.kind == "m" else cells.infer_objects()
