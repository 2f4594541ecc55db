"""Ids and quantities, as spreadsheets and databases spell them."""

import pandas as pd

from bench.errors import DataError

ID_COLUMNS = frozenset({"item_id", "bundle_id", "user_id", "order_id"})
# Taken for a real buyer, one of these would merge every guest into one. `NA` is left out: it is a plausible code.
NOBODY = ("NULL", "null", "\\N", "NaN", "nan", "None", "N/A", "n/a", "#N/A", "<NA>", "-", "guest", "Guest", "GUEST")


def clean_ids(ids: pd.Series) -> pd.Series:
    """Ids are text, so `007` and `NA` stay. `17850.0` is 17850 after a trip through a column of floats."""
    return ids.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True) if ids.str.contains(r"[.,]0+$").any() else ids


def clean_id_column(table: pd.DataFrame, column: str) -> pd.Series:
    ids = table[column]
    refuse(
        table,
        column,
        ids.str.contains(r"^\d[.,]\d+[Ee]\+\d+$"),
        "is an id that a spreadsheet has rounded. Export the file again, with this column formatted as text.",
    )
    if column in {"user_id", "order_id"}:
        ids = ids.mask(ids.isin(NOBODY), "")
    return clean_ids(ids)


def quantity_signs(table: pd.DataFrame) -> pd.Series:
    """1 for a purchase, and 0 or -1 otherwise. Only the sign matters, so `1.234` needs no decision. A blank is 1."""
    text = table["quantity"].str.replace("\u2212", "-")
    refuse(
        table,
        "quantity",
        ~text.str.fullmatch("([-+(]? ?[.,]?\\d[\\d.,' \u00a0\u202f\u2019]*([Ee][-+]?\\d+)?[-)]?)?"),
        "is not a number. Correct it, or name another column with --quantity.",
    )
    negative = text.str.contains(r"^[-(]|-$")
    zero = (text != "") & ~text.str.contains("^[^Ee]*[1-9]")
    return (1 - 2 * negative.astype(int)).mask(zero, 0)


def refuse(table: pd.DataFrame, column: str, bad: pd.Series, complaint: str) -> None:
    """Stop at the first bad cell of a table from `read_table`, naming its file, row and value."""
    if bad.any():
        row = table.index[bad.to_numpy()][0]
        header = table.attrs["headers"][column]
        raise DataError(f"{table.attrs['path']}, row {row}: {header} '{table.at[row, column][:80]}' {complaint}")
