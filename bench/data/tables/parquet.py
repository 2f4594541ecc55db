"""Parquet files."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.data.tables.request import Cells, Request
from bench.errors import DataError


def read_parquet(request: Request) -> Cells:
    try:
        with pq.ParquetFile(request.path) as file:
            header = file.schema_arrow.names
            headers = {column: header[place] for column, place in request.locate(header).items()}
            table = file.read(list(dict.fromkeys(headers.values())))
        return Cells({column: _text(table[name]) for column, name in headers.items()}, headers, first_row=1)
    except pa.ArrowException as error:
        raise DataError(f"{request.path} is not a Parquet file of text, numbers and dates: {error}") from error


def _text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(cells.type):
        # A column of whole numbers becomes floats once it has a blank, and long ones would print as 1.7e+12.
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        if pc.all(pc.equal(cells, pc.floor(cells))).as_py():
            cells = cells.cast(pa.int64())
    elif pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), " > ")
    return pc.replace_substring_regex(cells.cast(pa.string()).fill_null(""), "\r\n?", "\n")
