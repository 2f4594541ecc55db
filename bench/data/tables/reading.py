"""`read_table`: any supported file to clean columns of text."""

import zlib
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.options import ReadOptions
from bench.data.tables.delimited import read_delimited
from bench.data.tables.header import Wanted
from bench.data.tables.parquet import read_parquet
from bench.data.tables.request import Cells, Request
from bench.data.tables.values import ID_COLUMNS, clean_id_column
from bench.data.tables.writing import unguard
from bench.errors import DataError


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    options: ReadOptions | None = None,
    named: Mapping[str, str] | None = None,
    hints: Mapping[str, str] | None = None,
    flags: Mapping[str, str] | None = None,
    catalogue: bool = False,
    allow_blank: bool = False,
    allow_extra_cells: bool = False,
) -> pd.DataFrame:
    """Read columns of a CSV, TSV, Parquet or xlsx file as trimmed text, with "" for a blank.

    Columns come back under the names asked for, whichever of its usual names the file gives each. `named` maps a column
    to a header that must be there, `hints` to one that may be, and `flags` to the flag that names its header.
    `catalogue` also accepts the headers `id` and `name`.
    An optional column that the file lacks is absent. A blank in a required column is an error unless `allow_blank`.

    The index holds each row's number in the file, `attrs["path"]` the file, and `attrs["headers"]` its own headers.
    """
    wanted = Wanted(required, optional, named or {}, hints or {}, catalogue)
    cells = _read_cells(Request(path, wanted, options or ReadOptions(), flags or {}, allow_extra_cells))
    table = _without_filler(cells)
    table.attrs = {"path": str(path), "headers": {column: name.strip() for column, name in cells.headers.items()}}
    for column in ID_COLUMNS.intersection(table.columns):
        table[column] = clean_id_column(table, column)
    for column in {"title", "category"}.intersection(table.columns):
        table[column] = table[column].str.replace("\u00a0", " ")
    for column in () if allow_blank else required:
        blank = table.index[table[column] == ""]
        if len(blank):
            others = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
            raise DataError(f"{path}, row {blank[0]}{others}: {column} is blank. Fill it in, or remove the row.")
    return table


def _read_cells(request: Request) -> Cells:
    path, suffix = request.path, request.path.suffix.lower()
    if not path.is_file():
        raise DataError(f"{path} is a folder, not a table." if path.is_dir() else f"There is no file {path}.")
    if suffix in {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".json", ".jsonl"}:
        raise DataError(f"{path}: {suffix} files are not read. Save the table as CSV, TSV, Parquet or .xlsx.")
    try:
        if suffix in {".xlsx", ".xlsm"}:
            from bench.data.tables.workbook import read_workbook

            return read_workbook(request)
        return read_parquet(request) if suffix in {".parquet", ".pq"} else read_delimited(request)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}. Check that the file is whole and readable.") from error


def _without_filler(cells: Cells) -> pd.DataFrame:
    """Trim the cells, and drop blank rows and the repeated headers of files that were joined."""
    # Each raw column is let go as soon as it is trimmed: in a large log they take a gigabyte.
    columns = {column: unguard(_trim(cells.columns.pop(column))) for column in cells.headers}
    blank = reduce(pc.and_, (pc.equal(values, "") for values in columns.values()))
    header = reduce(pc.and_, (pc.equal(columns[column], name.strip()) for column, name in cells.headers.items()))
    keep = pc.invert(pc.or_(blank, header))
    rows = pd.RangeIndex(cells.first_row, cells.first_row + len(keep))
    table = pd.DataFrame({column: pd.array(values, dtype=str) for column, values in columns.items()}, index=rows)
    return table if pc.all(keep).as_py() else table[keep.to_numpy()]


def _trim(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim(values, " \t\r\n\u00a0\u200b\u202f\u3000\ufeff\x1a\0")
