"""A shop's files, and reading them under the user's names for their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bench.data.catalogue import CONTENT
from bench.data.folder import SOURCES
from bench.data.options import ReadOptions
from bench.data.tables import read_table
from bench.data.tables.header import header_key
from bench.errors import DataError

FLAGS = {
    "item_id": "--item",
    "order_id": "--order",
    "user_id": "--user",
    "timestamp": "--time",
    "quantity": "--quantity",
    "title": "--title",
    "category": "--category",
    "image": "--image",
    "bundle_id": "--bundle",
}


@dataclass(frozen=True)
class Export:
    orders: Path
    catalogue: Path | None = None
    bundles: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headers that are not the usual ones, by the keys of `FLAGS`. An empty one leaves that column unused."""
    catalogue_item: str | None = None
    """The catalogue's header for the item's id, if it is neither a usual one nor that of the orders."""
    bundles_item: str | None = None
    orders_options: ReadOptions = field(default_factory=ReadOptions)
    catalogue_options: ReadOptions = field(default_factory=ReadOptions)
    bundles_options: ReadOptions = field(default_factory=ReadOptions)

    def read(self) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.DataFrame | None]:
        """The order lines, the catalogue and the curated bundles."""
        lines, catalogue = self._read_lines(), self._read_catalogue()
        if not any(column in lines for column in SOURCES):
            raise DataError(
                f"{self.orders} has no column of orders or customers under a usual name, and one is needed to tell "
                "which purchases go together. Name it with --order or --user."
            )
        if catalogue is not None:
            for column, header in self._named(CONTENT).items():
                found = [table.attrs["headers"].get(column, "") for table in (lines, catalogue)]
                if header_key(header) not in map(header_key, found):
                    raise DataError(f"Neither file has a column '{header}'. Name the right one with {FLAGS[column]}.")
        return lines, catalogue, self._read_bundles()

    def _read_lines(self) -> pd.DataFrame:
        purchase = (*SOURCES, "timestamp", "quantity")
        return read_table(
            self.orders,
            ["item_id"],
            self._used([*purchase, *CONTENT]),
            options=self.orders_options,
            named=self._named(["item_id", *purchase, *(() if self.catalogue else CONTENT)]),
            hints=self._named(CONTENT),
            flags=FLAGS,
            allow_blank=True,
        )

    def _read_catalogue(self) -> pd.DataFrame | None:
        if self.catalogue is None:
            return None
        return read_table(
            self.catalogue,
            ["item_id"],
            self._used(CONTENT),
            options=self.catalogue_options,
            named={"item_id": self.catalogue_item} if self.catalogue_item else {},
            hints=self._named(["item_id", *CONTENT]),
            flags={"item_id": "--catalogue-item"},
            catalogue=True,
        )

    def _read_bundles(self) -> pd.DataFrame | None:
        if self.bundles is None:
            return None
        return read_table(
            self.bundles,
            ["bundle_id", "item_id"],
            self._used(SOURCES),
            options=self.bundles_options,
            named=self._named(["bundle_id"]) | ({"item_id": self.bundles_item} if self.bundles_item else {}),
            hints=self._named(["item_id", *SOURCES]),
            flags=FLAGS | {"item_id": "--bundles-item"},
        )

    def _named(self, columns: Sequence[str]) -> dict[str, str]:
        return {column: self.columns[column] for column in columns if self.columns.get(column)}

    def _used(self, columns: Sequence[str]) -> list[str]:
        return [column for column in columns if self.columns.get(column) != ""]
