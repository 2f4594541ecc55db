"""Adds Amazon's titles, categories and images to a BundleRec domain."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data import published
from bench.data.fetch.images import WORKERS, Outcome, fetch_images, image_file, summarise
from bench.data.fetch.metadata import FILE_NAMES, download_metadata, read_metadata
from bench.data.fetch.transfer import Downloader, Patience, writing_to
from bench.data.options import ImageScope
from bench.data.published import bundlerec_folder
from bench.data.tables import read_table, write_table
from bench.data.wording import count
from bench.errors import DataError
from cirp.files import atomic_path, digest_path


def fetch_content(
    domain: str,
    data_dir: Path,
    scope: ImageScope,
    *,
    workers: int = WORKERS,
    retry_failed: bool = False,
    mirrors: Sequence[str] | None = None,
    patience: Patience | None = None,
) -> list[str]:
    """Fetch text for every item and images for those in `scope`, and return a report. The domain must be there."""
    folder = bundlerec_folder(domain, data_dir)
    table = folder / published.FETCHED_ITEMS
    images = table.parent / "images"
    report: list[str] = []
    with writing_to(table.parent), Downloader(patience) as downloader:
        items = _described_items(folder, table.parent / FILE_NAMES[domain], downloader, mirrors, report)
        chosen = items
        if scope is ImageScope.BUNDLES:
            chosen = items[items["item_id"].isin(read_table(folder / published.BUNDLES, ["item_id"])["item_id"])]
        urls = chosen["url"][chosen["url"] != ""].tolist()
        outcomes = fetch_images(urls, images, downloader, workers=workers, retry_failed=retry_failed)
        # Images from an earlier, wider fetch stay in the table.
        names = map(image_file, items["url"])
        items["image"] = [f"{images.name}/{name}" if (images / name).is_file() else "" for name in names]
        with atomic_path(table) as scratch:
            write_table(items[["item_id", "title", "category", "image"]], scratch)
    report.append(f"Amazon has a title for {(items['title'] != '').sum():,} of {count(len(items), 'item')}.")
    report.append(
        f"Images of {count(len(chosen), 'item')}: {summarise(outcomes[url] for url in urls)}, "
        f"no address: {len(chosen) - len(urls):,}."
    )
    if Outcome.UNREACHABLE in outcomes.values():
        raise DataError(
            f"{' '.join(report)} All this is saved. "
            "Check the connection, and run the command again to try the unreachable images."
        )
    return report


def _described_items(
    folder: Path, metadata: Path, downloader: Downloader, mirrors: Sequence[str] | None, report: list[str]
) -> pd.DataFrame:
    """The catalogue with what the metadata says of each item. Reading that takes minutes, so it is done once."""
    extract = metadata.with_name(f"extract-{digest_path(folder / published.CATALOGUE)[:12]}.parquet")
    if not extract.is_file():
        if not metadata.is_file():
            download_metadata(downloader, metadata, mirrors)
        items = read_table(folder / published.CATALOGUE, ["item_id", "source_id"])
        products, unreadable = read_metadata(metadata, set(items["source_id"]))
        if products.empty:
            raise DataError(f"{metadata} describes none of this domain's items. Delete it, and fetch the right file.")
        if unreadable:
            report.append(f"Could not read {count(unreadable, 'line')} of the metadata.")
        with atomic_path(extract) as scratch:
            items.merge(products, how="left", left_on="source_id", right_on="asin").fillna("").to_parquet(scratch)
    return read_table(extract, ["item_id"], ["title", "category", "url"])
