"""The usual names of columns, and finding the header among a file's first rows."""

import re
from collections.abc import Sequence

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
    """What counts in a header. RecBole adds a type to each, as in `item_id:token`."""
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]+", "", name.casefold())


_USUAL_KEYS = {header_key(name) for names in (*USUAL_NAMES.values(), "id name") for name in names.split()}


def usual_keys(column: str, catalogue: bool = False) -> list[str]:
    usual = USUAL_NAMES.get(column, column).split()
    if catalogue:
        # A catalogue's description is a paragraph, so its name makes the better title.
        usual = sorted([*usual, *CATALOGUE_NAMES.get(column, ())], key=lambda name: "description" in name)
    return list(map(header_key, usual))


def known_names(row: Sequence[str], named: Sequence[str] = ()) -> int:
    """How many of these cells are a usual name, or one that the user has given."""
    return len(set(map(header_key, row)) & {*_USUAL_KEYS, *map(header_key, named)} - {""})


def find_header(rows: Sequence[Sequence[str]], named: Sequence[str]) -> int | None:
    """The row that has most known names, and then most cells. None if the file starts with data."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    by_number = named and all(map(str.isdecimal, named))
    if not rows or (max(map(known_names, filled)) < 2 and (by_number or _starts_with_data(filled))):
        return None
    best = max(filled, key=lambda row: (known_names(row, named), len(row)))
    # Of files that were joined, a later one may have more columns.
    return [row[:2] for row in filled].index(best[:2])


def _starts_with_data(rows: Sequence[Sequence[str]]) -> bool:
    """Whether half of the first row's cells come again below it, or are numbers, dates or codes like those below."""
    first = next((row for row in rows if len(row) > 1 or known_names(row)), ())
    below = {_shape(cell) for row in rows if row != first for cell in row}
    return bool(first) and not known_names(first) and 2 * sum(_shape(cell) in below for cell in first) >= len(first)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]", "A", cell.strip())) if re.search(r"\d", cell) else cell.strip()
