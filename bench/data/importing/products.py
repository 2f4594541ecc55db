"""A shop system's list of products, with its variants and its rows of further images, as one row per item."""

from collections.abc import Sequence
from typing import NoReturn

import pandas as pd

from bench.data.assemble import positions
from bench.data.catalogue import CONTENT
from bench.data.importing.guessing import Guesser
from bench.data.importing.names import candidates, matching
from bench.data.tables.sheet import Sheet
from bench.data.tables.values import clean_ids
from bench.data.wording import count, examples

_HANDLE = "(url)?handle"
_PARENT = "parent(sku|id|productid)?"


def key_candidates(sheet: Sheet, hints: Sequence[str]) -> list[str]:
    """The columns under which other files may know these products."""
    headers = sheet.cells.columns
    ids = [*sheet.find_all(hints), *candidates("item_id", headers, catalogue=True)]
    return list(dict.fromkeys([*ids, *matching(_HANDLE, headers), *candidates("title", headers, catalogue=True)]))


def guess_key(guesser: Guesser, used: pd.Series, hints: Sequence[str]) -> list[str]:
    """The column that lists most of the `used` items."""
    if len(hints) > 1 and (joined := guesser.sheet.find_all(hints)):
        return joined
    shares = {header: _share(guesser, header, used) for header in key_candidates(guesser.sheet, hints)}
    if any(shares.values()):
        return [max(shares, key=shares.__getitem__)]
    others = [header for header in guesser.free if _share(guesser, header, used) >= 0.5]
    return others if len(others) == 1 else refuse_key(guesser, used)


def refuse_key(guesser: Guesser, used: pd.Series) -> NoReturn:
    possible = [header for header in guesser.sheet.cells if _share(guesser, header, used) >= 0.5]
    guesser.stop("item_id", f"It must list the other files' items, such as {examples(used, 3)}.", possible)


def _share(guesser: Guesser, header: str, used: pd.Series) -> float:
    return float((positions(used, clean_ids(guesser.values(header).distinct)) >= 0).sum() / max(1, len(used)))


def one_row_per_variant(guesser: Guesser, table: pd.DataFrame, report: list[str]) -> pd.DataFrame:
    """Variants take what they lack from their product. Rows without an id are left out."""
    for header in matching("storeviewcode", guesser.free):
        # Magento repeats a product for each translation, below its own row.
        table = table[(guesser.sheet.cells[header][table.index] == "") | ~table["item_id"].duplicated()]
    cells = guesser.sheet.cells.loc[table.index]
    product = pd.Series(table.index, index=table.index)
    if handle := matching(_HANDLE, cells)[:1]:
        # Shopify: a product's first row describes it.
        guesser.columns["product"], handles = handle, cells[handle[0]]
        product = product.groupby(handles.mask(handles == "")).transform("first").fillna(product).astype(int)
        if "image" in table and matching("imagesrc|productimageurl", guesser.columns["image"]):
            # Its later rows list its gallery, whichever variants they stand beside.
            table["image"] = table["image"].where(product == table.index, "")
    elif parent := matching(_PARENT, cells)[:1]:
        guesser.columns["product"] = parent
        product = _parent_rows(cells, parent[0]).fillna(product).astype(int)
        if "category" in table and matching("categories", guesser.columns["category"]):
            # WooCommerce puts a comma between categories, and a backslash before one within a name.
            several = table["category"].str.replace(r"([^\\]), ", r"\1 | ", regex=True)
            table["category"] = several.str.replace("\\,", ",")
    for column in (column for column in CONTENT if column in table):
        table[column] = table[column].mask(table[column] == "", table[column].loc[product].array)
    if "image" in table and (own := matching("variantimage(url)?", guesser.free)[:1]):
        guesser.columns["variant image"] = own
        table["image"] = table["image"].mask(cells[own[0]] != "", cells[own[0]])
    return _with_ids(table, product, report)


def _parent_rows(cells: pd.DataFrame, header: str) -> pd.Series:
    """WooCommerce's variations name their product by its SKU, or as `id:12`."""
    rows: dict[str, int] = {}
    for key in reversed(candidates("item_id", cells.columns.drop(header), catalogue=True)):
        ids = clean_ids(cells[key][cells[key] != ""])
        rows |= dict(zip(ids, ids.index, strict=True))
        if matching("id", [key]):
            rows |= dict(zip("id:" + ids, ids.index, strict=True))
    return clean_ids(cells[header]).map(rows)


def _with_ids(table: pd.DataFrame, product: pd.Series, report: list[str]) -> pd.DataFrame:
    has_id = table["item_id"] != ""
    lost = table[~has_id.groupby(product).transform("any") & (product == table.index)]
    if len(lost):
        titles = f": {examples(lost['title'])}" if "title" in lost else ""
        header = table.attrs["headers"]["item_id"]
        report.append(f"Left out {count(len(lost), 'product')} of the catalogue whose {header} is blank{titles}.")
    return table[has_id]
