"""New bundles. The method says what may join a bundle, and the orders say which of those bundles are best."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bench.evaluate.scoring import Scorer
from bench.protocol.likeness import NEARLY
from bench.protocol.queries import leave_one_out
from bench.runs.experiment import Experiment
from bench.runs.progress import say
from bench.runs.setup import Options
from bench.serving.files import check_target, save_table
from bench.serving.shop import Assortment, Shop, Stock
from bench.serving.suggesting import Suggester, partial_bundles
from bench.serving.training import Training
from methods.baskets import marks
from methods.context import Report
from methods.corpus import Array
from methods.errors import UserError

LARGEST, MOST = 10, 1_000
BEAM, BRANCHES = 2_000, 10
"""At each size the best 2,000 bundles go on (more for a large count), each with its 10 best complements."""


def propose(
    dataset: str | Path,
    method: str,
    *,
    size: int = 3,
    count: int = 50,
    in_stock: Stock | None = None,
    to: str | Path | None = None,
    overwrite: bool = False,
    as_tested: bool = False,
    with_bundles: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """At most `count` new bundles, best first, with a row for each product.

    The columns are `bundle_id`, `item_id` and `title`, and the bundle's `orders`, `lift` and `score`.
    """
    check_target(to, overwrite)
    check_shape(size, count)
    training, experiment = Training.of(as_tested, with_bundles), Experiment.warm(method, dataset, seed, **options)
    assortment = Assortment.read(experiment, training, in_stock)
    found = experiment.do(partial(_propose, assortment=assortment, size=size, count=count))
    save_table(found, to, overwrite)
    return found


def check_shape(size: int, count: int) -> None:
    if not 2 <= size <= LARGEST:
        raise UserError(f"--size is {size}. Give 2 to {LARGEST} products for a bundle.")
    if not 1 <= count <= MOST:
        raise UserError(f"--count is {count}. Ask for 1 to {MOST:,} bundles.")


def _propose(experiment: Experiment, report: Report, assortment: Assortment, size: int, count: int) -> pd.DataFrame:
    suggester = Suggester(Shop.open(experiment, report, assortment))
    bundles = proposals(suggester, size, count, report)
    if len(bundles) < count:
        say(f"Only {len(bundles)} bundles of {size} kinds of product have evidence and do not repeat each other.")
    shop, members = suggester.shop, bundles.ravel()
    support = shop.orders.support(bundles)
    of_bundles = {"orders": support.orders, "lift": support.lift, "score": _scores(suggester.scorer, bundles)}
    return pd.DataFrame(
        {
            "bundle_id": pd.array(np.repeat(np.arange(len(bundles)) + 1, size).astype(str), dtype=str),
            "item_id": pd.array(shop.item_ids.to_numpy()[members], dtype=str),
            "title": pd.array(shop.items.titles[members], dtype=str),
            **{name: np.repeat(values, size) for name, values in of_bundles.items()},
        }
    )


def proposals(suggester: Suggester, size: int, count: int, report: Report) -> Array:
    """Shape (bundles, size). A beam search, which starts from the best-sellers."""
    shop, beam = suggester.shop, max(BEAM, 10 * count)
    bundles = shop.best_sellers[:, None]
    for step in range(size - 1):
        report("growing bundles", step, size - 1)
        bundles = bundles[:beam]
        owners = np.repeat(np.arange(len(bundles)), bundles.shape[1])
        added = suggester.suggest(partial_bundles(owners, bundles.ravel()), BRANCHES, complements=True).rows
        parents, places = np.nonzero(added >= 0)
        bundles = np.unique(np.sort(np.column_stack([bundles[parents], added[parents, places]])), axis=0)
        if not len(bundles):
            return np.zeros((0, size), dtype=np.int64)
        bundles = bundles[np.lexsort((-_scores(suggester.scorer, bundles), -shop.orders.support(bundles).surprise))]
    return without_repeats(shop, _new(shop, bundles), size, count)


def without_repeats(shop: Shop, bundles: Iterable[Array], size: int, count: int) -> Array:
    """The first bundles that share no product with an earlier one, and do not mostly have the titles of one."""
    kept, used = np.zeros((0, size), dtype=np.int64), set[int]()
    for bundle in bundles:
        if used.intersection(bundle):
            continue
        alike = shop.kinds.similar_titles(np.repeat(bundle, kept.size), np.tile(kept.ravel(), size))
        if (alike.reshape(size, len(kept), size).any(axis=2).mean(axis=0) <= NEARLY).all():
            kept, used = np.vstack([kept, bundle]), used.union(bundle)
        if len(kept) == count:
            break
    return kept


def _new(shop: Shop, bundles: Array) -> Array:
    """Those that are not nearly the same as a curated bundle."""
    catalogue = shop.served.catalogue
    if not catalogue.dataset.curated:
        return bundles
    members = catalogue.bundles
    curated = marks(members["bundle"].to_numpy(), members["item"].to_numpy(), len(catalogue.item_ids))
    owners = np.repeat(np.arange(len(bundles)), bundles.shape[1])
    shared = (marks(owners, shop.positions[bundles.ravel()], len(catalogue.item_ids)) @ curated.T).tocoo()
    in_either = bundles.shape[1] + np.diff(curated.indptr)[shared.col] - shared.data
    repeats = (shared.data > NEARLY * in_either) | (shared.data == bundles.shape[1])
    return np.delete(bundles, shared.row[repeats], axis=0)


def _scores(scorer: Scorer, bundles: Array) -> Array:
    """The mean of each product's score as the completion of its bundle's others, by the method's vectors."""
    scores = []
    for block in np.split(bundles, range(1024, len(bundles), 1024)) if len(bundles) else []:
        queries = leave_one_out(np.repeat(np.arange(len(block)), block.shape[1]), block.ravel())
        own = scorer.vectors[np.searchsorted(scorer.scored, queries.targets)]
        products = np.asarray((scorer.query_vectors(queries) * own).sum(axis=1), dtype=np.float64)
        scores.append(products.reshape(block.shape).mean(axis=1))
    return np.concatenate([np.zeros(0), *scores])
