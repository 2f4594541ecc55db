"""Excel and OpenDocument workbooks. Calamine reads the values, and openpyxl the formats and formulas of `.xlsx`."""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, islice, zip_longest
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

import openpyxl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bench.data.options import ReadOptions
from bench.data.tables.header import HEADER_SEARCH_ROWS, find_header
from bench.data.tables.sheet import NO_RESULT, Sheet, grid_of, make_sheet
from bench.data.tables.values import number_text
from bench.errors import DataError

_EXACT = 10**15
"""A spreadsheet keeps 15 digits of a number."""
_FORMULA_WITHOUT_RESULT = rb'<c (?![^>]*"str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>'


def read_workbook(content: bytes, label: str, options: ReadOptions) -> list[Sheet]:
    """The sheets that the options name, or else the visible ones."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        tables = {sheet.name: sheet.visible for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
        for name in set(options.sheets) - set(tables):
            raise DataError(f"{label} has no sheet '{name}'. It has: {', '.join(tables)}.")
        names = options.sheets or [name for name, state in tables.items() if state == SheetVisibleEnum.Visible]
        typed = _cells_as_typed(content, names) if label.lower().endswith((".xlsx", ".xlsm")) else {}
        sheets = []
        for name in dict.fromkeys(names):
            values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            digits = _digits_shown(typed.get(name, []))
            rows = (
                [_text(value, cell, digits.get(at, 0)) for at, (value, cell) in enumerate(zip_longest(*row))]
                for row in zip_longest(values, typed.get(name, []), fillvalue=())
            )
            top = list(islice(rows, HEADER_SEARCH_ROWS))
            place = None if options.baskets else find_header(top, options.named)
            header, start = (None, 0) if place is None else (top[place], place + 1)
            title = f"{label}, sheet '{name}'" if len(tables) > 1 else label
            sheets.append(make_sheet(title, header, grid_of(chain(top[start:], rows), title), start + 1))
        return sheets
    except (CalamineError, OSError, KeyError, ValueError, ParseError) as error:
        raise DataError(f"{label} is not a readable workbook ({error}). Save it again as .xlsx.") from error


def _cells_as_typed(content: bytes, names: Sequence[str]) -> dict[str, list[Any]]:
    """Each sheet's first rows, since openpyxl is slow. All of them if some formula has no stored result."""
    archive = ZipFile(io.BytesIO(content))
    whole = any(re.search(_FORMULA_WITHOUT_RESULT, archive.read(part)) for part in archive.namelist())
    # openpyxl warns of the styles and extensions that it skips.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=not whole)) as book,
    ):
        for name in names:
            book[name].reset_dimensions()  # Some programs record too small a size.
        return {name: list(islice(book[name].rows, None if whole else 2 * HEADER_SEARCH_ROWS)) for name in names}


def _digits_shown(rows: list[Any]) -> dict[int, int]:
    """By column, the length of a format such as `000`, which shows 7 as 007."""
    cells = (cell for row in rows for cell in row if cell.value is not None)
    return {cell.column - 1: len(cell.number_format) for cell in cells if re.fullmatch("00+", cell.number_format)}


def _text(value: object, typed: Any, digits: int) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_text(value, _EXACT).zfill(digits)
    if not value and typed and typed.data_type == "f":
        # Without a cell or a function in it, as in `=Best lamp`, it is text that happens to start with `=`.
        return typed.value if re.fullmatch(r"=(?!.*([A-Z]\$?\d|\w\(|\[)).+", str(typed.value)) else NO_RESULT
    return "" if value is None else str(value).replace("\r\n", "\n")
