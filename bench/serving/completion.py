"""Completing partial bundles from the catalogue."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bench.arguments import words
from bench.data.tables import clean_ids, read_table
from bench.evaluate.best import best_candidates
from bench.runs.experiment import Experiment
from bench.runs.progress import say
from bench.runs.setup import Options
from bench.serving.search import quickest_search
from methods.context import Report
from methods.corpus import Array
from methods.errors import UserError
from methods.validation import Queries


def complete(
    dataset: str | Path,
    method: str,
    items: str | Iterable[str] | None = None,
    *,
    bundles: Path | str | Mapping[str, Iterable[str]] | None = None,
    in_stock: Path | str | Iterable[str] | None = None,
    k: int = 10,
    seed: int = 0,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """The `k` best completions of `items`, or of each of `bundles`: `bundle_id`, `rank`, `item_id`, `title`, `score`.

    `bundles` and `in_stock` may be paths of tables. Items without a vector are never suggested.
    """
    if k < 1:
        raise UserError(f"k is {k}. Ask for 1 or more completions.")
    asked, stock = _partial_bundles(items, bundles), None if in_stock is None else _stock_list(in_stock)
    return Experiment.warm(method, dataset, seed, **options).do(partial(_complete, asked=asked, stock=stock, k=k))


def _complete(experiment: Experiment, report: Report, asked: pd.DataFrame, stock: Array | None, k: int) -> pd.DataFrame:
    trial = experiment.task.trial
    catalogue = trial.catalogue
    index = pd.Index(catalogue.item_ids)
    seeds = index.get_indexer(asked["item_id"])
    if (seeds < 0).any():
        raise UserError(f"{_some(asked['item_id'][seeds < 0])} not in the catalogue. Use the dataset's own item ids.")
    candidates = np.arange(len(index)) if stock is None else _in_catalogue(stock, index)

    embedded = np.union1d(candidates, seeds)
    embeddings = experiment.model(report).embed(trial.items(embedded))
    numbers, bundle_ids = pd.factorize(asked["bundle_id"])
    seeds = np.searchsorted(embedded, seeds)[np.argsort(numbers, kind="stable")]
    groups = np.arange(len(bundle_ids))
    queries = Queries(seeds, np.append(0, np.cumsum(np.bincount(numbers))), np.full(len(groups), -1), groups)
    answerable = np.bincount(queries.owners, embeddings.present[seeds]) > 0
    candidates = np.searchsorted(embedded, candidates)
    if not answerable.any() or not embeddings.present[candidates].any():
        which = "the candidates" if answerable.any() else "the given items"
        raise UserError(
            f"'{experiment.method}' has no vector for any of {which}. Try a method that reads other inputs."
        )
    if not answerable.all():
        say(f"Of the bundles, {_some(bundle_ids[~answerable])} left out: no item of theirs has a vector.")

    rows, scores = best_candidates(embeddings, queries[answerable], candidates, k, quickest_search(embeddings))
    query, place = np.nonzero(rows >= 0)
    found = embedded[rows[query, place]]
    return pd.DataFrame(
        {
            "bundle_id": bundle_ids[answerable][query],
            "rank": place + 1,
            "item_id": catalogue.item_ids[found],
            "title": catalogue.items.titles[found],
            "score": scores[query, place].astype(float),
        }
    )


def _partial_bundles(
    items: str | Iterable[str] | None, bundles: Path | str | Mapping[str, Iterable[str]] | None
) -> pd.DataFrame:
    if isinstance(bundles, Path | str):
        table = read_table(Path(bundles), ["bundle_id", "item_id"])
    else:
        pairs = [
            (str(name), item) for name, members in (bundles or {"1": words(items)}).items() for item in words(members)
        ]
        table = pd.DataFrame(pairs, columns=["bundle_id", "item_id"])
    if table.empty:
        raise UserError("There is nothing to complete. Give the id of at least one item.")
    return table.assign(item_id=clean_ids(table["item_id"])).drop_duplicates(ignore_index=True)


def _stock_list(in_stock: Path | str | Iterable[str]) -> Array:
    listed = (
        read_table(Path(in_stock), ["item_id"], catalogue=True)["item_id"]
        if isinstance(in_stock, Path | str)
        else in_stock
    )
    return np.array(words(listed), dtype=object)


def _in_catalogue(item_ids: Array, index: pd.Index) -> Array:
    found = index.get_indexer(item_ids)
    if not (found >= 0).any():
        raise UserError("No item in stock is in the catalogue. Use the dataset's own item ids.")
    if (found < 0).any():
        say(f"In stock, {_some(item_ids[found < 0])} not in the catalogue, and left out.")
    return np.unique(found[found >= 0])


def _some(names: Iterable[str]) -> str:
    """A few of the names, and the verb that goes with them."""
    listed = list(dict.fromkeys(names))
    more = f" and {len(listed) - 3:,} more" if len(listed) > 3 else ""
    return f"{', '.join(map(repr, listed[:3]))}{more} {'is' if len(listed) == 1 else 'are'}"
