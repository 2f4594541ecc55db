"""Which column is what. Each guess is checked against the values, and one that they do not settle is an error."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NoReturn

import pandas as pd

from bench.data.importing.evidence import Column, against_item, against_order, days_of
from bench.data.importing.names import FLAGS, Columns, candidates, matching, rank, usual
from bench.data.tables.sheet import Sheet
from bench.errors import DataError

FEW_LINES = 20
"""Fewer lines than this cannot speak against a header."""
_TIME_OF_DAY = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_OTHER_DATE = (
    ".*(birth|dob|ship|deliver|fulfil|sign|join|regist|due|cancel|refund|upd|modif|expir|export|launch|publish|"
    "release|first|last|(customer|user|account|member|product)(creat|since|add)).*"
)
_IMAGE = r"(?i)(\W*https?://.*|.*\.(jpe?g|png|gif|webp|tiff?|bmp|avif)\b.*)"
_NAME = r"[^\d_-]{3,}|.*[^\d\s]{3}.* .*"


class Guesser:
    """Fills `columns`, which starts with what the user has named."""

    def __init__(self, sheet: Sheet, named: Mapping[str, Sequence[str]], flags: Mapping[str, str] = FLAGS) -> None:
        self.sheet, self.flags = sheet, flags
        self.values = cache(lambda header: Column(sheet.cells[header]))
        self.columns: Columns = {}
        for column, names in named.items():
            if not names and column in {"item_id", "bundle_id"}:
                raise DataError(f"{flags[column]} cannot be empty. Name a column, or leave the flag out.")
            for name in (name for name in names if not sheet.find_all([name])):
                raise DataError(
                    f"{sheet.label} has no column '{name}'. {sheet.describe()} Name the right one with {flags[column]}."
                )
            self.columns[column] = sheet.find_all(names)

    @property
    def free(self) -> list[str]:
        taken = {header for headers in self.columns.values() for header in headers}
        return [header for header in self.sheet.cells if header not in taken]

    def orders(self) -> Column | None:
        headers = self.columns.get("order_id")
        return Column(self.sheet.joined("order_id", headers)) if headers else None

    def settle(self, column: str, guess: Callable[[], list[str]]) -> None:
        if column not in self.columns:
            self.sheet.require_results(candidates(column, self.free)[:1])
            self.columns[column] = guess()

    def settle_content(self, catalogue: bool) -> None:
        self.settle("title", lambda: self.title(catalogue))
        self.settle("category", self.category)
        self.settle("image", self.image)

    def time(self) -> list[str]:
        """A column of dates, with the time of day if that has a column of its own."""
        ids = self._ids()
        # The date may be a part of the order's id too.
        parts = self.columns["order_id"] if len(self.columns.get("order_id", ())) > 1 else []
        dated = [header for header in parts if self.values(header).holds_dates()]
        filled = [header for header in (*self.free, *dated) if header not in ids and self.values(header).filled]
        clocks = [header for header in filled if self.values(header).mostly(_TIME_OF_DAY)]
        named = [header for header in candidates("timestamp", filled) if header not in clocks]
        expected = usual("timestamp", named)
        dates = [
            header
            for header in dict.fromkeys([*named, *filled])
            if self.values(header).holds_dates() or (header in named and self.values(header).holds_epochs())
        ]
        likely = [header for header in dates if not matching(_OTHER_DATE, [header])]
        likely = self._of_purchases(likely) if len(likely) > 1 else likely
        if not likely and not expected and (doubtful := dates or matching(".*(date|time|timestamp)|day", named)):
            self.stop("timestamp", "These may be times, but perhaps not the orders':", doubtful, optional=True)
        # A usual name stands even over values that are no dates, so that the error can name their row.
        chosen = self._best("timestamp", likely or expected)
        dated_only = chosen and not self.values(chosen[0]).distinct.str.contains(r":|\d{9}").any()
        return chosen + [header for header in matching("(order|transaction|sale)?time", clocks) if dated_only][:1]

    def doubt_timelessness(self) -> None:
        """Without times, a file that runs newest first is split backwards. So stop if a column could hold them."""
        orders, ids = self.orders(), self._ids()
        possible = [header for header in self.free if header not in ids and self.values(header).may_hold_times()]
        if possible := [h for h in possible if orders is None or self.values(h).is_constant_within(orders)]:
            self.stop("timestamp", "", possible, optional=True)

    def user(self) -> list[str]:
        named = [header for header in candidates("user_id", self.free) if self.values(header).filled]
        orders = [self.values(header) for header in usual("order_id", self.free)[:1]]

        def fits(column: Column) -> bool:
            """One value is more likely the shop's own, and one that changes within orders a ledger's account."""
            return len(column.distinct) > 1 and all(map(column.is_constant_within, orders))

        return [header for header in named if usual("user_id", [header]) or fits(self.values(header))][:1]

    def order(self) -> list[str]:
        """A column named for orders that groups like them, or else a `Name` or `Id` that does. Customers may do."""
        days = self._days()
        named = [header for header in candidates("order_id", self.free) if self.values(header).filled]
        objections = {header: against_order(self.values(header), days) for header in named}
        if fitting := [header for header in named if not objections[header]]:
            return self._best("order_id", fitting)
        others = [header for header in self.free if header not in named and self._could_be_order(header, days)]
        if vague := matching("name|id|number|no|ref|reference", others):
            return vague[:1]
        if named and (len(self.sheet.cells) < FEW_LINES or self.heads_its_lines(named[0])):
            return named[:1]
        if objections or others or not self.columns["user_id"]:
            self.stop("order_id", _objected(objections), others, optional=bool(self.columns["user_id"]))
        return []

    def item(self, known: pd.Series) -> list[str]:
        """An id if there is one, else a name. One that is among the `known` ids comes first, then a fuller one."""
        headers, orders = [*self.free, *self.columns.get("title", ())], self.orders()
        ids = candidates("item_id", headers)
        named = list(dict.fromkeys([*ids, *candidates("title", headers)]))
        objections = {header: against_item(self.values(header), orders) for header in named}
        listed = [header for header in named if self.values(header).share_in(known) >= 0.5]
        # Goods that are one of a kind never repeat, but the catalogue lists them.
        fitting = [header for header in named if not objections[header]] or listed
        if named and not fitting and (len(self.sheet.cells) < FEW_LINES or self.free == named[:1]):
            return named[:1]
        if not fitting:
            others = [header for header in self.free if not against_item(self.values(header), orders)]
            self.stop("item_id", _objected(objections), others)
        fitting = [header for header in fitting if header in listed] or fitting
        fitting = [header for header in fitting if header in ids] or fitting
        fitting = [header for header in fitting if self.values(header).filled >= 0.9] or fitting
        if fitting[0] in ids:
            return self._best("item_id", fitting)
        if codes := [header for header in self.free if header not in named and self._could_code(header, fitting[0])]:
            self.stop(
                "item_id", "No header is a usual one for an id, and these tell items apart:", [*codes, fitting[0]]
            )
        return fitting[:1]

    def bundle(self) -> list[str]:
        named = candidates("bundle_id", self.free)
        grouping = [h for h in named if not self.sheet.cells[h].is_unique] or named
        if not grouping:
            self.stop("bundle_id", "", [header for header in self.free if self.values(header).comes_in_runs()])
        return self._best("bundle_id", grouping)

    def member(self, known: pd.Series) -> list[str]:
        """The items of curated bundles need not repeat, but they must be `known`."""
        named = [*candidates("item_id", self.free, catalogue=True), *candidates("title", self.free)]
        if not named:
            self.stop("item_id", "", [header for header in self.free if self.values(header).share_in(known) >= 0.5])
        return [max(named, key=lambda header: self.values(header).share_in(known))]

    def source(self, column: str) -> list[str]:
        """The order or customer that a bundle came from. An `order` that counts a bundle's rows is none."""
        bundles = self.values(self.columns["bundle_id"][0])
        named = usual(column, self.free)
        counters = [h for h in matching("order", named) if not self.values(h).is_constant_within(bundles)]
        return [header for header in named if header not in counters][:1]

    def quantity(self) -> list[str]:
        named = candidates("quantity", self.free)
        return [h for h in named if usual("quantity", [h]) or self.values(h).mostly(r"-?[\d.,]+")][:1]

    def title(self, catalogue: bool = False) -> list[str]:
        """Where products are known only by name, that is their title."""
        item = self.columns["item_id"]
        named = candidates("title", [*self.free, *item], catalogue)
        worded = [header for header in named if not self.values(header).mostly(r"[\d.,]+")]
        worded = [header for header in worded if header not in item or self.values(header).mostly(_NAME)]
        if not catalogue:
            # Among order lines, a bare `name` or `title` could be the customer's.
            items = self.values(item[0])
            vague = [*matching("title", worded), *matching("name", self.free)]
            ours = [h for h in vague if self.values(h).is_constant_within(items) and len(self.values(h).distinct) > 1]
            worded = [header for header in worded if header not in vague or header in ours] + ours
        by_name = [
            header for header in item[:1] if self.values(header).mostly(_NAME) and not matching(".*(sku|id|code)", item)
        ]
        return self._fullest(worded) or by_name

    def category(self) -> list[str]:
        named = candidates("category", self.free)
        # WooCommerce's and Magento's `Type` is the kind of listing, and an order line's that of the transaction.
        kinds = r"(?i)(simple|variable|variation|grouped|external|configurable|physical|sale|order|refund|return)\b.*"
        return self._fullest([h for h in named if not (matching(".*type", [h]) and self.values(h).mostly(kinds))])

    def image(self) -> list[str]:
        named = candidates("image", self.free)
        return self._fullest([h for h in named if usual("image", [h]) or self.values(h).mostly(_IMAGE)])

    def heads_its_lines(self, header: str) -> bool:
        """Whether each order's or bundle's id is on its first line alone, as merged cells leave it."""
        column = self.values(header)
        once = 0 < column.filled < 0.9 and column.given[0] and not column.repeats
        return bool(once) and not against_order(Column(filled_down(self.sheet.cells[header])), self._days())

    def stop(self, column: str, doubt: str, possible: Sequence[str], optional: bool = False) -> NoReturn:
        flag, what = self.flags[column], self.flags[column].split("-")[-1]
        listed = ", ".join(f"'{header}'" for header in possible[:8])
        sentences = [
            f"Cannot tell which column of {self.sheet.label} holds the {what}.",
            doubt,
            f"{listed}." if doubt.endswith(":") else f"By their values, these could: {listed}." if possible else "",
            self.sheet.describe(),
            f"Name it with {flag}" + (f", or pass {flag} '' if there is none." if optional else "."),
        ]
        if column == "order_id" and not optional:
            sentences.append("--user names a column of customers, which will also do.")
        if column in {"item_id", "order_id"} and not any(candidates(known, self.sheet.cells) for known in FLAGS):
            sentences.append("Columns without a header go by number. If each row is a basket, pass --baskets.")
        raise DataError(" ".join(filter(None, sentences)))

    def _best(self, column: str, fitting: Sequence[str]) -> list[str]:
        """The first, unless another has as good a name and other values."""
        tied = [header for header in fitting if rank(column, header) == rank(column, fitting[0])]
        if any(not self.values(header).groups_like(self.values(tied[0])) for header in tied):
            self.stop(column, "These fit equally well, and differ:", tied)
        return tied[:1]

    def _fullest(self, headers: Sequence[str]) -> list[str]:
        """The first that is at least half as full as any."""
        most = max((self.values(header).filled for header in headers), default=0)
        return [header for header in headers if self.values(header).filled >= most / 2 > 0][:1]

    def _could_be_order(self, header: str, days: Column | None) -> bool:
        """For a column whose name does not say so: codes that each group a few lines of one customer and day."""
        column = self.values(header)
        if not column.mostly(r"[^\s.,]*\d[^\s.,]*") or column.holds_dates() or against_order(column, days):
            return False
        if any(rank(other, header) is not None for other in ("item_id", "quantity", "timestamp", "user_id")):
            return False
        users = [self.values(user) for user in self.columns["user_id"]]
        return all(user.is_constant_within(column) for user in users) and (
            column.comes_in_runs() or (days is not None and len(days.distinct) > 1)
        )

    def _could_code(self, header: str, name: str) -> bool:
        """Whether each item's name goes with a code of its own in this column."""
        codes, names = self.values(header), self.values(name)
        if matching(".*(price|cost|total|amount|weight).*", [header]) or not codes.mostly(r"[\w/-]+"):
            return False
        return codes.filled >= 0.9 and codes.is_constant_within(names) and names.is_constant_within(codes)

    def _of_purchases(self, dates: list[str]) -> list[str]:
        """Beside a date that varies, one that never does for a customer or a product is that one's own."""
        orders = [self.values(header) for header in candidates("order_id", self.free)[:1]]
        for header in (*candidates("user_id", self.free)[:1], *candidates("item_id", self.free)[:1]):
            owner = self.values(header)
            # Where customers order only once, an order's own date does not vary for them either.
            if any(order.is_constant_within(owner) for order in orders):
                continue
            if not all(self.values(date).is_constant_within(owner) for date in dates):
                dates = [date for date in dates if not self.values(date).is_constant_within(owner, share=1)]
        return dates

    def _ids(self) -> list[str]:
        """Unused columns that are named for ids. One such as 10-20-30 or 20240131 can pass for a date."""
        return [header for column in ("item_id", "order_id", "user_id") for header in candidates(column, self.free)]

    def _days(self) -> Column | None:
        return days_of(self.sheet.cells[self.columns["timestamp"][0]]) if self.columns.get("timestamp") else None


def filled_down(ids: pd.Series) -> pd.Series:
    return ids.mask(ids == "").ffill().fillna("")


def _objected(objections: Mapping[str, str]) -> str:
    return " ".join(f"'{header}' {objection}." for header, objection in objections.items())
