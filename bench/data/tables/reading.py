"""Any supported file to clean columns of text."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd

from bench.data.options import ReadOptions
from bench.data.tables.delimited import read_delimited
from bench.data.tables.header import header_key, usual_keys
from bench.data.tables.sheet import Sheet
from bench.errors import DataError

MAX_EXPANSION = 200
"""A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED` bytes if that is more."""
ALWAYS_UNPACKED = 64 << 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_IN_ARCHIVES = (".csv", ".tsv", ".txt", ".dat", ".inter", ".item", ".parquet", *_WORKBOOKS, *_JSON)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    options: ReadOptions | None = None,
    catalogue: bool = False,
    allow_blank: bool = False,
    allow_extra_cells: bool = False,
) -> pd.DataFrame:
    """Read columns under any of their usual names, as trimmed text with "" for a blank.

    `catalogue` also accepts the headers `id` and `name`.
    An optional column that the file lacks is absent. A blank in a required column is an error unless `allow_blank`.
    The index holds each row's number in the file, `attrs["path"]` the file, and `attrs["headers"]` its own headers.
    """

    def found(sheet: Sheet) -> dict[str, list[str]]:
        headers = {header_key(header): header for header in sheet.cells}
        keys = {c: [key for key in usual_keys(c, catalogue) if key in headers] for c in (*required, *optional)}
        return {column: [headers[present[0]]] for column, present in keys.items() if present}

    options = replace(options or ReadOptions(), named=tuple(required))
    sheet = read_sheets(path, options, lambda sheet: set(required) <= set(found(sheet)), stacking=False)[0]
    for column in (column for column in required if column not in found(sheet)):
        raise DataError(f"{sheet.label} has no column '{column}'. {sheet.describe()} Name one so, in a header row.")
    table = sheet.select(found(sheet), allow_extra_cells)
    del table.attrs["where"]  # With a function there, the table could be neither pickled nor saved as Parquet.
    for column in () if allow_blank else required:
        blank = table.index[table[column] == ""]
        if len(blank):
            others = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
            raise DataError(f"{path}, row {blank[0]}{others}: {column} is blank. Fill it in, or remove the row.")
    return table


def read_sheets(path: Path, options: ReadOptions, fits: Callable[[Sheet], bool], stacking: bool) -> list[Sheet]:
    """A file's table. Of a workbook's or an archive's, those that the options name, or else those that fit.

    Several may fit if the caller is `stacking` them, they have the same headers, and none is named for returns.
    """
    if not path.is_file():
        raise DataError(f"{path} is a folder, not a table." if path.is_dir() else f"There is no file {path}.")
    try:
        sheets = [sheet for sheet in _sheets(path.read_bytes(), str(path), options) if len(sheet.cells.columns)]
    except (OSError, EOFError, zlib.error, BadZipFile, RuntimeError) as error:
        raise DataError(f"Cannot read {path}: {error}. Check that the file is whole and readable.") from error
    if not sheets:
        raise DataError(f"{path} is empty. It needs a table with a header and rows.")
    if options.sheets:
        return sheets
    fitting = list(filter(fits, sheets)) or [max(sheets, key=lambda sheet: sheet.cells.size)]
    others = {sheet.label: sheet.label.removeprefix(f"{path}, ") for sheet in sheets}
    names = "; ".join(others.pop(sheet.label) for sheet in fitting)
    alike = len({frozenset(map(header_key, sheet.cells)) for sheet in fitting}) == 1
    if len(fitting) > 1 and not (stacking and alike and not re.search("(?i)return|retour|refund|cancel|storn", names)):
        cure = options.cure("sheet", "NAME", "save the right one as a file of its own")
        raise DataError(f"{path} has several sheets that could be the table: {names}. {cure}")
    return [replace(sheet, passed_over=tuple(others.values())) for sheet in fitting]


def _sheets(content: bytes, label: str, options: ReadOptions) -> Iterator[Sheet]:
    name, limit = label.lower(), max(ALWAYS_UNPACKED, MAX_EXPANSION * len(content))
    if name.endswith(".gz"):
        content, name = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1), name.removesuffix(".gz")
    size = len(content)
    if name.endswith((".zip", *_WORKBOOKS)) and is_zipfile(io.BytesIO(content)):
        size = sum(member.file_size for member in ZipFile(io.BytesIO(content)).infolist())
    if size > limit:
        raise DataError(
            f"{label} unpacks to over {MAX_EXPANSION} times its size. If it is sound, give it as plain CSV."
        )
    if name.endswith(".zip"):
        archive = ZipFile(io.BytesIO(content))
        members = [m for m in archive.namelist() if m.lower().endswith(_IN_ARCHIVES) and PurePath(m).name[0] != "."]
        for member in set(options.sheets) - set(members):
            raise DataError(f"{label} has no table '{member}'. It has: {', '.join(members)}.")
        for member in options.sheets or sorted(members):
            yield from _sheets(archive.read(member), f"{label}, {member}", replace(options, sheets=()))
    elif name.endswith(_WORKBOOKS):
        from bench.data.tables.workbook import read_workbook

        yield from read_workbook(content, label, options)
    elif name.endswith((".parquet", ".pq", *_JSON)):
        from bench.data.tables.columnar import read_columnar  # slow to import

        yield read_columnar(content, label, name.endswith(_JSON))
    else:
        yield read_delimited(content, label, options)
