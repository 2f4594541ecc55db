"""The plain dataset folder: items, bundles and, if there is a log, interactions."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.data.assemble import assemble
from bench.data.catalogue import read_catalogue
from bench.data.layout import table_files
from bench.data.manifest import Manifest
from bench.data.options import ReadOptions
from bench.data.tables import read_table
from bench.data.tables.header import header_key
from bench.data.tables.times import parse_times
from bench.dataset import Dataset
from bench.errors import DataError

logger = logging.getLogger(__name__)

SOURCES = ("user_id", "order_id")
IMPORTED_SPLIT = re.compile(r"from (\d{4}-\d\d-\d\d \d\d:\d\d) on\. The log ends before them\.")
"""Folders that release 0.1 imported give the bundles' time in this note alone, with its seconds cut off."""


def load_folder(name: str, folder: Path) -> Dataset:
    manifest = Manifest.read(folder)
    notes = [note for note in (manifest.credit, *manifest.notes) if note]
    items = read_catalogue(_table(folder, "items"), manifest.options("items"), notes)
    bundles = _read_bundles(folder, manifest)
    log_options = manifest.options("interactions")
    log, later_log = (_read_log(folder, table, log_options) for table in ("interactions", "later_interactions"))
    dataset = assemble(name, items, bundles, log, log_options, later_log)
    # Release 0.1 said in a note alone that the bundles are orders.
    curated = manifest.curated and not any(note.startswith("The bundles are the orders of") for note in notes)
    return replace(dataset, notes=(*notes, *dataset.notes), synthetic=manifest.synthetic, curated=curated)


def read_items(path: Path, options: ReadOptions | None = None) -> pd.DataFrame:
    """A file of items on its own, with the columns of `Dataset.items`. What is left out is logged as a warning."""
    notes: list[str] = []
    items = read_catalogue(path, options, notes)
    for note in notes:
        logger.warning("%s: %s", path.name, note)
    return items


def _read_bundles(folder: Path, manifest: Manifest) -> pd.DataFrame:
    options = manifest.options("bundles")
    bundles = read_table(_table(folder, "bundles"), ["bundle_id", "item_id"], [*SOURCES, "timestamp"], options=options)
    # Only this very name counts: a curated bundle's `date` or `created at` need not be the time of a purchase.
    if header_key(bundles.attrs["headers"].get("timestamp", "")) == "timestamp":
        return bundles.assign(time=parse_times(bundles, options))
    if split := IMPORTED_SPLIT.search("\n".join(manifest.notes)):
        return bundles.assign(time=(pd.Timestamp(split[1]) + pd.Timedelta(minutes=1)).timestamp())
    return bundles


def _read_log(folder: Path, table: str, options: ReadOptions) -> pd.DataFrame | None:
    if not table_files(folder, table):
        return None
    path = _table(folder, table)
    log = read_table(path, ["item_id"], [*SOURCES, "timestamp"], options=options)
    if not any(column in log for column in SOURCES):
        raise DataError(f"{path} has no column 'user_id' or 'order_id'. Add one: it tells which purchases go together.")
    return log


def _table(folder: Path, table: str) -> Path:
    files = table_files(folder, table)
    if not files:
        raise DataError(
            f"{folder} has no {table}.csv. A dataset folder needs items.csv and bundles.csv; "
            "`bench data import` makes one from a list of orders."
        )
    if len(files) > 1:
        raise DataError(f"{folder} has both {files[0].name} and {files[1].name}. Keep one of them.")
    return files[0]
