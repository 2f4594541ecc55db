"""A whole table as trimmed text, whatever format it came in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.tables.header import header_key, usual_keys
from bench.data.tables.values import ID_COLUMNS, clean_id_column
from bench.data.tables.writing import unguard
from bench.errors import DataError

MAX_COLUMNS = 2_000
NO_RESULT = "#NO RESULT!"
"""Stands for a formula that was never computed. That is an error only in a column that is needed."""
_PADDING = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff\x1a\0"


@dataclass(frozen=True)
class Sheet:
    label: str
    """What messages call it."""
    cells: pd.DataFrame
    """Text by header, with "" for a blank. A column without a header, or with an earlier one's, goes by its number."""
    where: Callable[[int], str]
    """The file and row that an entry of the cells' index stands for."""
    headed: bool = True
    doubled: frozenset[str] = frozenset()
    overlong: str = ""
    """The complaint about a row that has more cells than the header, if there is one."""
    passed_over: tuple[str, ...] = ()
    """The other tables of its workbook or archive."""

    def find_all(self, names: Sequence[str]) -> list[str]:
        """These columns as the sheet spells them, or none unless it has them all."""
        headers = {header_key(header): header for header in self.cells}
        return [headers[header_key(name)] for name in names] if set(map(header_key, names)) <= set(headers) else []

    def describe(self) -> str:
        """Its columns, for a message."""
        if self.headed:
            return f"It has: {', '.join(repr(header[:40]) for header in self.cells.columns[:30])}."
        first = (f"{number} ({column.iloc[0][:40]!r})" for number, column in islice(self.cells.items(), 8))
        return f"It seems to have no header, so its columns go by number: {', '.join(first)}."

    def require_results(self, headers: Iterable[str]) -> None:
        for header in headers:
            for row in self.cells.index[self.cells[header] == NO_RESULT]:
                raise DataError(
                    f"{self.where(row)}: {header} is a formula without a stored result. "
                    "Open the workbook in a spreadsheet and save it, or give it as CSV."
                )

    def select(self, columns: Mapping[str, Sequence[str]], allow_extra_cells: bool = False) -> pd.DataFrame:
        """A table as `read_table` returns it. Each column is one of the sheet's, or several joined."""
        if self.overlong and not allow_extra_cells:
            raise DataError(self.overlong)
        used = [header for headers in columns.values() for header in headers]
        self.require_results(used)
        for header in self.doubled.intersection(used):
            raise DataError(f"{self.label} has two columns called '{header}'. Rename or remove one.")
        table = pd.DataFrame({column: self.joined(column, headers) for column, headers in columns.items()})
        table = _without(table, (table == "").all(axis=1))
        headers = {column: " + ".join(headers) for column, headers in columns.items()}
        table.attrs = {"path": self.label, "headers": headers, "where": self.where}
        for column in ID_COLUMNS.intersection(columns):
            table[column] = clean_id_column(table, column)
        for column in {"title", "category"}.intersection(columns):
            table[column] = table[column].str.replace("\u00a0", " ")
        return table

    def joined(self, column: str, headers: Sequence[str]) -> pd.Series:
        text, separator = self.cells[headers[0]], " > " if column == "category" else " "
        for _, part in self.cells[list(headers[1:])].items():
            text = (text + part).mask((text != "") & (part != ""), text + separator + part)
        return text


def grid_of(rows: Iterable[Sequence[str]], label: str) -> pa.Table:
    """Rows of any lengths, with null where one stops short."""
    remaining, batches = iter(rows), [pa.table({"0": pa.array([], pa.string())})]
    while batch := list(islice(remaining, 4096)):
        if max(map(len, batch)) > MAX_COLUMNS:
            raise DataError(f"{label} has a row of more than {MAX_COLUMNS:,} cells. Remove what is not needed.")
        columns = list(zip_longest(*batch)) or [(None,) * len(batch)]
        batches.append(pa.table({str(place): pa.array(cells, pa.string()) for place, cells in enumerate(columns)}))
    return pa.concat_tables(batches, promote_options="default")


def make_sheet(label: str, header: Sequence[str] | None, grid: pa.Table, first_row: int) -> Sheet:
    """Name and trim the grid's columns, and drop blank rows and the repeated headers of files that were joined."""
    names = [name.strip(_PADDING) for name in header or ()]
    keys = list(map(header_key, names))
    columns = {}
    for place, (name, key, raw) in enumerate(zip_longest(names, keys, grid.columns)):
        text = unguard(pc.utf8_trim(pa.repeat("", len(grid)) if raw is None else raw.fill_null(""), _PADDING))
        if key or pc.any(pc.not_equal(text, "")).as_py():
            columns[name if key and keys.index(key) == place else str(place + 1)] = pd.array(text, dtype=str)
    cells = pd.DataFrame(columns, index=pd.RangeIndex(first_row, first_row + len(grid)))
    filler = (cells == "").all(axis=1)
    if named := [name for name in dict.fromkeys(names) if name in columns]:
        filler |= (cells[named] == named).all(axis=1)
    doubled = frozenset(name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1)
    overlong = _overlong(label, keys, grid, first_row) if header and grid.num_columns > len(header) else ""
    return Sheet(label, _without(cells, filler), lambda row: f"{label}, row {row}", bool(header), doubled, overlong)


def _overlong(label: str, keys: Sequence[str], grid: pa.Table, first_row: int) -> str:
    """Blank extra cells are harmless if every row has them, or if there is no title to hold a bare separator."""
    raw = grid.to_pandas()
    lengths, filled = raw.notna().sum(axis=1), raw.fillna("").apply(lambda cells: cells.str.strip() != "")
    cut = filled.iloc[:, len(keys) :].any(axis=1)
    if set(keys) & set(usual_keys("title", catalogue=True)):
        cut |= (lengths > len(keys)) & (lengths != lengths.mask(lengths == 0).dropna().iloc[0]) & filled.any(axis=1)
    if not cut.any():
        return ""
    return (
        f"{label}, row {first_row + cut.argmax()}: it has {lengths[cut].iloc[0]} cells and the header has {len(keys)}. "
        "Put quotes around any value that contains the separator, or remove the extra cells."
    )


def _without(table: pd.DataFrame, rows: pd.Series) -> pd.DataFrame:
    return table[~rows] if rows.any() else table
