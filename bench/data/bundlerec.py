"""BundleRec's own layout, with whatever `bench data fetch` has added to it."""

import html
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data import published
from bench.data.assemble import assemble, positions
from bench.data.catalogue import CONTENT, one_row_per_item, read_catalogue
from bench.data.options import ReadOptions
from bench.data.tables import read_table
from bench.dataset import Dataset
from bench.errors import DataError

# Dead links and gaps in the metadata keep any fetched copy short of every item.
COMPLETE_SHARE = 0.5


def load_bundlerec(name: str, folder: Path) -> Dataset:
    if missing := [file for file in published.FILES if not (folder / file).is_file()]:
        raise DataError(f"{folder} lacks {', '.join(missing)}. Copy BundleRec's files of these names there.")
    notes: list[str] = []
    items = _read_items(folder, notes)
    bundles = read_table(folder / published.BUNDLES, ["bundle_id", "item_id"])
    buyers = read_table(folder / published.BUNDLE_USERS, ["bundle_id", "user_id"]).drop_duplicates("bundle_id")
    bundles["user_id"] = _look_up(bundles["bundle_id"], buyers["bundle_id"], buyers["user_id"])
    # Rows appended from user_item.csv bring a third cell, even where this file has no timestamps.
    log = read_table(
        folder / published.LOG, ["user_id", "item_id"], ["timestamp"], allow_blank=True, allow_extra_cells=True
    )
    dataset = assemble(name, items, bundles, log, ReadOptions())
    log_is_published = published.is_published(folder / published.LOG)
    return replace(
        dataset,
        notes=(published.CREDIT, *_differences(dataset, folder, log_is_published), *notes, *dataset.notes),
        incomplete=_incomplete(dataset, log_is_published),
    )


def category_text(paths: Iterable[Iterable[str]]) -> str:
    """Paths of levels as `A > B | C > D`."""
    return " | ".join(" > ".join(html.unescape(level).strip() for level in path) for path in paths)


def parse_categories(raw: str) -> str:
    """`[[A,B],[C,D]]` has no quotes. A comma that a space follows is part of a name, as in `Coffee, Tea & Cocoa`."""
    return category_text(re.split(r",(?! )", path) for path in re.findall(r"\[([^\[\]]+)\]", raw))


def _read_items(folder: Path, notes: list[str]) -> pd.DataFrame:
    items = one_row_per_item(read_table(folder / published.CATALOGUE, ["item_id"]), notes)
    for column, name, decode in (
        ("title", published.TITLES, html.unescape),
        ("category", published.CATEGORIES, parse_categories),
    ):
        table = read_table(folder / name, ["item_id", column], allow_blank=True)
        items[column] = _look_up(items["item_id"], table["item_id"], table[column].map(decode))
    if (folder / published.FETCHED_ITEMS).is_file():
        fetched = read_catalogue(folder / published.FETCHED_ITEMS, None, notes)
        for column in CONTENT:
            added = _look_up(items["item_id"], fetched["item_id"], fetched[column])
            items[column] = items[column].mask(items[column] == "", added.to_numpy())
    return items


def _look_up(ids: pd.Series, keys: pd.Series, values: pd.Series) -> pd.Series:
    found = values.astype(str).array.take(positions(ids, keys), allow_fill=True, fill_value="")
    return pd.Series(found, index=ids.index)


def _differences(dataset: Dataset, folder: Path, log_is_published: bool) -> list[str]:
    """How this copy differs from the data of the paper."""
    items, total = dataset.items, len(dataset.items)
    titles, images = (items["title"] != "").sum(), (items["image"] != "").sum()
    notes = []
    if images < total:
        notes.append(f"Only {images:,} of {total:,} items have an image." if images else "This copy has no images.")
    if titles < total:
        notes.append(f"Only {titles:,} of {total:,} items have a title.")
    if log_is_published:
        notes.append("The log is the published one, by its git blob id.")
    else:
        untimed = ", and it has no timestamps" if dataset.log["time"].isna().all() else ""
        notes.append(f"The log is not the published one, by its git blob id{untimed}.")
    others = [name for name in published.FILES if name != published.LOG]
    if changed := [name for name in others if not published.is_published(folder / name)]:
        notes.append(f"These files differ from the published ones: {', '.join(changed)}.")
    return notes


def _incomplete(dataset: Dataset, log_is_published: bool) -> str:
    has_image = (dataset.items["image"] != "").to_numpy()
    lacks = []
    if has_image.mean() < COMPLETE_SHARE:
        on_bundles = has_image[np.unique(dataset.bundles["item"])].mean() >= COMPLETE_SHARE
        lacks.append("the images of items outside its bundles" if on_bundles else "its images")
    flags = " --images all" if lacks else ""
    if not log_is_published:
        lacks.append("the published log")
        flags += " --replace"
    if not lacks:
        return ""
    domain = dataset.name if dataset.name in published.BUNDLEREC else "DOMAIN"
    return f"{dataset.name} lacks {' and '.join(lacks)}. To complete it, run `bench data fetch {domain}{flags}`."
