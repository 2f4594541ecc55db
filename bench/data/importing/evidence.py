"""What a column's values say about it."""

import numpy as np
import pandas as pd

from bench.data.assemble import positions
from bench.data.tables.times import COMPACT, SHORT_DATE, YEAR_FIRST
from bench.data.tables.values import NOBODY, clean_ids

MOST = 0.8
"""The share of values that must agree with a guess. Real exports have strays."""
MAX_ORDER_LINES = 200
"""For the median order."""
LIST_PADDING = " []'\""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_BY_NAME = rf"([a-z]+,? )?(\d\d?[a-z]*[ /-]{_MONTH}[ /,-]+\d\d|{_MONTH}[ -]\d\d?[a-z]*,?[ -](\S+ )?\d\d)(\d\d)?\b"
_DATE = f"{SHORT_DATE}|{YEAR_FIRST}($|[ T,])|{COMPACT}$|{_MONTH_BY_NAME}"


class Column:
    """A column's values as numbers, with -1 for a blank."""

    def __init__(self, text: pd.Series) -> None:
        self.codes, distinct = text.mask(text.isin(["", *NOBODY])).factorize()
        self.distinct = pd.Series(distinct, dtype=str)
        self.given = self.codes >= 0
        self.repeats = int(self.given.sum()) - len(self.distinct)
        self.filled = float(self.given.mean()) if len(text) else 0.0

    def mostly(self, pattern: str) -> bool:
        return len(self.distinct) > 0 and self.distinct.str.fullmatch(pattern).mean() >= MOST

    def holds_dates(self) -> bool:
        return len(self.distinct) > 0 and self.distinct[:1000].str.match(_DATE, case=False).mean() >= MOST

    def holds_epochs(self) -> bool:
        """Seconds or finer since 1970, of the years 1985 to 2036. Ids can look the same."""
        return self.mostly(r"([5-9]\d{8}|(1\d|20)\d{8})(\d{3}){0,3}(\.\d+)?")

    def may_hold_times(self) -> bool:
        """In a form that only a header could confirm: epochs, a spreadsheet's days, or a month in another language."""
        return self.holds_epochs() or self.mostly(r"(3[6-9]|4\d)\d{3}([.,]\d+)?|(\S+ )?\d\d?\D{4,20}20\d\d\b.*")

    def list_separator(self) -> str:
        """What parts the values, if they are lists. Unlike in `Mug, red`, a list's later parts also come first."""
        values = self.distinct[:1000]
        for separator in (",", ";", "|", " > "):
            parts = values[values.str.contains(separator, regex=False)].str.split(separator, regex=False).explode()
            parts, later = parts.astype(str).str.strip(LIST_PADDING), parts.index.duplicated()
            if (~later).sum() > len(values) / 3 and parts[later].isin(parts[~later]).mean() > 0.5:
                return separator
        return ""

    def share_in(self, known: pd.Series) -> float:
        """Of the distinct values."""
        return float((positions(clean_ids(self.distinct), known) >= 0).mean()) if len(self.distinct) else 0.0

    def is_constant_within(self, groups: Column, share: float = MOST) -> bool:
        """Whether most groups that have several of its values have the same one throughout."""
        both = self.given & groups.given
        spans = pd.Series(self.codes[both]).groupby(groups.codes[both]).agg(["min", "max", "size"])
        spans = spans[spans["size"] > 1]
        return spans.empty or (spans["min"] == spans["max"]).mean() >= share

    def groups_like(self, other: Column) -> bool:
        """Whether the two differ in spelling alone."""
        return np.array_equal(self.codes, other.codes)

    def comes_in_runs(self) -> bool:
        """Whether values repeat, and equal ones stand together."""
        return 0 < MOST * self.repeats <= int((np.diff(self.codes[self.given]) == 0).sum())


def days_of(times: pd.Series) -> Column:
    """Roughly, since the order of day and month may be unknown. Five digits of an epoch change every 28 hours."""
    spellings = Column(times)
    days = spellings.distinct.str.replace(r"[ T,]+\d\d?:\d\d.*|^(\d{8})\d{6}$|^(\d{5})[\d.]{4,}$", r"\1\2", regex=True)
    return Column(pd.Series(days.array.take(spellings.codes, allow_fill=True, fill_value="")))


def against_item(column: Column, orders: Column | None) -> str:
    """Why this is no column of items, or ""."""
    if column.filled < 0.5:
        return "is mostly blank"
    in_order = np.arange(len(column.codes)) if orders is None else orders.codes
    lines = pd.DataFrame({"item": column.codes, "order": in_order})[column.given]
    lines = lines[~lines.duplicated() | (lines["order"] < 0)]
    if len(column.distinct) > 0.98 * len(lines):
        return "hardly ever repeats in another order"
    if len(column.distinct) == 1:
        return "has one value only"
    if orders is not None and column.mostly(r"\d{1,4}"):
        lowest = pd.to_numeric(column.distinct, errors="coerce").argmin()
        if (lines["item"] == lowest).sum() > 0.9 * len(orders.distinct):
            return "numbers the lines of each order"
    follows_order = orders is not None and orders.repeats and column.is_constant_within(orders)
    return "is the same throughout an order" if follows_order else ""


def against_order(column: Column, days: Column | None) -> str:
    """Why this is no column of orders, or ""."""
    if column.filled < 0.5:
        return "is mostly blank"
    if len(column.distinct) > 0.99 * column.given.sum():
        return "has another value on nearly every line"
    if len(column.distinct) == 1 or np.median(np.bincount(column.codes[column.given])) > MAX_ORDER_LINES:
        return "groups too many lines"
    return "groups lines of different days" if days is not None and not days.is_constant_within(column) else ""
