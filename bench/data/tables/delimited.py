"""CSV, TSV and their like."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from bench.data.options import ReadOptions
from bench.data.tables.header import HEADER_SEARCH_ROWS, find_header, known_names
from bench.data.tables.sheet import Sheet, grid_of, make_sheet
from bench.errors import DataError

MAX_CELL_CHARACTERS = 1 << 24


def read_delimited(content: bytes, label: str, options: ReadOptions) -> Sheet:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        content = content if options.encoding == "utf-8" else content.decode(options.encoding).encode()
        top = list(islice(_lines(content), HEADER_SEARCH_ROWS))
        if top and "\0" in top[0]:
            raise UnicodeError("NUL in the first line")
        separator = _separator(top, options.named)
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        rows = [(cells, reader.line_num) for cells in reader]
        place = None if options.baskets else find_header([cells for cells, _ in rows], options.named)
        header, skipped = (None, 0) if place is None else rows[place]
        grid = _regular(content, separator, skipped, len(header or rows[0][0])) if rows else None
        grid = grid or grid_of(_rows(content, separator, skipped, label), label)
    except LookupError as error:
        raise DataError(f"'{options.encoding}' is not an encoding. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        likely = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "cp1252"
        raise DataError(
            f"{label} is not {options.encoding} text, so its encoding must be named (Excel on Windows writes cp1252, "
            f"or utf-16 for 'Unicode text'). {options.cure('encoding', likely, 'save it as CSV UTF-8')}"
        ) from error
    return make_sheet(label, header, grid, 1 if place is None else place + 2)


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")


def _separator(lines: Sequence[str], named: Sequence[str]) -> str:
    """The one that reveals most known names, or else splits most rows. Spaces separate numbers only."""

    def rank(separator: str) -> tuple[int, int, bool]:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        known, width = max(((known_names(row, named), len(row)) for row in rows), default=(0, 0))
        return (known, width, separator == ",") if known else (0, sum(len(row) > 1 for row in rows), False)

    return " " if re.fullmatch(r"[\d \n]+", "".join(lines)) else max("\t;|,", key=rank)


def _regular(content: bytes, separator: str, skipped: int, width: int) -> pa.Table | None:
    """Read with Arrow, several times faster than by row. None if rows are ragged or quotes need a closer look."""
    names = [str(place) for place in range(width or 1)]
    try:
        grid = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, skip_rows=skipped),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow lets an unclosed quote swallow the following rows, and keeps a quote that follows a space.
    return None if any(pc.any(pc.match_substring_regex(cells, '[\r\n]|^ +"')).as_py() for cells in grid) else grid


def _rows(content: bytes, separator: str, skipped: int, label: str) -> Iterator[list[str]]:
    lines, done = islice(_lines(content), skipped, None), 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            done = reader.line_num
            yield cells
    except csv.Error as error:
        raise DataError(
            f"{label}, line {skipped + done + 1}: a quoted value does not end properly ({error}). "
            'Close the quote, and write a quote inside a value as "".'
        ) from error
