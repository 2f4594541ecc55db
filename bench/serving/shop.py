"""The products that a served model answers about, with their vectors and their orders."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bench.arguments import words
from bench.data.folder import read_items
from bench.data.tables import clean_ids, read_table
from bench.protocol.corpus import as_items
from bench.protocol.relations import keep_rows
from bench.runs.experiment import Experiment
from bench.runs.progress import say
from bench.serving.embedded import Embedded, EmbeddedFile
from bench.serving.kinds import Kinds
from bench.serving.orders import Orders
from bench.serving.training import Served, Training
from methods.context import Report
from methods.corpus import Array, Interactions, Items
from methods.embeddings import Embeddings
from methods.errors import UserError

type Stock = Path | str | Iterable[str]
"""The path of a table with the column `item_id`, or the ids."""
LIGHT_BYTES = 2**30


@dataclass(frozen=True)
class Assortment:
    """What to serve. The calling process reads the user's files, so that a mistake in them costs no time."""

    training: Training
    in_stock: Array | None = None
    new_items: pd.DataFrame | None = None

    @classmethod
    def read(
        cls, experiment: Experiment, training: Training, in_stock: Stock | None, new_items: str | Path | None = None
    ) -> Assortment:
        if isinstance(in_stock, Path | str):
            in_stock = read_table(Path(in_stock), ["item_id"], catalogue=True)["item_id"]
        stock = None if in_stock is None else clean_ids(pd.Series(words(in_stock), dtype=str)).to_numpy(object)
        return cls(training, stock, read_new_items(new_items, experiment))


def read_new_items(path: str | Path | None, experiment: Experiment) -> pd.DataFrame | None:
    if path is None:
        return None
    if not experiment.plan.entry.cold:
        raise UserError(
            f"'{experiment.method}' needs an item's own purchases, so it cannot embed new items. See `bench list`."
        )
    return read_items(Path(path))


@dataclass(frozen=True)
class Shop:
    """Products are given as rows of `item_ids`, `items` and `embeddings`."""

    served: Served
    item_ids: pd.Index
    items: Items
    embeddings: Embeddings
    training_log: Interactions
    candidates: Array
    """Those that are in stock and have a vector."""
    positions: Array
    """Each one's position in the catalogue. New items follow its end."""

    @classmethod
    def stored(cls, experiment: Experiment, assortment: Assortment) -> Shop | None:
        """From the cache alone, if that is light work. No method fits or embeds, so any process may call this."""
        served = Served(experiment, assortment.training)
        if assortment.new_items is None and (whole := EmbeddedFile(served).read(LIGHT_BYTES)):
            return cls._of_whole(served, whole, assortment)
        return None

    @classmethod
    def open(cls, experiment: Experiment, report: Report, assortment: Assortment, seeds: Array | None = None) -> Shop:
        """For a job. Where the ids of all `seeds` are known beforehand, only they and the stock are embedded."""
        served = Served(experiment, assortment.training)
        file = EmbeddedFile(served) if assortment.new_items is None else None
        if file and (whole := file.read()):
            return cls._of_whole(served, whole, assortment)
        item_ids, items = _products(served, assortment.new_items)
        in_stock, model = _in_stock(assortment, item_ids), served.model(report)
        needed = np.arange(len(items)) if seeds is None else np.union1d(in_stock, rows_of(seeds, item_ids))
        log = served.trial.corpus.interactions
        embedded = Embedded(item_ids[needed], items[needed], model.embed(items[needed]), log)
        if file and len(needed) == len(items):
            file.write(embedded, model.context)
        return cls._of(served, embedded, in_stock, needed)

    @classmethod
    def _of_whole(cls, served: Served, whole: Embedded, assortment: Assortment) -> Shop:
        return cls._of(served, whole, _in_stock(assortment, whole.item_ids), np.arange(len(whole.items)))

    @classmethod
    def _of(cls, served: Served, embedded: Embedded, in_stock: Array, positions: Array) -> Shop:
        candidates = np.flatnonzero(np.isin(positions, in_stock) & embedded.embeddings.present)
        if not len(candidates):
            raise UserError(
                f"'{served.experiment.method}' has no vector for any of the candidates. "
                "Try a method that reads other inputs."
            )
        return cls(served, embedded.item_ids, embedded.items, embedded.embeddings, embedded.log, candidates, positions)

    @cached_property
    def kinds(self) -> Kinds:
        return Kinds(self.items)

    @cached_property
    def orders(self) -> Orders:
        """The orders that the model could train on."""
        log = self.served.catalogue.interactions
        return Orders.of(keep_rows(log, ~log.from_bundle), self.positions)

    @property
    def best_sellers(self) -> Array:
        """The candidates, by falling sales."""
        return self.candidates[np.argsort(-self.orders.sales[self.candidates], kind="stable")]


def rows_of(item_ids: Array, known: pd.Index) -> Array:
    rows = known.get_indexer(item_ids)
    if (rows < 0).any():
        raise UserError(
            f"{some(item_ids[rows < 0])} not in the catalogue. Use the dataset's own item ids, or give --new-items."
        )
    return rows


def some(names: Iterable[str]) -> str:
    """A few of the names, and the verb that goes with them."""
    listed = list(dict.fromkeys(names))
    more = f" and {len(listed) - 3:,} more" if len(listed) > 3 else ""
    return f"{', '.join(map(repr, listed[:3]))}{more} {'is' if len(listed) == 1 else 'are'}"


def _products(served: Served, new_items: pd.DataFrame | None) -> tuple[pd.Index, Items]:
    trial = served.trial
    item_ids, items = trial.catalogue.item_ids, trial.items(np.arange(len(trial.numbers)))
    if new_items is not None:
        new_ids, new = new_items["item_id"], as_items(new_items, first_id=len(trial.corpus))
        if (known := new_ids.isin(item_ids)).any():
            raise UserError(f"{some(new_ids[known])} in the catalogue already. List only new products in --new-items.")
        item_ids = np.append(item_ids, new_ids.to_numpy(object))
        items = Items(*(np.append(getattr(items, each.name), getattr(new, each.name)) for each in fields(Items)))
    return pd.Index(item_ids, dtype=object), items


def _in_stock(assortment: Assortment, known: pd.Index) -> Array:
    if (item_ids := assortment.in_stock) is None:
        return np.arange(len(known))
    found = known.get_indexer(item_ids)
    if not (found >= 0).any():
        raise UserError("No item in stock is in the catalogue. Use the dataset's own item ids.")
    if (found < 0).any():
        say(f"In stock, {some(item_ids[found < 0])} not in the catalogue, and left out.")
    return np.unique(found[found >= 0])
