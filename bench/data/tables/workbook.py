"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import openpyxl

from bench.data.tables.header import HEADER_SEARCH_ROWS
from bench.data.tables.request import Cells, Request
from bench.errors import DataError


def read_workbook(request: Request) -> Cells:
    try:
        with (
            # openpyxl warns of the styles and extensions that it skips, and none of them holds a value.
            warnings.catch_warnings(action="ignore", category=UserWarning),
            closing(openpyxl.load_workbook(request.path, read_only=True)) as typed,
            closing(openpyxl.load_workbook(request.path, read_only=True, data_only=True)) as computed,
        ):
            sheet, header, row = _find_header(request, typed, computed)
            return request.collect(header, islice(_rows(typed[sheet], computed[sheet]), row, None), row + 1)
    except (BadZipFile, KeyError, ValueError, ParseError) as error:
        raise DataError(f"{request.path} is not a readable workbook ({error}). Save it again as .xlsx.") from error


def _find_header(request: Request, typed: Any, computed: Any) -> tuple[str, list[str], int]:
    sheets, chosen = [sheet.title for sheet in typed.worksheets], request.options.sheet
    if chosen is not None and chosen not in sheets:
        raise DataError(f"{request.path} has no sheet '{chosen}'. It has: {', '.join(sheets)}.")
    headers = []
    for sheet in sheets if chosen is None else [chosen]:
        top = list(islice(_rows(typed[sheet], computed[sheet]), HEADER_SEARCH_ROWS)) or [[]]
        row = request.wanted.best_row(top)
        headers.append((sheet, top[row], row + 1))
    fitting = [found for found in headers if not request.wanted.missing(found[1])]
    if len(fitting) > 1:
        names = ", ".join(f"'{sheet}'" for sheet, _, _ in fitting)
        cure = request.options.cure("sheet", "NAME", "save the right sheet as a file of its own")
        raise DataError(f"{request.path} has several sheets that could be the table: {names}. {cure}")
    return (fitting or headers)[0]


def _rows(typed: Any, computed: Any) -> Iterator[list[str]]:
    """Each row as the sheet shows it. Only a sheet with formulas is parsed a second time, for their results."""
    # Some programs record a wrong size, which would cut the sheet short.
    typed.reset_dimensions()
    computed.reset_dimensions()
    results = enumerate(computed.iter_rows())
    for number, cells in enumerate(typed.iter_rows()):
        if any(cell.data_type == "f" for cell in cells):
            values = next(row for at, row in results if at == number)
            # A formula that was never computed is text that happened to start with `=`.
            cells = [
                cell if value.value is None and value.data_type != "str" else value
                for cell, value in zip(cells, values, strict=True)
            ]
        yield [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return str(value).replace("\r\n", "\n")
