"""CSV and TSV, plain or gzipped."""

import csv
import gzip
from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from bench.data.tables.header import HEADER_SEARCH_ROWS
from bench.data.tables.request import Cells, Request
from bench.errors import DataError

SEPARATORS = ",;\t|"
MAX_CELL_CHARACTERS = 1 << 24


def read_delimited(request: Request) -> Cells:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        separator, header, row, line = _find_header(request)
        return _read_regular(request, separator, header, row, line) or _read_by_row(
            request, separator, header, row, line
        )
    except UnicodeError as error:
        utf16 = getattr(error, "object", b"").startswith((b"\xff\xfe", b"\xfe\xff"))
        cure = request.options.cure("encoding", "utf-16" if utf16 else "cp1252", "save it as CSV UTF-8")
        raise DataError(
            f"{request.path} is not {request.options.encoding} text, so its encoding must be named "
            f"(Excel on Windows writes cp1252, or utf-16 for 'Unicode text'). {cure}"
        ) from error


def _open_text(request: Request) -> IO[str]:
    encoding = "utf-8-sig" if request.options.encoding == "utf-8" else request.options.encoding
    try:
        if request.path.suffix.lower() == ".gz":
            return gzip.open(request.path, "rt", encoding=encoding)
        return request.path.open(encoding=encoding)
    except LookupError as error:
        raise DataError(f"'{encoding}' is not an encoding. Try utf-8, cp1252 or utf-16.") from error


def _find_header(request: Request) -> tuple[str, list[str], int, int]:
    """The separator that reveals most wanted columns, the header, and the rows and lines up to the header's end."""
    with _open_text(request) as file:
        lines = list(islice(file, HEADER_SEARCH_ROWS))
    if any("\0" in line for line in lines[:1]):
        raise UnicodeError("NUL in the first line")
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        candidates += [(separator, cells, row, reader.line_num) for row, cells in enumerate(reader, 1)]
    # Of the readings of one row, the one that splits it into most cells comes first.
    candidates.sort(key=lambda candidate: (candidate[2], -len(candidate[1])))
    if not candidates:
        return ",", [], 0, 0
    return candidates[request.wanted.best_row([cells for _, cells, _, _ in candidates])]


def _read_regular(request: Request, separator: str, header: list[str], row: int, line: int) -> Cells | None:
    """Read with Arrow, several times faster than by row. None if rows are ragged or quotes need a closer look."""
    places = request.locate(header)
    names = [str(place) for place in range(len(header))]
    kept = []
    try:
        with pa.input_stream(request.path, "gzip" if request.path.suffix.lower() == ".gz" else None) as stream:
            for batch in arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(column_names=names, skip_rows=line, encoding=request.options.encoding),
                arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                # Arrow lets an unclosed quote swallow the following rows, and keeps a quote that follows a space.
                if any(pc.any(pc.match_substring_regex(cells, '[\r\n]|^ +"')).as_py() for cells in batch.columns):
                    return None
                kept.append(batch.select(list(places.values())))
    except pa.ArrowInvalid:
        return None
    columns = {
        column: pa.chunked_array([batch.column(index) for batch in kept], pa.string())
        for index, column in enumerate(places)
    }
    return Cells(columns, {column: header[place] for column, place in places.items()}, row + 1)


def _read_by_row(request: Request, separator: str, header: list[str], row: int, line: int) -> Cells:
    def rows(file: IO[str]) -> Iterator[list[str]]:
        reader = csv.reader(islice(file, line, None), delimiter=separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for cells in reader:
                done = reader.line_num
                yield cells
        except csv.Error as error:
            raise DataError(
                f"{request.path}, line {line + done + 1}: a quoted value does not end properly ({error}). "
                'Close the quote, and write a quote inside a value as "".'
            ) from error

    with _open_text(request) as file:
        return request.collect(header, rows(file), row + 1)
