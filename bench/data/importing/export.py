"""A shop's files, and what the user has said about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.data.importing.names import FLAGS, Columns
from bench.data.options import ReadOptions
from bench.errors import DataError

type Files = Path | Sequence[Path] | None
type Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Export:
    orders: Files = None
    catalogue: Files = None
    bundles: Path | None = None
    columns: Mapping[str, Names] = field(default_factory=dict)
    """Headers, by the keys of `FLAGS`, in place of a guess. Several are joined. An empty one leaves a column unused."""
    catalogue_item: Names = None
    bundles_item: Names = None
    orders_options: ReadOptions = field(default_factory=ReadOptions)
    catalogue_options: ReadOptions = field(default_factory=ReadOptions)
    bundles_options: ReadOptions = field(default_factory=ReadOptions)
    order_headers: Files = None
    """A table with one row for each order, such as its customer and time."""
    item_separator: str = ""
    """What separates the items, where one cell lists a whole order."""
    exclude_statuses: Sequence[str] = ()
    """The shop's own marks of a line that is no sale, beside the usual ones."""

    def __post_init__(self) -> None:
        if not self.orders and not (self.catalogue and self.bundles):
            raise DataError("Give a file of orders, or else both --catalogue and --bundles.")
        for column in self.columns.keys() - FLAGS.keys():
            raise DataError(f"'{column}' is not a column that an import reads. They are: {', '.join(FLAGS)}.")
        for column, names in self.named("quantity", "image").items():
            if len(names) > 1:
                raise DataError(f"{FLAGS[column]} takes one column, and was given {len(names)}. Name the one to use.")

    def files(self) -> list[Path]:
        return [*paths(self.orders), *paths(self.order_headers), *paths(self.catalogue), *paths(self.bundles)]

    def named(self, *columns: str) -> Columns:
        return {column: header_list(self.columns[column]) for column in columns if column in self.columns}


def header_list(names: Names) -> list[str]:
    return list(filter(None, [names] if isinstance(names, str) else names or ()))


def paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, Path | str) else list(files or ())
