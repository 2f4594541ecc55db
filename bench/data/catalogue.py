"""A table of items: one row per id, and images that exist."""

import os
from pathlib import Path

import pandas as pd

from bench.data.options import ReadOptions
from bench.data.tables import read_table
from bench.data.tables.values import MAX_TEXT, place
from bench.data.wording import count, examples
from bench.errors import DataError

CONTENT = ("title", "category", "image")
COLUMNS = ("item_id", *CONTENT)
URL = r"(?i:https?)://"


def read_catalogue(path: Path, options: ReadOptions | None, notes: list[str]) -> pd.DataFrame:
    """The columns of `Dataset.items`. What was left out is added to `notes`."""
    items = one_row_per_item(read_table(path, ["item_id"], CONTENT, options=options, catalogue=True), notes)
    items = shortened(items, notes)
    items["image"] = existing_images(items, path.parent, notes)
    return items


def one_row_per_item(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    path = table.attrs["path"]
    if table.empty:
        raise DataError(f"{path} lists no items. It needs one row per item under its header.")
    items = table.assign(**{column: "" for column in CONTENT if column not in table})[list(COLUMNS)]
    repeated = items["item_id"].duplicated()
    if repeated.any():
        versions = items[items["item_id"].isin(items["item_id"][repeated])].drop_duplicates()
        conflicts = versions[versions["item_id"].duplicated(keep=False)]
        if len(conflicts):
            first = conflicts[conflicts["item_id"] == conflicts["item_id"].iloc[0]]
            column = next(column for column in CONTENT if first[column].iloc[0] != first[column].iloc[1])
            raise DataError(
                f"{place(table, first.index[1])}: the item '{first['item_id'].iloc[0]}' has another {column} than in "
                f"{place(table, first.index[0])}. Keep one row for each of: {examples(conflicts['item_id'])}."
            )
        notes.append(f"Left out {count(repeated.sum(), 'catalogue row')} repeating an earlier row exactly.")
    items = items[~repeated].reset_index(drop=True)
    items.attrs = {}
    return items


def shortened(items: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for column in ("title", "category"):
        if (long := items[column].str.len() > MAX_TEXT).any():
            ids = examples(items["item_id"][long])
            notes.append(f"Cut the {column} to {MAX_TEXT:,} characters for {count(long.sum(), 'item')}: {ids}.")
            items = items.assign(**{column: items[column].str[:MAX_TEXT].str.rstrip()})
    return items


def existing_images(items: pd.DataFrame, folder: Path, notes: list[str]) -> pd.Series:
    """Absolute paths for the `image` column, which is relative to `folder`. Blank where there is no such file."""
    remote = items["image"].str.match(URL)
    local = (items["image"] != "") & ~remote
    # Path objects would take minutes for millions of items.
    base = str(folder.resolve())
    paths = (os.path.normpath(os.path.join(base, name)) for name in items["image"][local].str.replace("\\", "/"))  # noqa: PTH118
    images = pd.Series("", index=items.index, dtype=str)
    if local.any():
        images[local] = [path if os.path.isfile(path) else "" for path in paths]  # noqa: PTH113
    if (missing := local & (images == "")).any():
        ids = examples(items["item_id"][missing])
        notes.append(f"The image file is missing for {count(missing.sum(), 'item')}: {ids}.")
    if remote.any():
        notes.append(
            f"The image is a web address, and is not used, for {count(remote.sum(), 'item')}. "
            "`bench data import --catalogue` downloads such images."
        )
    return images
