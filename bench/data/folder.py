"""The plain dataset folder: items, bundles and, if there is a log, interactions."""

import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.data.assemble import assemble
from bench.data.catalogue import read_catalogue
from bench.data.manifest import Manifest
from bench.data.options import ReadOptions
from bench.data.source import Source, table_files
from bench.data.tables import read_table
from bench.dataset import Dataset
from bench.errors import DataError

logger = logging.getLogger(__name__)

SOURCES = ("user_id", "order_id")


def load_folder(source: Source) -> Dataset:
    manifest = Manifest.read(source.folder)
    notes = [note for note in (manifest.credit, *manifest.notes) if note]
    items = read_catalogue(_table(source.folder, "items"), manifest.options("items"), notes)
    bundles = read_bundles(_table(source.folder, "bundles"), manifest.options("bundles"))
    log_options = manifest.options("interactions")
    log = _read_log(source.folder, log_options) if table_files(source.folder, "interactions") else None
    dataset = assemble(source.name, items, bundles, log, log_options)
    return replace(dataset, notes=(*notes, *dataset.notes), synthetic=manifest.synthetic)


def read_items(path: Path, options: ReadOptions | None = None) -> pd.DataFrame:
    """A file of items on its own, with the columns of `Dataset.items`. What is left out is logged as a warning."""
    notes: list[str] = []
    items = read_catalogue(path, options, notes)
    for note in notes:
        logger.warning("%s: %s", path.name, note)
    return items


def read_bundles(path: Path, options: ReadOptions | None = None) -> pd.DataFrame:
    return read_table(path, ["bundle_id", "item_id"], SOURCES, options=options)


def _read_log(folder: Path, options: ReadOptions) -> pd.DataFrame:
    path = _table(folder, "interactions")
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
