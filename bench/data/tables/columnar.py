"""Parquet and JSON lines, whose columns have types."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json
import pyarrow.parquet as pq

from bench.data.tables.sheet import Sheet, make_sheet
from bench.data.tables.values import number_text
from bench.errors import DataError


def read_columnar(content: bytes, label: str, is_json: bool) -> Sheet:
    try:
        table = (arrow_json.read_json if is_json else pq.read_table)(pa.BufferReader(content)).flatten()
    except (pa.ArrowException, OSError) as error:
        kind = "JSON lines, with one object on each line" if is_json else "a Parquet file"
        raise DataError(f"{label} is not {kind}: {error}") from error
    return make_sheet(label, table.column_names, pa.table(list(map(_text, table)), table.column_names), 1)


def _text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Columns of records or bytes hold nothing that is read, and come back blank."""
    try:
        if pa.types.is_floating(cells.type):
            # A column of whole numbers becomes floats once it has a blank.
            numbers, exact = pc.unique(cells), 2**53 if cells.type == pa.float64() else 2**24
            spellings = pa.array([number_text(number, exact) for number in numbers.to_pylist()], pa.string())
            return spellings.take(pc.index_in(cells, numbers))
        if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
            cells = pc.binary_join(cells.cast(pa.list_(pa.string())), " > ")
        return pc.replace_substring_regex(cells.cast(pa.string()), "\r\n?", "\n")
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return pa.nulls(len(cells), pa.string())
