"""Would the proposed bundles have sold? They are made from the training period, and counted in the test period."""

from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bench.protocol.relations import arrange
from bench.runs.experiment import Experiment
from bench.runs.setup import Options
from bench.serving.orders import Orders
from bench.serving.proposing import check_shape, proposals, without_repeats
from bench.serving.search import best_entries
from bench.serving.shop import Assortment, Shop, Stock
from bench.serving.suggesting import Suggester
from bench.serving.training import Training
from methods.context import Report
from methods.corpus import Array
from methods.errors import UserError

BEAM, BRANCHES, BLOCK = 20_000, 50, 1_000


def backtest(
    dataset: str | Path,
    method: str,
    *,
    size: int = 3,
    count: int = 50,
    in_stock: Stock | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """A row for the method's proposals, and one for each rival that obeys the same rules.

    In the test period: how many of the `bundles` were `bought` whole, in how many `orders`, by how many `customers`,
    and how many orders `chance` explains. The last three are sums over the bundles.
    """
    check_shape(size, count)
    experiment = Experiment.warm(method, dataset, seed, **options)
    assortment = Assortment.read(experiment, Training.AS_TESTED, in_stock)
    return experiment.do(partial(_backtest, assortment=assortment, size=size, count=count))


def _backtest(experiment: Experiment, report: Report, assortment: Assortment, size: int, count: int) -> pd.DataFrame:
    catalogue = experiment.task.catalogue_of(experiment.task.source)
    if (log := catalogue.dataset.later_log).empty:
        raise UserError(f"'{catalogue.dataset.name}' has no test period. Import its orders without --bundles.")
    shop = Shop.open(experiment, report, assortment)
    later = Orders.of(arrange(log.assign(item=catalogue.positions[log["item"]])), shop.positions)
    sources = {
        experiment.method: proposals(Suggester(shop), size, count, report),
        "most frequent itemsets": without_repeats(shop, _frequent(shop, size), size, count),
        "best-sellers": without_repeats(shop, _best_sellers(shop, size), size, count),
    }
    rows = []
    for name, bundles in sources.items():
        found = later.support(bundles)
        totals = (found.orders > 0).sum(), found.orders.sum(), found.customers.sum(), found.expected.sum()
        rows.append((name, len(bundles), *totals))
    return pd.DataFrame(rows, columns=["source", "bundles", "bought", "orders", "customers", "chance"])


def _frequent(shop: Shop, size: int) -> Array:
    """Sets of different kinds, the most frequent first. Apriori, with a wide beam in place of a least support."""
    orders = shop.orders
    sets, contents = shop.best_sellers[:, None], orders.contents[:, shop.candidates]
    for _ in range(size - 1):
        grown, counts = [], []
        for block in np.split(sets[:BEAM], range(BLOCK, min(len(sets), BEAM), BLOCK)):
            columns, together = best_entries((orders.overlaps(block) == 2 ** block.shape[1] - 1) @ contents, BRANCHES)
            parents, places = np.nonzero(columns >= 0)
            added = shop.candidates[columns[parents, places]]
            other = ~np.any([shop.kinds.same(member, added) for member in block[parents].T], axis=0)
            grown.append(np.column_stack([block[parents], added])[other])
            counts.append(together[parents, places][other])
        sets, first = np.unique(np.sort(np.concatenate(grown)), axis=0, return_index=True)
        sets = sets[np.argsort(-np.concatenate(counts)[first], kind="stable")]
    return sets


def _best_sellers(shop: Shop, size: int) -> Array:
    """Each product, in the order of sales, joins the first set that has room and lacks its kind."""
    unfilled: list[list[int]] = []
    sets = []
    for product in shop.best_sellers[: BEAM // 4]:
        fitting = (each for each in unfilled if not shop.kinds.same(np.array(each), np.full(len(each), product)).any())
        if (home := next(fitting, None)) is None:
            unfilled.append(home := [])
        home.append(product)
        if len(home) == size:
            unfilled.remove(home)
            sets.append(home)
    return np.array(sets, dtype=np.int64).reshape(-1, size)
