"""Tables that do not name one item on each row: pairs without a header, and a whole basket in a row."""

import re
from collections import defaultdict
from dataclasses import replace

import pandas as pd

from bench.data.importing.evidence import LIST_PADDING, Column, against_order, days_of
from bench.data.importing.names import Columns, candidates
from bench.data.tables.sheet import Sheet
from bench.data.wording import examples
from bench.errors import DataError

ROW, ITEM = "the row", "its cells"
"""The headers that a table of baskets gets."""
_NUMBERED = re.compile(r"(.*(?:item|product|sku|article)\D*?)[ _#]*(\d+)(\D*)", re.IGNORECASE)


def below_heading(sheet: Sheet, report: list[str]) -> Sheet:
    """Without a title or numbered headers at the top. Unlike the rows below, those share no cell with another row."""
    cells = sheet.cells.stack().droplevel(1)
    cells = cells[cells != ""]
    shares = cells.duplicated(keep=False).groupby(level=0).any()
    top = cells[cells.index < shares.idxmax()]
    numbers = top.str.extract(r"^\D*(\d+)$")[0].tolist()
    counts_up = len(top) > 2 and any(numbers == [str(first + n) for n in range(len(top))] for first in (0, 1))
    is_title = top.str.contains(" ").groupby(level=0).any().all()
    if top.empty or shares.mean() < 0.9 or not (counts_up or is_title):
        return sheet
    report.append(f"Took the top of the file for a heading, and left it out: {examples(top)}.")
    below = sheet.cells.drop(top.index)
    return replace(sheet, cells=below.loc[:, (below != "").any()])


def without_header(sheet: Sheet, group: str, baskets: bool) -> tuple[Sheet, Columns]:
    """Lines, and their columns. `group` is what joins items if the values do not say: an order, user or bundle."""
    cells = sheet.cells
    values = {header: Column(column) for header, column in cells.items()}
    if baskets or ((cells != "").sum(axis=1).nunique() > 1 and _share_items(cells)):
        return _baskets(sheet, basket_of(group), values)
    times = [header for header, column in values.items() if column.holds_dates() or column.holds_epochs()][-1:]
    pair = [header for header in cells if header not in times]
    if len(pair) < 2:
        pair, times = list(cells), []
    grouped = [header for header in pair if values[header].comes_in_runs()]
    # A second column that comes in runs could be a user's, or an item's in a file sorted by item.
    if len(pair) != 2 or grouped != pair[:1] or _same_kind(values[pair[0]], cells[pair[1]]):
        flags = "--bundle and --bundles-item" if group == "bundle_id" else "--item, with --order or --user, and --time"
        raise DataError(
            f"Cannot tell what the columns of {sheet.label} are. {sheet.describe()} "
            f"Give their numbers to {flags}. If each row is a basket, pass --baskets."
        )
    if times and group != "bundle_id":
        group = "user_id" if against_order(values[grouped[0]], days_of(cells[times[0]])) else "order_id"
    return sheet, {"item_id": pair[1:], group: grouped, "timestamp": times}


def basket_of(group: str) -> str:
    """What a row of several items is: a bundle among bundles, and else an order."""
    return "bundle_id" if group == "bundle_id" else "order_id"


def _same_kind(first: Column, second: pd.Series) -> bool:
    """Whether both hold items. Users and items that are numbered share their numbers by chance."""
    return not first.mostly(r"\d+") and first.share_in(second) >= 0.2


def _share_items(cells: pd.DataFrame) -> bool:
    """Whether the later columns draw on the same values, as those of baskets do."""
    if len(cells.columns) < 3:
        return False
    last = cells.iloc[:, 2:].stack()
    return Column(last).share_in(cells.iloc[:, :2].stack()) >= 0.2


def _baskets(sheet: Sheet, group: str, values: dict[str, Column]) -> tuple[Sheet, Columns]:
    """A first column of dates, or of ids that are no items, describes the basket."""
    cells = sheet.cells
    first, rest = cells.columns[0], cells.iloc[:, 1:]
    columns = {"item_id": [ITEM], group: [ROW]}
    rising = values[first].mostly(r"\d+") and pd.to_numeric(cells[first], errors="coerce").is_monotonic_increasing
    if rest.empty:
        rest = cells
    elif values[first].holds_dates():
        columns["timestamp"] = [first]
    elif len(cells) >= 5 and cells[first].is_unique and (rising or not values[first].share_in(rest.stack())):
        columns[group] = [first]
    else:
        rest = cells
    items = rest.stack().droplevel(1)
    return _spread(sheet, cells.drop(columns=rest.columns), items[items != ""].to_frame(ITEM)), columns


