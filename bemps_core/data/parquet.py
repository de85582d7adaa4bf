"""Reading a user's Parquet file."""

import json
from contextlib import suppress
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from bemps_core.data import limits
from bemps_core.data.containers import File

_SMALL_COLUMN = 10**8
_WHOLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(file: File) -> pd.DataFrame:
    with file.seekable() as stream, ParquetFile(stream) as stored:
        limits.check_shape(stored.metadata.num_rows, stored.metadata.num_columns, file)
        _check_unpacked(stored.metadata, stream, file)
        table = stored.read()
    table.validate(full=True)
    about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    return as_frame(table, about.get("info", {}).get("features") or {})


def as_frame(table: pa.Table, features: dict[str, Any]) -> pd.DataFrame:
    """With exact whole numbers, and names for the classes that Hugging Face's `features` describe. Uses `table` up."""
    replaced: dict[str, Any] = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if (names := _class_names(features.get(name))) and "int" in str(cells.type):
            replaced[name] = pd.Series([_named(cell, names) for cell in cells.to_pylist()]).array
        elif cells.null_count and cells.type in _WHOLE:  # pandas would make floats of them.
            replaced[name] = cells.to_pandas(types_mapper=_WHOLE.get).array
    frame = table.to_pandas(self_destruct=True)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    for name in frame.columns.intersection(list(replaced)):
        frame[name] = replaced[name]
    return frame


def _class_names(feature: Any) -> list[str]:
    """Those of a `ClassLabel`, or of a list of them."""
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            return names
        case {"feature": inner} | [inner]:
            return _class_names(inner)
    return []


def _named(cell: Any, names: list[str]) -> Any:
    """-1 stands for no label."""
    if isinstance(cell, list):
        return [_named(item, names) for item in cell]
    return None if cell is None or cell < 0 else names[cell] if cell < len(names) else str(cell)


def _check_unpacked(metadata: Any, stream: IO[bytes], file: File) -> None:
    """A repeated value is stored once, so a column that looks small can be the largest."""
    flat = set(metadata.schema.to_arrow_schema().names)
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    columns = [[group.column(column) for group in groups] for column in range(metadata.num_columns) if groups]
    sizes = [sum(chunk.total_uncompressed_size for chunk in chunks) for chunks in columns]
    limits.CELLS.check(sum(chunk.num_values for chunks in columns for chunk in chunks), file)
    limits.FILE.check(unpacked := sum(sizes), what := f"{file}, unpacked,")
    for (first, *_), size in zip(columns, sizes, strict=True):
        name = first.path_in_schema
        if first.physical_type == "BYTE_ARRAY" and first.has_dictionary_page and name in flat and size < _SMALL_COLUMN:
            # Arrow cannot keep the dictionary of a column that goes over to delta encoding halfway.
            with suppress(OSError), ParquetFile(stream, metadata=metadata, read_dictionary=[name]) as stored:
                for chunk in stored.read([name])[0].chunks:
                    if pa.types.is_dictionary(chunk.type):
                        unpacked += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
            limits.FILE.check(unpacked := unpacked - size, what)
