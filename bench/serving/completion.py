"""Completing partial bundles from the catalogue."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bench.data.tables import clean_ids, read_table
from bench.evaluate.scoring import Scorer
from bench.runs.setup import Options, make_setup, words
from bench.serving.model import Model
from bench.serving.search import best_candidates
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
    model = Model.of(make_setup(**options), dataset, method, seed)
    catalogue, asked = model.trial.catalogue, _partial_bundles(items, bundles)
    index = pd.Index(catalogue.item_ids)
    seeds = index.get_indexer(asked["item_id"])
    if (seeds < 0).any():
        raise UserError(f"{_some(asked['item_id'][seeds < 0])} not in the catalogue. Use the dataset's own item ids.")
    candidates = np.arange(len(index)) if in_stock is None else _stock(in_stock, index)

    embedded = np.union1d(candidates, seeds)
    embeddings = model.embed(model.trial.items(embedded))
    numbers, bundle_ids = pd.factorize(asked["bundle_id"])
    seeds = np.searchsorted(embedded, seeds)[np.argsort(numbers, kind="stable")]
    groups = np.arange(len(bundle_ids))
    queries = Queries(seeds, np.append(0, np.cumsum(np.bincount(numbers))), np.full(len(groups), -1), groups)
    answerable = np.bincount(queries.owners, embeddings.present[seeds]) > 0
    scorer = Scorer(embeddings, np.searchsorted(embedded, candidates))
    if not answerable.any() or not len(scorer.scored):
        which = "the candidates" if answerable.any() else "the given items"
        raise UserError(f"'{method}' has no vector for any of {which}. Try a method that reads other inputs.")
    if not answerable.all():
        print(
            f"Of the bundles, {_some(bundle_ids[~answerable])} left out: no item of theirs has a vector.",
            file=sys.stderr,
        )

    rows, scores = best_candidates(scorer, queries[answerable], k)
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


def _stock(in_stock: Path | str | Iterable[str], index: pd.Index) -> Array:
    listed = (
        read_table(Path(in_stock), ["item_id"], catalogue=True)["item_id"]
        if isinstance(in_stock, Path | str)
        else in_stock
    )
    item_ids = np.array(words(listed), dtype=object)
    found = index.get_indexer(item_ids)
    if not (found >= 0).any():
        raise UserError("No item in stock is in the catalogue. Use the dataset's own item ids.")
    if (found < 0).any():
        print(f"In stock, {_some(item_ids[found < 0])} not in the catalogue, and left out.", file=sys.stderr)
    return np.unique(found[found >= 0])


def _some(names: Iterable[str]) -> str:
    """A few of the names, and the verb that goes with them."""
    listed = list(dict.fromkeys(names))
    more = f" and {len(listed) - 3:,} more" if len(listed) > 3 else ""
    return f"{', '.join(map(repr, listed[:3]))}{more} {'is' if len(listed) == 1 else 'are'}"
