"""Finding the wanted columns in a header, under their usual names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.errors import DataError

HEADER_SEARCH_ROWS = 50

# Best first. Case, spaces and punctuation do not count.
USUAL_NAMES = {
    "item_id": "item_id sku stock_code lineitem_sku variant_sku product_sku item_sku product_id product_code item_code "
    "article_id article_number item_number item_no asin item",
    "title": "title titles product_title item_title product_name item_name lineitem_name description "
    "product_description item_description",
    "category": "category categories product_category item_category category_name product_type",
    "image": "image image_path image_file image_url image_src image_link img_url photo picture",
    "bundle_id": "bundle_id bundle outfit_id kit_id set_id bundle_name",
    "order_id": "order_id order_no order_number invoice_no invoice_id invoice_number invoice transaction_id basket_id "
    "receipt_id order",
    "user_id": "user_id customer_id customer_no customer_number client_id buyer_id user customer customer_email email",
    "timestamp": "timestamp date_time invoice_date order_date purchase_date transaction_date created_at ordered_at "
    "event_time order_time date time",
    "quantity": "quantity qty lineitem_quantity quantity_ordered quantity_purchased units",
}
# In a list of orders these could be the order's or the customer's. In a list of products they are safe.
CATALOGUE_NAMES = {"item_id": ("id",), "title": ("name",)}


def header_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Wanted:
    """The columns to read."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    named: Mapping[str, str] = field(default_factory=dict)
    """Headers chosen by the user. They replace the usual names, and must be there."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """Headers to try before the usual names."""
    catalogue: bool = False

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where each wanted column stands in this row, if the row names it."""
        keys = [header_key(cell) for cell in header]
        found: dict[str, int] = {}
        for column in dict.fromkeys([*self.named, *self.required, *self.optional]):
            places = (keys.index(key) for key in map(header_key, self._names(column)) if key in keys)
            place = next((place for place in places if column in self.named or place not in found.values()), None)
            if place is not None:
                found[column] = place
        return found

    def missing(self, header: Sequence[str]) -> list[str]:
        found = self.positions(header)
        return [column for column in dict.fromkeys([*self.required, *self.named]) if column not in found]

    def best_row(self, rows: Sequence[Sequence[str]]) -> int:
        """The header among a file's first rows: the first that names enough columns, or else the likeliest."""
        named = [len(self.positions(row)) for row in rows]
        for number, row in enumerate(rows):
            # One name alone could be a title above the header.
            if named[number] > 1 and not self.missing(row):
                return number
        ranks = named if any(named) else [sum(map(bool, row)) for row in rows]
        return ranks.index(max(ranks))

    def check(self, header: Sequence[str], path: Path, flags: Mapping[str, str]) -> dict[str, int]:
        """`positions`, or an error if a column is missing or comes twice."""
        for column in self.missing(header):
            present = ", ".join(repr(cell.strip()[:40]) for cell in header[:30] if cell.strip())
            cure = f"Name the right one with {flags[column]}." if column in flags else "Add it, or rename one of these."
            raise DataError(f"{path} has no column '{self.named.get(column, column)}'. It has: {present}. {cure}")
        found = self.positions(header)
        keys = [header_key(cell) for cell in header]
        for place in found.values():
            if keys.count(keys[place]) > 1:
                raise DataError(f"{path} has two columns called '{header[place].strip()}'. Rename or remove one.")
        return found

    def _names(self, column: str) -> list[str]:
        if column in self.named:
            return [self.named[column]]
        usual = USUAL_NAMES.get(column, column).split()
        if self.catalogue:
            # A catalogue's description is a paragraph, so its name makes the better title.
            usual = sorted([*usual, *CATALOGUE_NAMES.get(column, ())], key=lambda name: "description" in name)
        return [self.hints[column], *usual] if column in self.hints else usual
