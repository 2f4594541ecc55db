"""What the ranker knows of a query and a candidate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from methods import Corpus, Items
from methods.baskets import marks, strongest
from methods.corpus import Array
from methods.embeddings import scale_rows
from methods.fused.blend.parts import Parts
from methods.fused.blend.purchases import Purchases
from methods.fused.blend.weights import Weights
from methods.threads import in_threads

BLOCK = 96
"""Queries at a time. Each part scores all of a block's seeds against all of its candidates."""
SHARPNESS = 3
"""The power of a voter's likeness to the seeds."""


@dataclass(frozen=True)
class Lookalikes:
    """Votes from the past baskets, or customers, that are most like the seeds taken together.

    A product of vectors adds up its seeds' evidence. This sees when several seeds were bought at once.
    """

    likeness: sparse.csr_array
    """Items by groups: how much an item points to a group. Rare items and small groups point more."""
    shares: sparse.csr_array
    """Groups by items."""

    @classmethod
    def of(cls, groups: Array, corpus: Corpus, ids: Array) -> Lookalikes:
        # One more column, of zeros, serves the unseen items.
        bought = marks(groups, corpus.interactions.items, len(corpus) + 1)
        rarity = np.log((1 + bought.shape[0]) / (1 + bought.sum(axis=0)))
        columns, sizes = ids.clip(max=len(corpus)), bought.sum(axis=1).clip(1)
        likeness = scale_rows(scale_rows(bought, sizes**-0.25).T.tocsr()[columns], rarity[columns])
        return cls(likeness, scale_rows(bought, sizes**-0.5)[:, columns])

    def votes(self, seed_marks: sparse.csr_array, candidates: Array) -> Array:
        voters = strongest(seed_marks @ self.likeness).power(SHARPNESS)
        voters = scale_rows(voters, 1 / voters.sum(axis=1).clip(1e-9))
        return (voters @ self.shares)[:, candidates].toarray()


@dataclass(frozen=True)
class Evidence:
    """Some items' signals. Seeds and shortlists are given as their rows, padded with -1."""

    parts: Parts
    weights: Weights
    sales: Array
    usual_sales: float
    """The mean over the corpus's sold items, so that it does not depend on which items are embedded."""
    lookalikes: list[Lookalikes]

    @classmethod
    def of(cls, items: Items, parts: Parts, weights: Weights, purchases: Purchases, corpus: Corpus) -> Evidence:
        log = corpus.interactions
        groupings = [log.baskets, log.users] if "customers" in parts else [log.baskets]
        sales = np.append(purchases.sales, 0)[items.ids.clip(max=len(corpus))]
        usual = float(purchases.sales.sum() / max(np.count_nonzero(purchases.sales), 1)) or 1
        return cls(parts, weights, sales, usual, [Lookalikes.of(groups, corpus, items.ids) for groups in groupings])

    def features(self, seeds: Array, shortlists: Array, reduce: Callable[[Array], Array] = np.asarray) -> Array:
        """Shaped (queries, places, features). `reduce` gets each block of queries in its thread, and replaces it."""
        blocks = [slice(start, start + BLOCK) for start in range(0, len(seeds), BLOCK)]
        return np.concatenate(in_threads(lambda rows: reduce(self._block(seeds[rows], shortlists[rows])), blocks))

    def _block(self, seeds: Array, shortlists: Array) -> Array:
        owners, sizes = np.nonzero(seeds >= 0)[0], (seeds >= 0).sum(axis=1)
        starts, flat_seeds = np.cumsum(sizes) - sizes, seeds[seeds >= 0]
        distinct_seeds, seed_places = np.unique(flat_seeds, return_inverse=True)
        candidates, places = np.unique(shortlists.clip(0), return_inverse=True)
        sold, blend, columns = self.sales[shortlists] > 0, np.zeros(shortlists.shape), {}
        for name, part in self.parts.items():
            by_seed = part.scores(distinct_seeds, candidates)[seed_places[:, None], places[owners]]
            mean = np.add.reduceat(by_seed, starts) / sizes[:, None]
            blend += mean * self.weights.of(name, sold)
            columns[name] = mean
            if part.kind != "prior":
                columns[f"{name}, at most"] = np.maximum.reduceat(by_seed, starts)
            if name in ("head", "categories"):
                columns[f"{name}, at least"] = np.minimum.reduceat(by_seed, starts)
        seed_marks = marks(owners, flat_seeds, len(self.sales))
        for number, lookalikes in enumerate(self.lookalikes):
            votes = np.take_along_axis(lookalikes.votes(seed_marks, candidates), places, axis=1)
            columns[f"votes {number}"] = votes
            columns[f"lift {number}"] = votes / np.sqrt(self.sales[shortlists] / self.usual_sales + 1)
        of_query = [sizes, np.add.reduceat(self.sales[flat_seeds] > 0, starts) / sizes]
        of_query += [np.add.reduceat(np.log1p(self.sales[flat_seeds]), starts) / sizes]
        context = [blend - blend[:, :1], blend, np.arange(shortlists.shape[1]), *(each[:, None] for each in of_query)]
        return np.stack(np.broadcast_arrays(*context, *columns.values()), axis=-1, dtype=np.float32)
