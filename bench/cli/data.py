"""`bench data`: fetch the paper's datasets, import a shop's export, and check any dataset."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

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


@app.command("import")
def import_(
    orders: Annotated[Path, Argument(help="Order lines: CSV or TSV (also .gz), Parquet or xlsx.")],
    to: Annotated[Path, Option(help="The dataset folder to write.")],
    catalogue: Annotated[Path | None, Option(help="Items with titles, categories, image paths or URLs.")] = None,
    bundles: Annotated[Path | None, Option(help="Curated bundles. Default: the latest orders.")] = None,
    exclude_items: Annotated[list[str] | None, Option(metavar="IDS", help="Leave out items: 'POST,gift_*'.")] = None,
    credit: Annotated[str, Option(help="Whose data this is, for the leaderboard's pages.")] = "",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier import at --to.")] = False,
    item: Annotated[str | None, Option(metavar="HEADER", help="The item's id.")] = None,
    order: Annotated[str | None, Option(metavar="HEADER", help="The order's id.")] = None,
    user: Annotated[str | None, Option(metavar="HEADER", help="The customer's id.")] = None,
    time: Annotated[str | None, Option(metavar="HEADER", help="When it was bought.")] = None,
    quantity: Annotated[str | None, Option(metavar="HEADER", help="How many. Zero or less is a return.")] = None,
    title: Annotated[str | None, Option(metavar="HEADER", help="The item's title.")] = None,
    category: Annotated[str | None, Option(metavar="HEADER", help="The item's category.")] = None,
    image: Annotated[str | None, Option(metavar="HEADER", help="The item's image, as a path or URL.")] = None,
    bundle: Annotated[str | None, Option(metavar="HEADER", help="The bundle's id, in --bundles.")] = None,
    catalogue_item: Annotated[str | None, Option(metavar="HEADER", help="The item's id, in --catalogue.")] = None,
    bundles_item: Annotated[str | None, Option(metavar="HEADER", help="The item's id, in --bundles.")] = None,
    date_order: Annotated[DateOrder | None, Option(help="How to read a date such as 01/02/2024.")] = None,
    time_unit: Annotated[TimeUnit | None, Option(help="What a numeric time counts.")] = None,
    encoding: Annotated[str, Option(help="The encoding of the orders, such as cp1252 or utf-16.")] = "utf-8",
    catalogue_encoding: Annotated[str, Option(help="The encoding of the catalogue.")] = "utf-8",
    bundles_encoding: Annotated[str, Option(help="The encoding of the bundles.")] = "utf-8",
    sheet: Annotated[str | None, Option(help="The workbook's sheet of orders.")] = None,
    catalogue_sheet: Annotated[str | None, Option(help="The workbook's sheet of items.")] = None,
    bundles_sheet: Annotated[str | None, Option(help="The workbook's sheet of bundles.")] = None,
) -> None:
    """Turn a shop's export into a dataset folder, and report what was kept and dropped."""
    from bench.data.importing import Export, import_export

    headers = {"item_id": item, "order_id": order, "user_id": user, "timestamp": time, "quantity": quantity}
    headers |= {"title": title, "category": category, "image": image, "bundle_id": bundle}
    export = Export(
        orders,
        catalogue,
        bundles,
        {column: header for column, header in headers.items() if header is not None},
        catalogue_item,
        bundles_item,
        ReadOptions(encoding, sheet, date_order, time_unit, flag_prefix="--"),
        ReadOptions(catalogue_encoding, catalogue_sheet, flag_prefix="--catalogue-"),
        ReadOptions(bundles_encoding, bundles_sheet, flag_prefix="--bundles-"),
    )
    _show(import_export(export, to, exclude_items=_listed(exclude_items or []), credit=credit, overwrite=overwrite))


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
