"""Fitting `itemknn` and `ease`, against implicit and LensKit. The rival keeps as few neighbours as will do."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.runs.setup import Setup
from methods import Input, Validation
from methods.baseline.choosing import pair_embeddings
from methods.baskets import basket_matrix, item_counts, marks
from perf.comparison import Comparison, race, warm_model

NEIGHBOURS = (20, 50, 100, 200, 500)
CLOSE_ENOUGH = 0.99
EASE_L2 = 100

type Fit = Callable[[], Any]


@dataclass(frozen=True)
class Ours:
    work: str
    validation: Validation
    settings: dict[str, Any]
    fit: Fit

    @classmethod
    def of(cls, method: str, dataset: str, setup: Setup, **fixed: Any) -> Ours:
        model = warm_model(method, dataset, setup, **fixed)
        validation, settings = model.context.validation(Input.INTERACTIONS), model.method.settings(model.context)
        fit = partial(model.method.fit, validation.train, **settings)
        return cls(f"fitting `{method}` on {dataset}", validation, settings, fit)

    def score(self, table: sparse.csr_array) -> float:
        return self.validation.score(pair_embeddings(table, self.validation.train, self.validation.items))

    def against(self, fits: Mapping[str, Fit], as_table: Callable[[Any], sparse.csr_array]) -> Comparison:
        """`fits` go from quick to slow. The first that comes close to our score races, or else the best."""
        ours, scores = self.score(self.fit()), {name: self.score(as_table(fit())) for name, fit in fits.items()}
        name = max(scores, key=lambda name: min(scores[name], CLOSE_ENOUGH * ours))
        quality, alike = f"N@20 {ours:.4f} against {scores[name]:.4f}", scores[name] >= CLOSE_ENOUGH * ours
        return Comparison(self.work, name, *race(self.fit, fits[name]), quality, alike)


def compare_implicit(setup: Setup) -> Iterator[Comparison]:
    for dataset in ("retail", "grocery"):
        ours = Ours.of("itemknn", dataset, setup)
        fits = {f"implicit, K={count}": partial(_implicit_knn, ours, count) for count in NEIGHBOURS}
        yield ours.against(fits, sparse.csr_array)


def _implicit_knn(ours: Ours, neighbours: int) -> sparse.csr_array:
    """It gets our weights of baskets and items, so that only the search for neighbours differs."""
    from implicit.nearest_neighbours import ItemItemRecommender

    settings, model = ours.settings, ItemItemRecommender(neighbours + 1)  # one is the item itself
    baskets = basket_matrix(ours.validation.train, settings["damping"], settings["recency"])
    counts = item_counts(baskets) + settings["shrinkage"]
    model.fit(sparse.csr_matrix(baskets @ sparse.diags_array(counts**-0.5), dtype=float), show_progress=False)
    tilt = counts ** (settings["balance"] - 0.5)
    return sparse.diags_array(tilt) @ model.similarity @ sparse.diags_array(1 / tilt)


def compare_lenskit(setup: Setup) -> Iterator[Comparison]:
    """LensKit takes no weights of baskets, so our EASE does without too. Building its dataset is not timed."""
    from lenskit.knn import EASEScorer, ItemKNNScorer

    ours = Ours.of("itemknn", "retail", setup)
    trained, as_table = _lenskit(ours.validation, lambda scorer: scorer.sim_matrix.to_scipy())
    fits = {
        f"LensKit, {n} neighbours": partial(trained, ItemKNNScorer, feedback="implicit", save_nbrs=n)
        for n in NEIGHBOURS
    }
    yield ours.against(fits, as_table)

    ours = Ours.of("ease", "retail", setup, damping=0, recency=0, l2=EASE_L2, best_sellers=12_000)  # all items
    trained, as_table = _lenskit(ours.validation, lambda scorer: scorer.weights)
    yield ours.against({"LensKit": partial(trained, EASEScorer, regularization=EASE_L2)}, as_table)


def _lenskit(validation: Validation, weights_of: Callable[[Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """A function that trains a scorer on the baskets, and one that gives its weights under our item numbers."""
    from lenskit.data import from_interactions_df

    log = validation.train.interactions
    data = from_interactions_df(pd.DataFrame({"user_id": log.baskets, "item_id": log.items}).drop_duplicates())
    numbers = marks(np.arange(data.item_count), data.items.ids(), len(validation.train))

    def trained(kind: type, **settings: Any) -> Any:
        (scorer := kind(**settings)).train(data)
        return scorer

    return trained, lambda scorer: (numbers.T @ sparse.csr_array(weights_of(scorer)) @ numbers).tocsr()
