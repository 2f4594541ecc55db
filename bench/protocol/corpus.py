"""Builds what a method may train on: shuffled, renumbered, and without bundles, their sources or cold items."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bench.dataset import Dataset
from bench.errors import DataError
from bench.protocol.audit import Audit, audit
from bench.protocol.relations import arrange, hash_groups, hash_times, keep_rows, places, relate
from cirp.files import digest_path
from methods.corpus import Array, Corpus, Interactions, Items, Relations
from methods.storage import digest

LARGEST_BUNDLE = 1_000
HashImages = Callable[[Array], list[str]]


@dataclass(frozen=True)
class Catalogue:
    """A dataset in the harness's shuffled order. Items are given by their position in that order."""

    dataset: Dataset
    hash_images: HashImages | None = None
    """A quicker way to `image_digests`."""

    @cached_property
    def _rows(self) -> Array:
        # Hashing the ids gives one order whatever the order of the files' rows.
        return np.argsort(_hash_ids(self.dataset.items["item_id"].to_numpy(object), "item-order"), kind="stable")

    @cached_property
    def positions(self) -> Array:
        """The position of each row of the dataset's items."""
        return places(self._rows)

    @cached_property
    def item_ids(self) -> Array:
        return self.dataset.items["item_id"].to_numpy(object)[self._rows]

    @cached_property
    def items(self) -> Items:
        return as_items(self.dataset.items.iloc[self._rows], hash_images=self.hash_images)

    @cached_property
    def bundles(self) -> pd.DataFrame:
        """The bundles to test on, numbered from 0 by a hash of their content."""
        bundles = self.dataset.bundles
        bundles = bundles[bundles.groupby("bundle")["item"].transform("size") <= LARGEST_BUNDLE]
        if bundles.empty:
            raise DataError(
                f"Every bundle of '{self.dataset.name}' has more than {LARGEST_BUNDLE:,} items, which is the limit. "
                "Check that `bundle_id` is the column that tells the bundles apart."
            )
        bundles = bundles.assign(item=self.positions[bundles["item"]])
        return bundles.assign(bundle=_shuffled_numbers(bundles)).sort_values(["bundle", "item"], ignore_index=True)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The dataset's notes, and those on bundles of an unusual size."""
        notes = list(self.dataset.notes)
        sizes = np.bincount(self.bundles["bundle"])
        if left_out := self.dataset.bundles["bundle"].nunique() - len(sizes):
            notes.append(
                f"Bundles of more than {LARGEST_BUNDLE:,} items are not tested, since each item is a query and they "
                f"would outweigh the others. This leaves out {left_out:,}."
            )
        if sizes.max() > max(sizes.sum() / 10, 10 * np.median(sizes)):
            notes.append(f"One bundle of {sizes.max():,} items makes {sizes.max() / sizes.sum():.0%} of the queries.")
        return tuple(notes)

    @cached_property
    def log(self) -> pd.DataFrame:
        """The log without the purchases that the bundles were made from."""
        log = self.dataset.log[~source_purchases(self.dataset)]
        return log.assign(item=self.positions[log["item"]])

    @cached_property
    def audit(self) -> Audit:
        return audit(arrange(self.log), self.bundles, len(self.item_ids))

    @property
    def interactions(self) -> Interactions:
        """The arranged log, also without the copies of bundles that the audit found."""
        return self.audit.log

    def cold_items(self, fraction: float) -> Array:
        """Marks a fixed share of the bundle items."""
        members = np.unique(self.bundles["item"])
        order = np.argsort(_hash_ids(self.item_ids[members], "cold-split"), kind="stable")
        cold = np.zeros(len(self.item_ids), dtype=bool)
        cold[members[order[: int(np.ceil(fraction * len(members)))]]] = True
        return cold

    def corpus(self, cold: Array) -> Corpus:
        numbers = np.cumsum(~cold) - 1
        log = keep_rows(self.interactions, ~cold[self.interactions.items])
        log = replace(log, items=numbers[log.items])
        items = replace(self.items[~cold], ids=numbers[~cold])
        return Corpus(items, log, relate(log, len(items)), np.zeros(len(items), dtype=np.int64))


