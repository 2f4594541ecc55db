"""`bench data import` as a function."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data.catalogue import one_row_per_item
from bench.data.fetch.images import JOURNAL
from bench.data.fetch.transfer import Patience
from bench.data.folder import SOURCES
from bench.data.importing.bundles import Split, curated_bundles, hold_out_latest
from bench.data.importing.export import Export, paths
from bench.data.importing.images import anchored, download_images, place_images
from bench.data.importing.items import gather_items
from bench.data.importing.lines import excluded_ids, once_per_order, purchases
from bench.data.importing.reader import Reader, Tables
from bench.data.importing.target import Target
from bench.data.layout import TABLES
from bench.data.manifest import Manifest
from bench.data.progress import progress_bar
from bench.data.tables import write_table
from bench.data.wording import count
from bench.errors import DataError


def import_export(
    export: Export,
    to: Path,
    *,
    exclude_items: Sequence[str] = (),
    split: Split | None = None,
    credit: str = "",
    overwrite: bool = False,
    patience: Patience | None = None,
) -> list[str]:
    """Write a dataset folder, and return a report of what was kept and dropped. The folder's notes repeat it."""
    folder = to.expanduser().resolve()
    staging = folder.parent / f".{folder.name}-images"
    target = Target(folder, export.files(), overwrite)
    try:
        target.check()
        with progress_bar("Reading the export"):
            notes: list[str] = []
            tables = Reader(export, notes).read()
            items, bundles, log, later_log = _convert(export, tables, exclude_items, split or Split(), notes)
        downloaded = download_images(items, staging, patience, notes)
        with target.replacing() as scratch:
            items["image"] = place_images(items, downloaded, staging, scratch, notes)
            with progress_bar("Writing the dataset"):
                for name, table in zip(TABLES, (items, bundles, log, later_log), strict=True):
                    if len(table):
                        write_table(table, scratch / f"{name}.csv")
            curated = export.bundles is not None
            Manifest(credit=credit, notes=notes, curated=curated, candidates="catalogue").write(scratch)
    except OSError as error:
        raise DataError(
            f"Cannot write {folder}: {error}. Free some space, or name another folder with --to."
        ) from error
    if (staging / JOURNAL).is_file():
        shutil.rmtree(staging, ignore_errors=True)
    titles, images = ((items[column] != "").sum() for column in ("title", "image"))
    kept = (
        f"Kept {count(len(items), 'item')} ({titles:,} with a title, {images:,} with an image), "
        f"{count(bundles['bundle_id'].nunique(), 'bundle')} of {len(bundles):,} rows, and {count(len(log), 'log row')}."
    )
    hints = [] if titles else ["No column gives titles, which the text methods need. Repeat --title to join several."]
    return [*tables.readings, *notes, *hints, kept]


def _convert(
    export: Export, tables: Tables, exclude_items: Sequence[str], split: Split, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The folder's items, bundles, log and later log."""
    lines, catalogue, curated = tables.lines, tables.catalogue, tables.bundles
    ids = pd.concat([table["item_id"] for table in (lines, catalogue, curated) if table is not None])
    excluded = excluded_ids(ids, exclude_items, notes)
    if orders := paths(export.orders):
        lines = anchored(purchases(lines, excluded, export.orders_options, notes), orders)
    if catalogue is not None:
        catalogue = anchored(one_row_per_item(catalogue, notes), paths(export.catalogue))
        catalogue = catalogue[~catalogue["item_id"].isin(excluded)]
    items = gather_items(lines, catalogue, notes)
    lines = once_per_order(lines[[column for column in (*SOURCES, "item_id", "timestamp") if column in lines]], notes)
    if curated is None:
        bundles, log, later_log = hold_out_latest(lines, split, notes)
    else:
        bundles, log, later_log = curated_bundles(curated, items, excluded, split, notes), lines, lines[:0]
    return items, _with_dates(bundles), _with_dates(log), _with_dates(later_log)


def _with_dates(table: pd.DataFrame) -> pd.DataFrame:
    if "timestamp" not in table:
        return table
    return table.assign(timestamp=pd.to_datetime((table["timestamp"] * 1000).round(), unit="ms"))
