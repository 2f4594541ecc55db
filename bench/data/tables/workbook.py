"""Excel and OpenDocument workbooks."""

import io
import re
import warnings
from contextlib import closing
from itertools import chain, islice
from xml.etree.ElementTree import ParseError

import openpyxl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bench.data.options import ReadOptions
from bench.data.tables.header import HEADER_SEARCH_ROWS, find_header
from bench.data.tables.sheet import Sheet, grid_of, make_sheet
from bench.data.tables.values import number_text
from bench.errors import DataError

_EXACT = 10**15
"""A spreadsheet keeps 15 digits of a number."""


def read_workbook(content: bytes, label: str, options: ReadOptions) -> list[Sheet]:
    """The sheets that the options name, or else the visible ones."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in set(options.sheets) - set(book.sheet_names):
            raise DataError(f"{label} has no sheet '{name}'. It has: {', '.join(book.sheet_names)}.")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        digits = _digits_shown(content) if label.lower().endswith((".xlsx", ".xlsm")) else {}
        sheets = []
        for name in dict.fromkeys(options.sheets or visible):
            values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            rows = ([_text(value, digits.get((name, at), 0)) for at, value in enumerate(row)] for row in values)
            top = list(islice(rows, HEADER_SEARCH_ROWS))
            place = None if options.baskets else find_header(top, options.named)
            header, start = (None, 0) if place is None else (top[place], place + 1)
            title = f"{label}, sheet '{name}'" if len(book.sheet_names) > 1 else label
            sheets.append(make_sheet(title, header, grid_of(chain(top[start:], rows), title), start + 1))
        return sheets
    except (CalamineError, OSError, KeyError, ValueError, ParseError) as error:
        raise DataError(f"{label} is not a readable workbook ({error}). Save it again as .xlsx.") from error


def _digits_shown(content: bytes) -> dict[tuple[str, int], int]:
    """By sheet and column, the length of a format such as `000`, which shows 7 as 007. Calamine reads no formats."""
    # openpyxl warns of the styles and extensions that it skips.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True)) as book,
    ):
        return {
            (sheet.title, cell.column - 1): len(cell.number_format)
            for sheet in book.worksheets
            for cell in chain.from_iterable(islice(sheet.iter_rows(), 2 * HEADER_SEARCH_ROWS))
            if cell.value is not None and re.fullmatch("00+", cell.number_format)
        }


def _text(value: object, digits: int) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_text(value, _EXACT).zfill(digits)
    return str(value).replace("\r\n", "\n")
