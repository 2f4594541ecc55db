"""Completing partial bundles from the catalogue."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bench.arguments import words
from bench.data.tables import clean_ids, read_table
from bench.data.wording import count
from bench.protocol.corpus import LARGEST_BUNDLE
from bench.runs.experiment import Experiment
from bench.runs.progress import say
from bench.runs.setup import Options
from bench.serving.files import check_target, save_table
from bench.serving.shop import Assortment, Shop, Stock, rows_of, some
from bench.serving.suggesting import Suggester, partial_bundles
from bench.serving.training import Training
from methods.context import Report
from methods.corpus import Array
from methods.errors import UserError

type Bundles = Path | str | Mapping[str, Iterable[str]]
"""The path of a table with `bundle_id` and `item_id`, or each bundle's item ids under its name."""
MOST_ROWS, MOST_COMPLEMENTS = 20_000_000, 100
FEW_BUNDLES = 4


@dataclass(frozen=True)
class Request:
    k: int
    complements: bool
    bundle_ids: Array | None = None
    item_ids: Array | None = None
    """With `bundle_ids`, an entry for each item of each bundle. Without them, every product is a bundle."""

    @classmethod
    def read(
        cls, items: str | Iterable[str] | None, bundles: Bundles | None, every_item: bool, k: int, complements: bool
    ) -> Request:
        if k < 1:
            raise UserError(f"k is {k}. Ask for 1 or more completions.")
        if complements and k > MOST_COMPLEMENTS:
            raise UserError(f"k is {k}. With --complements, ask for at most {MOST_COMPLEMENTS}.")
        if (items is not None) + (bundles is not None) + every_item != 1:
            raise UserError("Give one of --items A,B, --bundles FILE and --every-item.")
        if every_item:
            return cls(k, complements)
        if isinstance(bundles, Path | str):
            table = read_table(Path(bundles), ["bundle_id", "item_id"])
            pairs = list(zip(table["bundle_id"], table["item_id"], strict=True))
        else:
            named = {"1": words(items)} if bundles is None else bundles
            pairs = [(str(name), item) for name, members in named.items() for item in words(members)]
        if not pairs:
            raise UserError("There is nothing to complete. Give the id of at least one item.")
        bundle_ids, item_ids = np.array(pairs, dtype=object).T
        return cls(k, complements, bundle_ids, clean_ids(pd.Series(item_ids, dtype=str)).to_numpy(object))

    @property
    def is_small(self) -> bool:
        return self.bundle_ids is not None and len(set(self.bundle_ids)) <= FEW_BUNDLES

    def __post_init__(self) -> None:
        if self.bundle_ids is None:
            return
        numbers, names = pd.factorize(self.bundle_ids)
        if (too_large := np.bincount(numbers) > LARGEST_BUNDLE).any():
            raise UserError(
                f"Of the bundles, {some(names[too_large])} over the limit of {LARGEST_BUNDLE:,} items. "
                "Check that `bundle_id` is the column that tells the bundles apart."
            )


def complete(
    dataset: str | Path,
    method: str,
    items: str | Iterable[str] | None = None,
    *,
    bundles: Bundles | None = None,
    every_item: bool = False,
    k: int = 10,
    complements: bool = False,
    in_stock: Stock | None = None,
    new_items: str | Path | None = None,
    to: str | Path | None = None,
    overwrite: bool = False,
    as_tested: bool = False,
    with_bundles: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """At most `k` completions of `items`, of each of `bundles`, or of every item.

    The columns are `bundle_id`, `rank`, `item_id`, `title` and `score`.
    """
    check_target(to, overwrite)
    request, training = Request.read(items, bundles, every_item, k, complements), Training.of(as_tested, with_bundles)
    experiment = Experiment.warm(method, dataset, seed, **options)
    assortment = Assortment.read(experiment, training, in_stock, new_items)
    needs_worker = experiment.setup.on_ray or experiment.setup.time_limit
    # Starting a worker would take longer than a few answers do.
    if request.is_small and not needs_worker and (shop := Shop.stored(experiment, assortment)):
        found = answer(Suggester(shop, few_queries=True), request, lambda *_: None)
    else:
        found = experiment.do(partial(_complete, assortment=assortment, request=request))
    save_table(found, to, overwrite)
    return found


def _complete(experiment: Experiment, report: Report, assortment: Assortment, request: Request) -> pd.DataFrame:
    shop = Shop.open(experiment, report, assortment, request.item_ids)
    return answer(Suggester(shop, few_queries=request.is_small), request, report)


def answer(suggester: Suggester, request: Request, report: Report) -> pd.DataFrame:
    shop = suggester.shop
    if request.item_ids is None:
        seeds = np.argsort(shop.item_ids)
        numbers, bundle_ids = np.arange(len(seeds)), shop.item_ids.to_numpy()[seeds]
    else:
        numbers, bundle_ids = pd.factorize(request.bundle_ids)
        entries = numbers * len(shop.item_ids) + rows_of(request.item_ids, shop.item_ids)
        numbers, seeds = np.divmod(pd.unique(entries), len(shop.item_ids))
    if len(bundle_ids) * min(request.k, len(shop.candidates)) > MOST_ROWS:
        raise UserError(f"That could be more than {MOST_ROWS:,} suggestions, which is the limit. Lower --k.")
    queries = partial_bundles(numbers, seeds)
    answerable = np.bincount(queries.owners, shop.embeddings.present[queries.seeds]) > 0
    if not answerable.any():
        method = shop.served.experiment.method
        raise UserError(f"'{method}' has no vector for any of the given items. Try a method that reads other inputs.")
    if not answerable.all():
        say(f"Of the bundles, {some(bundle_ids[~answerable])} left out: no item of theirs has a vector.")

    if shop.served.experiment.plan.reads_log and (unknown := answerable & ~suggester.were_bought(queries)).any():
        say(
            f"Of the bundles, {some(bundle_ids[unknown])} in no order that the model knows. "
            "What is suggested there is a fallback, from content or best-sellers."
        )

    bundle_ids, done = bundle_ids[answerable], 0

    def advance(more: int) -> None:
        nonlocal done
        report("completing", done := done + more, len(bundle_ids))

    best = suggester.suggest(queries[answerable], request.k, request.complements, advance)
    if unanswered := int((best.rows[:, 0] < 0).sum()):
        say(f"Nothing is suggested for {count(unanswered, 'bundle')}: no candidate has evidence.")
    query, place = np.nonzero(best.rows >= 0)
    found = best.rows[query, place]
    return pd.DataFrame(
        {
            "bundle_id": pd.array(bundle_ids[query], dtype=str),
            "rank": place + 1,
            "item_id": pd.array(shop.item_ids.to_numpy()[found], dtype=str),
            "title": pd.array(shop.items.titles[found], dtype=str),
            "score": best.scores[query, place],
        }
    )