def from_numbered_columns(sheet: Sheet) -> Sheet:
    """One line for each of `Item 1`, `Item 2` and so on, with what goes with it, such as `Item 1 Quantity`."""
    slots: dict[int, dict[str, str]] = defaultdict(dict)
    for header in sheet.cells:
        if found := _NUMBERED.fullmatch(header):
            slots[int(found[2])][header] = f"{found[1].strip(' _')}{found[3]}"
    names = {name for slot in slots.values() for name in slot.values()}
    shared = sheet.cells.drop(columns=[header for slot in slots.values() for header in slot])
    has_items = candidates("item_id", names) or candidates("title", names) or "line_item" in names
    # `Item(s)` counts them. Beside any other column of items, these are a product's details.
    beside = [header for header in candidates("item_id", shared) if not re.search(r"s\W*$", header)]
    if len(slots) < 2 or not has_items or beside:
        return sheet
    parts = [sheet.cells[list(slot)].rename(columns=slot) for _, slot in sorted(slots.items())]
    lines = pd.concat(parts).fillna("").sort_index(kind="stable")
    lines = lines[(lines != "").any(axis=1)]
    if "line_item" in lines and lines["line_item"].str.contains(r"\|\w+:").any():
        # WooCommerce packs a line into one cell: `name:Mug|product_id:7|sku:M1|quantity:2`.
        packed = lines.pop("line_item")
        for field in ("name", "product_id", "sku", "quantity"):
            lines[f"item {field}"] = packed.str.extract(rf"(?:^|\|){field}:([^|]*)")[0].fillna("").array
    return _spread(sheet, shared.drop(columns=[*lines, *candidates("item_id", shared)], errors="ignore"), lines)


def from_product_details(sheet: Sheet) -> Sheet:
    """BigCommerce packs an order into one cell: `Product ID: 7, Product Qty: 1, Product SKU: M1, ...|Product ID: 8`."""
    header = next(iter(sheet.find_all(["Product Details"])), None)
    if header is None or not sheet.cells[header].str.startswith("Product ID: ").any():
        return sheet
    packed = sheet.cells[header].str.split(r"\|(?=Product ID: )", regex=True).explode().astype(str)
    fields = ("Product ID", "Product Qty", "Product SKU", "Product Name")
    lines = pd.DataFrame({f: packed.str.extract(rf"{f}: ?(.*?)(?:, Product [A-Z][\w ]*:|$)")[0] for f in fields})
    return _spread(sheet, sheet.cells.drop(columns=[header, *fields], errors="ignore"), lines.fillna(""))


def refuse_lists(sheet: Sheet, flag: str) -> None:
    """Each list of items would count as one product."""
    for header in _item_columns(sheet)[:1]:
        if separator := Column(sheet.cells[header]).list_separator():
            raise DataError(
                f"'{header}' of {sheet.label} seems to list several items in a cell. "
                f"If it does, pass --item-separator '{separator}'. If not, name the items' column with {flag}."
            )


def _item_columns(sheet: Sheet) -> list[str]:
    return candidates("item_id", sheet.cells) or candidates("title", sheet.cells)


def split_items(sheet: Sheet, named: list[str], separator: str) -> Sheet:
    """One line for each item that a cell lists."""
    lists = sheet.find_all(named) or _item_columns(sheet)
    if not lists:
        raise DataError(f"Which column of {sheet.label} lists the items? {sheet.describe()} Name it with --item.")
    header = lists[0]
    if not sheet.cells[header].str.contains(separator, regex=False).any():
        return sheet  # The separator is for another file, and these rows are no baskets.
    items = sheet.cells[header].str.split(separator, regex=False).explode().astype(str).str.strip(LIST_PADDING)
    return _spread(sheet, sheet.cells.drop(columns=header), items.to_frame(header))


def _spread(sheet: Sheet, shared: pd.DataFrame, lines: pd.DataFrame) -> Sheet:
    """The `lines`, whose index says which row each came from, with that row's `shared` cells."""
    rows = lines.index
    cells = pd.concat([table.reset_index(drop=True) for table in (shared.loc[rows], lines)], axis=1)
    cells[ROW] = rows.astype(str)
    return replace(sheet, cells=cells, where=lambda line: sheet.where(rows[line]), headed=True)
