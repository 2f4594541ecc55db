"""Lines that record no sale: those of cancelled orders, and the views and clicks of an event log."""

from collections.abc import Sequence

import pandas as pd

from bench.data.importing.names import matching
from bench.data.wording import examples

_CANCELLED = r"cancell?ed|voided|storniert|annul[eé]e?|cancelad[oa]"
_RETURNED = r"refund(ed)?|return(ed)?|credit (note|memo)|storno|retoure|erstattet|rembours[eé]e?|reembolsado"
_FAILED = r"failed|error|declined|denied|rejected|expired|abandoned|unavailable|fraud|trash|draft"
_BROWSING = r".*view.*|pv|.*click|fav|.*cart|.*wishlist|impression|select item|begin checkout|add .* info"
_NO_SALE = rf"(wc |order |payment |fully |checkout )*(({_CANCELLED}|void)( .*)?|({_RETURNED}|{_FAILED})( (by|to) .*)?)"
# By a header's pattern, the values that mark no sale there. `PV` is also a province, and `Draft` a type of beer.
_MARKS = {
    ".*(event|behaviou?r)(type|name)?|action(type)?": f"{_NO_SALE}|{_BROWSING}",
    ".*(status|state)": _NO_SALE,
    "(transaction|order|document|sales?|line)?type|transaction": f"{_CANCELLED}|{_RETURNED}",
}
_CANCELLATION = r"(is|order|date)?(cancell?ed|voided|cancell?ation)(at|on|date)?"
_UNSET = r"|0|0\.0|false|f|no|n|null|none|nan|nat|n/a|-|\\n|0000-00-00.*"
_NOT_OF_THE_SALE = (
    r".*(subscription|customer|account|member|marketing|email|product|note|comment|return|refund|review).*"
)
_MAX_STATES = 30


def status_columns(cells: pd.DataFrame, excluded: Sequence[str]) -> list[str]:
    """The columns in which some line is marked as no sale. `excluded` are the user's own marks."""
    found = []
    for header in cells.columns.difference(matching(_NOT_OF_THE_SALE, cells), sort=False):
        states = pd.Series(cells[header].unique(), dtype=str)
        if matching("|".join([*_MARKS, _CANCELLATION]), [header]):
            marked = _marks_no_sale(states, header, excluded)
        else:
            marked = states.str.fullmatch(_CANCELLED, case=False) & (len(states) <= _MAX_STATES)
        if marked.any():
            found.append(header)
    return found


def no_sales(
    cells: pd.DataFrame, headers: Sequence[str], excluded: Sequence[str], orders: pd.Series | None = None
) -> pd.Series:
    """For each line, what marks it as no sale, or ""."""
    reasons = pd.Series("", index=cells.index, dtype=str)
    for header in reversed(headers):
        states = cells[header]
        if orders is not None and not matching(".*(line|item).*", [header]):
            # An order's own status may be written on its first line alone.
            first = states.mask(states == "").groupby(orders.mask(orders == "")).transform("first")
            states = states.mask(states == "", first).fillna("")
        reason = f"{header} is set" if matching(_CANCELLATION, [header]) else f"{header} is " + states
        reasons = reasons.mask(_marks_no_sale(states, header, excluded), reason)
    return reasons


def states_kept(sold: pd.DataFrame, headers: Sequence[str]) -> list[str]:
    """A line for each column of statuses, since a shop may have words of its own for a cancelled order."""
    headers = list(dict.fromkeys([*headers, *matching("(order)?status|currentstate", sold)]))
    states = {header: set(sold[header].unique()) - {""} for header in headers}
    return [
        f"  Counted as sales: {header} {examples(kept, _MAX_STATES)}. --exclude-status leaves one out."
        for header, kept in states.items()
        if len(kept) > 1
    ]


def _marks_no_sale(states: pd.Series, header: str, excluded: Sequence[str]) -> pd.Series:
    if matching(_CANCELLATION, [header]):
        return ~states.str.fullmatch(_UNSET, case=False)
    marks = next((marks for pattern, marks in _MARKS.items() if matching(pattern, [header])), _NO_SALE)
    return states.str.replace("[ _-]+", " ", regex=True).str.fullmatch(marks, case=False) | states.isin(excluded)
