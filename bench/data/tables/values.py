"""Ids and numbers, as spreadsheets and databases spell them."""

import math

import pandas as pd

from bench.errors import DataError

MAX_TEXT = 1_000
"""The characters of an id, a title or a category."""
ID_COLUMNS = frozenset({"item_id", "bundle_id", "user_id", "order_id"})
NULLS = ("NULL", "null", "\\N", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>")
# Taken for a real buyer, one of these would merge every guest into one. `NA` is left out: it is a plausible code.
NOBODY = (*NULLS, "None", "-", "guest", "Guest", "GUEST")


def clean_ids(ids: pd.Series) -> pd.Series:
    """Ids are text, so `007` and `NA` stay. `17850.0` is 17850 after a trip through a column of floats."""
    return ids.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True) if ids.str.contains(r"[.,]0+$").any() else ids


def number_text(number: float | None, exact: int) -> str:
    """From `exact` on, a stored number may have lost digits. It gets an exponent, which is refused in an id."""
    if number is None or not math.isfinite(number):
        return ""
    if abs(number) >= exact:
        return f"{number:.15E}"
    return str(int(number)) if number == int(number) else str(number)


def clean_id_column(table: pd.DataFrame, column: str) -> pd.Series:
    ids = table[column]
    refuse(
        table,
        column,
        ids.str.contains(r"^\d(?:[.,]\d+)?[Ee]\+\d+$|^\d{17,}[.,]0+$"),
        "is an id that a spreadsheet has rounded, or a column of floats. Export it again, as text.",
    )
    refuse(
        table, column, ids.str.len() > MAX_TEXT, f"is too long for an id, which has at most {MAX_TEXT:,} characters."
    )
    if column in {"user_id", "order_id"}:
        ids = ids.mask(ids.isin(NOBODY), "")
    return clean_ids(ids)


def place(table: pd.DataFrame, row: int) -> str:
    """The file and row. A table that was put together from several has a function for that."""
    return table.attrs["where"](row) if "where" in table.attrs else f"{table.attrs['path']}, row {row}"


def refuse(table: pd.DataFrame, column: str, bad: pd.Series, complaint: str) -> None:
    """Stop at the first bad cell of a table from `read_table`, naming its file, row and value."""
    if bad.any():
        row = table.index[bad.to_numpy()][0]
        header = table.attrs["headers"][column]
        raise DataError(f"{place(table, row)}: {header} '{table.at[row, column][:80]}' {complaint}")
