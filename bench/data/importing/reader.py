"""From a shop's files to tables with our own column names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bench.data.catalogue import CONTENT
from bench.data.folder import SOURCES
from bench.data.importing import products, shapes
from bench.data.importing.export import Export, Files, header_list, paths
from bench.data.importing.guessing import Guesser, filled_down
from bench.data.importing.names import FLAGS, Columns, candidates
from bench.data.importing.stacking import read_stacked, with_order_headers
from bench.data.importing.status import no_sales, states_kept, status_columns
from bench.data.options import ReadOptions
from bench.data.tables.sheet import Sheet
from bench.data.tables.values import NULLS, clean_ids, refuse
from bench.data.wording import count
from bench.errors import DataError

_ITEM = ("item_id", "title")


@dataclass(frozen=True)
class Tables:
    lines: pd.DataFrame
    """The order lines, perhaps none. `status`, if it is there, says why a line is no sale, or is blank."""
    catalogue: pd.DataFrame | None
    bundles: pd.DataFrame | None
    readings: list[str]
    """Which column was taken for what, and which for nothing, so that a wrong guess shows."""


class Reader:
    def __init__(self, export: Export, report: list[str]) -> None:
        self.export, self.report = export, report
        self.readings: list[str] = []

    def read(self) -> Tables:
        """Each file helps to read the others: the catalogue's possible keys show the orders' and bundles' items,
        and those items then show which key is the right one.
        """
        export, content = self.export, self.export.named(*CONTENT)
        lines = pd.DataFrame({"item_id": pd.Series(dtype=str)})
        listing, known, catalogue = None, lines["item_id"], None
        key = header_list(export.catalogue_item) or header_list(export.columns.get("item_id"))
        if export.catalogue:
            listing = _sheet(export.catalogue, export.catalogue_options, content | {"item_id": key}, _ITEM)
            known = pd.concat([known, *(clean_ids(listing.cells[h]) for h in products.key_candidates(listing, key))])
        if export.orders:
            # Content that the user names is the catalogue's, if that has it.
            listed = {column: names for column, names in content.items() if listing and listing.find_all(names)}
            lines = self._lines(known, {column: content[column] for column in content if column not in listed})
            content = {column: names for column, names in content.items() if column in listed or not names}
        bundles = self._bundles(pd.concat([known, lines["item_id"]])) if export.bundles else None
        if listing:
            used = lines["item_id"] if bundles is None or len(lines) else bundles["item_id"]
            catalogue = self._catalogue(listing, used[used != ""].drop_duplicates(), key, content)
        return Tables(lines, catalogue, bundles, self.readings)

    def _lines(self, known: pd.Series, content: Columns) -> pd.DataFrame:
        export, options = self.export, self.export.orders_options
        named = export.named("item_id", *SOURCES, "timestamp", "quantity", "status") | content
        sheet = _sheet(export.orders, options, named, _ITEM, SOURCES)
        if sheet.cells.empty:
            raise DataError(f"{sheet.label} has no purchases: there is no row under its header.")
        sheet, named = self._one_item_a_row(sheet, named, "user_id" if export.bundles else "order_id", options)
        if export.order_headers:
            headers = _sheet(export.order_headers, replace(options, sheets=()), named, ["order_id"], ["timestamp"])
            sheet = with_order_headers(sheet, headers, named.get("order_id", []), self.report)
        guesser, unsold = Guesser(sheet, named), export.exclude_statuses
        guesser.settle("status", lambda: status_columns(sheet.cells, unsold))
        statuses = guesser.columns["status"]
        for status in (status for status in unsold if not (sheet.cells[statuses] == status).any(axis=None)):
            guesser.stop("status", f"None that was tried has '{status}', which was to be excluded. Case counts.", [])
        if statuses and (sold := no_sales(sheet.cells, statuses, unsold) == "").any():
            # A view has no order, and a cancelled order may have no time, so only sales are evidence.
            guesser = Guesser(replace(sheet, cells=sheet.cells[sold]), guesser.columns)
        guesser.settle("timestamp", guesser.time)
        guesser.settle("user_id", guesser.user)
        guesser.settle("quantity", guesser.quantity)
        guesser.settle("order_id", guesser.order)
        guesser.settle("item_id", lambda: guesser.item(known))
        if not any(guesser.columns[column] for column in SOURCES):
            raise DataError("Orders or customers tell which purchases go together. Name one with --order or --user.")
        guesser.settle_content(catalogue=False)
        timeless = not guesser.columns["timestamp"] and "timestamp" not in named and not export.bundles
        if timeless:
            guesser.doubt_timelessness()
        lines = self._select(sheet, guesser, "order_id")
        if statuses:
            lines["status"] = no_sales(sheet.cells.loc[lines.index], statuses, unsold, lines.get("order_id"))
        self._record(sheet, guesser)
        if named.get("status") != []:
            self.readings += states_kept(guesser.sheet.cells, statuses)
        if timeless:
            self.readings.append("  No column gives times. If another file has them, give it with --order-headers.")
        return lines

    def _catalogue(self, sheet: Sheet, used: pd.Series, key: list[str], content: Columns) -> pd.DataFrame:
        named = content | ({"item_id": key} if self.export.catalogue_item else {})
        guesser = Guesser(sheet, named, FLAGS | {"item_id": "--catalogue-item"})
        guesser.settle("item_id", lambda: products.guess_key(guesser, used, key))
        guesser.settle_content(catalogue=True)
        catalogue = products.one_row_per_variant(guesser, self._select(sheet, guesser), self.report)
        if len(used) and not used.isin(catalogue["item_id"]).any():
            products.refuse_key(guesser, used)
        self._record(sheet, guesser)
        return catalogue

    def _bundles(self, known: pd.Series) -> pd.DataFrame:
        export, options = self.export, self.export.bundles_options
        named = export.named("bundle_id") | (
            {"item_id": header_list(export.bundles_item)} if export.bundles_item else {}
        )
        sheet = _sheet(export.bundles, options, named, ["bundle_id"])
        # What the user calls a column of the orders, this file may call it too.
        hints = export.named("item_id", *SOURCES) if sheet.headed else {}
        sheet, named = self._one_item_a_row(sheet, named, "bundle_id", options)
        named = {column: names for column, names in hints.items() if sheet.find_all(names) or not names} | named
        guesser = Guesser(sheet, named | {"timestamp": []}, FLAGS | {"item_id": "--bundles-item"})
        guesser.settle("bundle_id", guesser.bundle)
        guesser.settle("item_id", lambda: guesser.member(known))
        for column in SOURCES:
            guesser.columns.setdefault(column, guesser.source(column))
        bundles = self._select(sheet, guesser, "bundle_id")
        refuse(bundles, "bundle_id", bundles["bundle_id"] == "", "is blank. Fill it in, or remove the row.")
        self._record(sheet, guesser)
        return bundles

    def _one_item_a_row(self, sheet: Sheet, named: Columns, group: str, options: ReadOptions) -> tuple[Sheet, Columns]:
        """The sheet in that shape, with the columns that its shape has settled. `group` is what joins its items."""
        if not sheet.headed and not any(named.get(column) for column in ("item_id", *SOURCES, "bundle_id")):
            sheet, found = shapes.without_header(shapes.below_heading(sheet, self.report), group, options.baskets)
            return sheet, found | named
        if self.export.item_separator:
            sheet = shapes.split_items(sheet, named.get("item_id", []), self.export.item_separator)
        elif not sheet.find_all(named.get("item_id", [])):
            sheet = shapes.from_numbered_columns(shapes.from_product_details(sheet))
            shapes.refuse_lists(sheet, "--bundles-item" if group == "bundle_id" else "--item")
        basket = shapes.basket_of(group)
        if shapes.ROW in sheet.cells and not candidates(basket, sheet.cells):
            named = {basket: [shapes.ROW]} | named
        return sheet, named

    def _select(self, sheet: Sheet, guesser: Guesser, group: str = "") -> pd.DataFrame:
        table = sheet.select({column: headers for column, headers in guesser.columns.items() if headers})
        # Where names serve as ids, a no-break space would make a second product.
        table["item_id"] = table["item_id"].str.replace("\u00a0", " ")
        for column in {"item_id", *CONTENT}.intersection(table):
            # A database's word for a blank would be one product that goes with everything.
            table[column] = table[column].mask(table[column].isin(NULLS), "")
        if group in table and guesser.heads_its_lines(header := guesser.columns[group][0]):
            self.report.append(f"{header} is on first lines alone, and counts for the lines below them too.")
            table[group] = filled_down(table[group])
        return table

    def _record(self, sheet: Sheet, guesser: Guesser) -> None:
        taken = ", ".join(
            f"{FLAGS.get(column, column).removeprefix('--')} = {' + '.join(headers)}"
            for column in dict.fromkeys([*FLAGS, *guesser.columns])
            if (headers := guesser.columns.get(column))
        )
        label = sheet.label
        for path in self.export.files():
            label = label.replace(str(path), path.name)
        numbered = "" if sheet.headed else " It has no header, so its columns go by number."
        self.readings.append(f"Read {count(len(sheet.cells), 'row')} of {label}, with {taken}.{numbered}")
        if unused := [header[:40] for header in guesser.free if header != shapes.ROW]:
            self.readings.append(f"  Not used: {', '.join(unused)}.")
        if sheet.passed_over:
            self.readings.append(f"  Not read for this: {'; '.join(sheet.passed_over)}.")


def _sheet(files: Files, options: ReadOptions, named: Columns, *needs: Sequence[str]) -> Sheet:
    """Of a workbook's or an archive's tables, those that have a column for one of each of the `needs`."""
    is_catalogue = needs == (_ITEM,)

    def has(sheet: Sheet, column: str) -> bool:
        return bool(sheet.find_all(named.get(column, [])) or candidates(column, sheet.cells, is_catalogue))

    options = replace(options, named=tuple(name for names in named.values() for name in names))
    return read_stacked(paths(files), options, lambda sheet: all(any(has(sheet, c) for c in need) for need in needs))
