"""`bench data`: fetch the paper's datasets, import a shop's export, and check any dataset."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer, echo

from bench.cli.options import CacheDir, DataDir
from bench.data.options import DateOrder, ImageScope, ReadOptions, TimeUnit
from bench.folders import cache_folder, data_folder

app = Typer(help="Fetch, import and check datasets.", no_args_is_help=True, pretty_exceptions_enable=False)


@app.command()
def fetch(
    datasets: Annotated[list[str], Argument(help="clothing, electronic, food or all.")],
    images: Annotated[ImageScope | None, Option(help="Add Amazon's titles, and these items' images.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace files that are not the published ones.")] = False,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Try dead and broken images again.")] = False,
    workers: Annotated[int, Option(min=1, max=128, help="Images to download at once.")] = 16,
    data_dir: DataDir = None,
) -> None:
    """Download and verify BundleRec. An interrupted fetch goes on from where it stopped."""
    from bench.data.fetch.datasets import fetch_datasets

    names, folder = _listed(datasets), data_folder(data_dir)
    _show(fetch_datasets(names, folder, images=images, replace=replace, retry_failed=retry_failed, workers=workers))


Headers = list[str] | None


def _column(text: str) -> Any:
    return Option(metavar="HEADER", help=text, rich_help_panel="Columns (repeat a flag to join several; '' for none)")


def _reading(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="What a file cannot say for itself")


@app.command("import")
def import_(
    to: Annotated[Path, Option(help="The dataset folder to write.")],
    orders: Annotated[
        list[Path] | None, Argument(help="Order lines: CSV, workbooks, Parquet, JSON lines, zip.")
    ] = None,
    order_headers: Annotated[list[Path] | None, Option(help="One row an order, with its time or customer.")] = None,
    catalogue: Annotated[list[Path] | None, Option(help="Items with titles, categories, image paths or URLs.")] = None,
    bundles: Annotated[list[Path] | None, Option(help="Curated bundles. Default: the latest orders.")] = None,
    exclude_items: Annotated[list[str] | None, Option(metavar="IDS", help="Leave out items: 'POST,gift_*'.")] = None,
    exclude_status: Annotated[list[str] | None, Option(metavar="TEXT", help="A status that means no sale.")] = None,
    test_share: Annotated[float, Option(help="The share of the orders, the latest, that is held out.")] = 0.2,
    min_size: Annotated[int, Option(help="The fewest items of a test bundle.")] = 2,
    max_size: Annotated[int | None, Option(help="The most. Default: 10 for orders, any if curated.")] = None,
    credit: Annotated[str, Option(help="Whose data this is, for the leaderboard's pages.")] = "",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier import at --to.")] = False,
    item: Annotated[Headers, _column("The item's id, or its name.")] = None,
    order: Annotated[Headers, _column("The order's id.")] = None,
    user: Annotated[Headers, _column("The customer's id.")] = None,
    time: Annotated[Headers, _column("When it was bought.")] = None,
    quantity: Annotated[Headers, _column("How many. Zero or less is a return.")] = None,
    status: Annotated[Headers, _column("What marks a line as cancelled, refunded or failed.")] = None,
    title: Annotated[Headers, _column("The item's title.")] = None,
    category: Annotated[Headers, _column("The item's category, broadest first.")] = None,
    image: Annotated[Headers, _column("The item's image, as a path or URL.")] = None,
    bundle: Annotated[Headers, _column("The bundle's id, in --bundles.")] = None,
    catalogue_item: Annotated[Headers, _column("The item's id, in --catalogue.")] = None,
    bundles_item: Annotated[Headers, _column("The item's id, in --bundles.")] = None,
    baskets: Annotated[bool, _reading("Each row of the orders is a basket, under no header.", "--baskets")] = False,
    item_separator: Annotated[str, _reading("What separates the items, where one cell lists several.")] = "",
    date_order: Annotated[DateOrder | None, _reading("How to read a date such as 01/02/2024.")] = None,
    time_unit: Annotated[TimeUnit | None, _reading("What a numeric time counts.")] = None,
    encoding: Annotated[str, _reading("The encoding of the orders, such as cp1252 or utf-16.")] = "utf-8",
    catalogue_encoding: Annotated[str, _reading("The encoding of the catalogue.")] = "utf-8",
    bundles_encoding: Annotated[str, _reading("The encoding of the bundles.")] = "utf-8",
    sheet: Annotated[list[str] | None, _reading("A sheet of orders, or such a file in a zip archive.")] = None,
    catalogue_sheet: Annotated[list[str] | None, _reading("A sheet of items.")] = None,
    bundles_sheet: Annotated[list[str] | None, _reading("A sheet of bundles.")] = None,
) -> None:
    """Turn a shop's export into a dataset folder, and report what was kept and dropped."""
    from bench.data.importing import Export, Split, import_export

    if len(bundles or ()) > 1:
        raise BadParameter("Give one file, since two could use the same bundle ids.", param_hint="--bundles")
    headers = {"item_id": item, "order_id": order, "user_id": user, "timestamp": time, "quantity": quantity}
    headers |= {"status": status, "title": title, "category": category, "image": image, "bundle_id": bundle}
    export = Export(
        orders,
        catalogue,
        bundles[0] if bundles else None,
        {column: names for column, names in headers.items() if names},
        catalogue_item or (),
        bundles_item or (),
        ReadOptions(encoding, tuple(sheet or ()), date_order, time_unit, flag_prefix="--", baskets=baskets),
        ReadOptions(catalogue_encoding, tuple(catalogue_sheet or ()), flag_prefix="--catalogue-"),
        ReadOptions(bundles_encoding, tuple(bundles_sheet or ()), flag_prefix="--bundles-"),
        order_headers,
        item_separator,
        exclude_status or (),
    )
    excluded, split = _listed(exclude_items or []), Split(test_share, min_size, max_size)
    _show(import_export(export, to, exclude_items=excluded, split=split, credit=credit, overwrite=overwrite))


@app.command()
def check(
    datasets: Annotated[list[str], Argument(help="Built-in names, or paths of dataset folders.")],
    quick: Annotated[bool, Option("--quick", help="Count image files without opening them.")] = False,
    data_dir: DataDir = None,
    cache_dir: CacheDir = None,
) -> None:
    """Print the paper's Table 1 for datasets, with their coverage of titles, images and relations."""
    from bench.data.check import describe, measure
    from bench.data.load import load
    from bench.data.source import locate

    sources = [locate(name, data_folder(data_dir), cache_folder(cache_dir)) for name in _listed(datasets)]
    echo(describe([measure(load(source), open_images=not quick) for source in sources]))


def _listed(values: Iterable[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def _show(report: Iterable[str]) -> None:
    echo("\n".join(report))
