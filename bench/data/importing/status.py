"""Lines that record no sale: those of cancelled orders, and the views and clicks of an event log."""

from collections.abc import Sequence

import pandas as pd

from bench.data.importing.names import matching

_CANCELLED = r"(wc-|order )?(cancell?ed|void(ed)?)\b.*"
_NO_SALE = (
    rf"{_CANCELLED}|(wc-|payment[ _]|fully[ _])?(refunded|returned|failed|declined|denied|rejected|expired|abandoned|"
    r"unavailable|fraud|trash|(checkout-)?draft)|(page_?)?view|pv|click|fav|(add_?to_?|remove_?from_?)?cart"
)
_STATUS = r".*(status|state|event|eventtype|action|behaviou?r|behaviou?rtype)"
_CANCELLATION = r"(is|order|date)?(cancell?ed|voided|cancell?ation)(at|on|date)?"
_NOT_OF_THE_SALE = (
    r".*(subscription|customer|account|member|marketing|email|product|note|comment|return|refund|review).*"
)
_UNSET = r"|0|0\.0|false|f|no|n|null|none|nan|nat|n/a|-|\\n|0000-00-00.*"
_MAX_STATES = 30


def status_columns(cells: pd.DataFrame) -> list[str]:
    """The columns in which some line is marked as no sale."""
    found = []
    for header in cells.columns.difference(matching(_NOT_OF_THE_SALE, cells), sort=False):
        states = pd.Series(cells[header].unique(), dtype=str)
        if matching(f"{_STATUS}|{_CANCELLATION}", [header]):
            marked = _marks_no_sale(states, header)
        else:
            marked = states.str.fullmatch("cancell?ed|voided", case=False) & (len(states) <= _MAX_STATES)
        if marked.any():
            found.append(header)
    return found


def no_sales(cells: pd.DataFrame, headers: Sequence[str], orders: pd.Series | None) -> pd.Series:
    """For each line, what marks it as no sale, or ""."""
    reasons = pd.Series("", index=cells.index, dtype=str)
    for header in reversed(headers):
        states = cells[header]
        if orders is not None and not matching(".*(line|item).*", [header]):
            # An order's own status may be written on its first line alone.
            first = states.mask(states == "").groupby(orders.mask(orders == "")).transform("first")
            states = states.mask(states == "", first).fillna("")
        reason = f"{header} is set" if matching(_CANCELLATION, [header]) else f"{header} is " + states
        reasons = reasons.mask(_marks_no_sale(states, header), reason)
    return reasons


def _marks_no_sale(states: pd.Series, header: str) -> pd.Series:
    if matching(_CANCELLATION, [header]):
        return ~states.str.fullmatch(_UNSET, case=False)
    return states.str.fullmatch(_NO_SALE, case=False)
