"""Order lines: keeping the purchases of products."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import pandas as pd

from bench.data.folder import SOURCES
from bench.data.importing.guessing import FEW_LINES
from bench.data.options import ReadOptions
from bench.data.tables.times import DAY, parse_times
from bench.data.tables.values import refuse
from bench.data.wording import count, examples
from bench.errors import DataError

_GUEST = r"(guest|walk[ -]?in|anonymous|unknown|cash)( (customer|user|sale))?|gast|laufkund(e|schaft)|invité"


def excluded_ids(ids: pd.Series, patterns: Sequence[str], report: list[str]) -> set[str]:
    """The ids that equal a pattern, or match its `*` and `?`."""
    distinct = set(ids.unique()) if patterns else set()
    excluded: set[str] = set()
    for pattern in patterns:
        matches = {pattern} & distinct or {item for item in distinct if fnmatchcase(item, pattern)}
        if not matches:
            report.append(f"No item matches '{pattern}', which was to be excluded. Case counts.")
        excluded |= matches
    return excluded


def purchases(lines: pd.DataFrame, excluded: set[str], options: ReadOptions, report: list[str]) -> pd.DataFrame:
    """The lines that record a product being bought, with `timestamp` in seconds."""
    path = lines.attrs["path"]
    if "status" in lines:
        unsold = lines["status"] != ""
        lines = drop(lines, unsold, f"of no sale ({examples(lines['status'][unsold].unique())})", report)
    blank = lines["item_id"] == ""
    if "title" in lines and (titles := set(lines["title"][blank].unique()) - {""}):
        header = lines.attrs["headers"]["title"]
        report.append(f"Some products have a title and no id: {examples(titles)}. --item '{header}' keeps them.")
    lines = drop(lines, blank, "without an item", report)
    if "user_id" in lines:
        lines = lines.assign(user_id=_customers(lines, report))
    lines = drop(lines, lines["item_id"].isin(excluded), f"of excluded items ({examples(excluded)})", report)
    nobody = (lines[[column for column in SOURCES if column in lines]] == "").all(axis=1)
    lines = drop(lines, nobody, "with neither an order nor a customer", report)
    if "quantity" in lines:
        lines = drop(lines, quantity_signs(lines) <= 0, "of returns (a quantity of zero or less)", report)
    else:
        report.append("There is no quantity column, so returns could not be told from purchases.")
    if lines.empty:
        raise DataError(" ".join([f"{path} has no purchases.", *report, "Check the file and the columns named."]))
    if len(lines) >= FEW_LINES and lines["item_id"].nunique() > 0.98 * len(lines):
        report.append("Hardly any item was bought twice, so the log cannot show what goes together.")
    if "timestamp" in lines:
        times = parse_times(lines, options)
        if "order_id" in lines and times.isna().any():
            # Some exports write an order's time on its first line alone.
            times = times.fillna(times.groupby(lines["order_id"].mask(lines["order_id"] == "")).transform("min"))
        lines = lines.assign(timestamp=times) if times.notna().any() else lines.drop(columns="timestamp")
    if "order_id" in lines:
        _report_reused_ids(lines[lines["order_id"] != ""], report)
    return lines.drop(columns=[column for column in SOURCES if column in lines and (lines[column] == "").all()])


def _report_reused_ids(lines: pd.DataFrame, report: list[str]) -> None:
    """Tills and shops that count on their own give one number to several orders."""
    orders = lines["order_id"]
    mixed = pd.Series(False, index=orders.unique())
    if "timestamp" in lines:
        times = lines["timestamp"].groupby(orders)
        mixed |= times.max() - times.min() > DAY
    if "user_id" in lines:
        mixed |= lines["user_id"].mask(lines["user_id"] == "").groupby(orders).nunique() > 1
    if mixed.any():
        report.append(
            f"Found {count(mixed.sum(), 'order')} with several customers or days: {examples(mixed.index[mixed])}. "
            "If ids are used again, repeat --order to join them with the store or the date."
        )


def quantity_signs(table: pd.DataFrame) -> pd.Series:
    """1 for a purchase, and 0 or -1 otherwise. Only the sign matters, so `1.234` needs no decision. A blank is 1."""
    text = table["quantity"].str.replace("\u2212", "-")
    refuse(
        table,
        "quantity",
        ~text.str.fullmatch("([-+(]? ?[.,]?[0-9][0-9.,' \u00a0\u202f\u2019]*([Ee][-+]?\\d+)?[-)]?)?"),
        "is not a number. Correct it, or name another column with --quantity.",
    )
    negative = text.str.contains(r"^[-(]|-$")
    zero = (text != "") & ~text.str.contains("^[^Ee]*[1-9]")
    return (1 - 2 * negative.astype(int)).mask(zero, 0)


def _customers(lines: pd.DataFrame, report: list[str]) -> pd.Series:
    users = lines["user_id"]
    if (guests := users.str.fullmatch(_GUEST, case=False)).any():
        report.append(f"Took the customer {examples(users[guests].unique())} for guests.")
        users = users.mask(guests, "")
    if "order_id" not in lines:
        return users
    # WooCommerce gives every guest the id 0. Where users are numbered from 0, it is one among the others.
    orders = lines.loc[users != "", ["user_id", "order_id"]].drop_duplicates()["user_id"].value_counts()
    if len(orders) > 1 and orders.index[0] in {"0", "-1"} and orders.iloc[0] > max(3, 2 * orders.iloc[1]):
        report.append(f"Took the customer '{orders.index[0]}', with {count(orders.iloc[0], 'order')}, for guests.")
        users = users.mask(users == orders.index[0], "")
    if (blank := (users == "") & (lines["order_id"] != "")).any():
        # Some exports write an order's customer on its first line alone.
        users = users.mask(blank, users.mask(users == "").groupby(lines["order_id"]).transform("first")).fillna("")
    return users


def once_per_order(lines: pd.DataFrame, report: list[str]) -> pd.DataFrame:
    if "order_id" not in lines:
        return lines
    # The earliest line stays, and then one that names its customer, so that the order of the lines does not matter.
    copies = lines[lines.duplicated(["order_id", "item_id"], keep=False) & (lines["order_id"] != "")]
    for column, ascending in (("user_id", False), ("timestamp", True)):
        if column in lines:
            copies = copies.sort_values(column, ascending=ascending, kind="stable")
    repeated = copies.duplicated(["order_id", "item_id"]).reindex(lines.index, fill_value=False)
    return drop(lines, repeated, "repeating an item within its order", report)


def drop(lines: pd.DataFrame, unwanted: pd.Series, reason: str, report: list[str]) -> pd.DataFrame:
    if not unwanted.any():
        return lines
    report.append(f"Left out {count(unwanted.sum(), 'line')} {reason}.")
    return lines[~unwanted]