def source_purchases(dataset: Dataset) -> Array:
    """Marks the log's rows that a bundle was made from: its order, or else its user's purchases of its items."""
    log, bundles, count = dataset.log, dataset.bundles, len(dataset.items)
    in_order = (log["order"] >= 0).to_numpy()

    def bought_by_owner(of: pd.DataFrame) -> Array:
        known = of[of["user"] >= 0]
        purchases = log["user"].astype(np.int64) * count + log["item"]
        return purchases.isin(known["user"].astype(np.int64) * count + known["item"]).to_numpy()

    # Where both sides name the order, the same user's other orders are signal and stay.
    by_order = log["order"].isin(bundles["order"]).to_numpy() | bought_by_owner(bundles[bundles["order"] < 0])
    return np.where(in_order, by_order, bought_by_owner(bundles))


def as_items(table: pd.DataFrame, first_id: int = 0, hash_images: HashImages | None = None) -> Items:
    titles, categories, images = (table[column].to_numpy(object) for column in ("title", "category", "image"))
    digests = np.full(len(table), "", dtype=object)
    if len(shown := np.flatnonzero(images != "")):
        digests[shown] = (hash_images or image_digests)(images[shown])
    return Items(first_id + np.arange(len(table)), titles, categories, images, digests)


def join(corpora: Sequence[Corpus]) -> Corpus:
    """One corpus for joint pre-training. The datasets share no item, user or basket."""
    if len(corpora) == 1:
        return corpora[0]
    parts, items, users, baskets = [], 0, 0, 0
    for corpus in corpora:
        log = corpus.interactions
        log = replace(log, items=log.items + items, users=log.users + users, baskets=log.baskets + baskets)
        relations = replace(corpus.relations, pairs=corpus.relations.pairs + items)
        parts.append((replace(corpus.items, ids=corpus.items.ids + items), log, relations))
        items += len(corpus)
        users, baskets = log.users.max(initial=users - 1) + 1, log.baskets.max(initial=baskets - 1) + 1

    def columns(position: int, table: type) -> list[Array]:
        return [np.concatenate([getattr(part[position], column.name) for part in parts]) for column in fields(table)]

    domains = np.repeat(np.arange(len(corpora)), [len(corpus) for corpus in corpora])
    return Corpus(
        Items(*columns(0, Items)), Interactions(*columns(1, Interactions)), Relations(*columns(2, Relations)), domains
    )


def content_key(items: Items, log: Interactions) -> str:
    """A digest of everything that a method can read, images by their bytes and not their place."""
    return digest(items.ids, items.titles, items.categories, items.image_digests, *vars(log).values())


def _shuffled_numbers(bundles: pd.DataFrame) -> Array:
    """A new number for each row's bundle. Bundles of the same items are told apart by their time and their user."""
    numbers, users = pd.factorize(bundles["bundle"])[0], bundles["user"].to_numpy(np.int64)
    content = hash_groups(numbers, bundles["item"].to_numpy(np.int64))
    user_hashes = np.where(users >= 0, hash_groups(users + 1, content[numbers])[users + 1], 0)
    source = hash_groups(numbers, user_hashes ^ hash_times(bundles["time"].to_numpy(np.float64)))
    return places(np.lexsort((source, content)))[numbers]


def _hash_ids(item_ids: Array, purpose: str) -> Array:
    return pd.util.hash_array(item_ids, hash_key=purpose.ljust(16), categorize=False)


def image_digests(paths: Array) -> list[str]:
    def of(path: Path) -> str:
        try:
            return digest_path(path)[:32]
        except OSError as error:
            cure = "Restore it or remove it, and try again."
            raise DataError(f"The image {path} cannot be read ({error.strerror}). {cure}") from None

    with ThreadPoolExecutor(8) as pool:
        batches = pool.map(lambda batch: [of(Path(path)) for path in batch], np.array_split(paths, 64))
        return [value for batch in batches for value in batch]
