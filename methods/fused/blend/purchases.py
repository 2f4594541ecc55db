"""What blend learns from a log."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from methods import Corpus
from methods.baskets import basket_matrix, cosines, damped, freshness, marks, own_columns, pair_counts
from methods.corpus import Array
from methods.fused.blend.head import Head
from methods.fused.blend.parts import Part, Parts

DAMPING = 0.5
FEWEST_PAIRS = 100
"""With fewer related pairs among the items that have content, no head is fitted."""
RECENT_HALVINGS = 6


@dataclass(frozen=True)
class Purchases:
    tables: dict[str, csr_array]
    """Scores of pairs, with a row for each seed and a column for each candidate."""
    sales: Array
    recent_sales: Array
    head: Head | None

    @classmethod
    def fit(cls, corpus: Corpus, tables: Mapping[str, csr_array], described: Array, features: Array) -> Purchases:
        """`tables` come from the basket models. `features` belong to the corpus's rows `described`."""
        log = corpus.interactions
        # Roots, since a pair's first few baskets say more than its later ones. EASE's weights add up as they are.
        tables = {name: table if name == "ease" else table.sqrt() for name, table in tables.items()}
        if len(log) and log.users.max() < log.baskets.max():
            histories = damped(marks(log.users, log.items, len(corpus)), DAMPING)
            tables["customers"] = cosines(histories, shrinkage=0.2, balance=0.5)
        related = pair_counts(basket_matrix(corpus, DAMPING)[:, described])
        head = Head.fit(features, related + related.T) if related.nnz >= FEWEST_PAIRS and features.size else None
        sales = np.bincount(log.items, minlength=len(corpus))
        return cls(tables, sales, np.bincount(log.items, freshness(log, RECENT_HALVINGS), len(corpus)), head)

    def sold(self, ids: Array) -> Array:
        return np.isin(ids, np.flatnonzero(self.sales))

    def pair_parts(self, ids: Array) -> Parts:
        own = own_columns(ids, self.sold(ids), len(self.sales))
        return {name: Part(own @ table, own, kind="table") for name, table in self.tables.items()}

    def priors(self, ids: Array) -> Parts:
        sold = self.sold(ids)

        def centred(sales: Array) -> Part:
            """An item that was never sold counts as average here, and not as a flop."""
            values = np.zeros(len(ids))
            if sold.any():
                values[sold] = np.log1p(sales[ids[sold]]) - np.log1p(sales[self.sales > 0]).mean()
            return Part.prior(values)

        return {"sales": centred(self.sales), "recent sales": centred(self.recent_sales), "unsold": Part.prior(~sold)}
