"""A search that shares its work among a product's variants, such as its sizes. It is exact up to rounding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bench.evaluate.best import search_in_blocks
from bench.evaluate.counting import TIE
from bench.evaluate.scoring import BLOCK_SCORES, Scorer
from bench.serving.search import best_entries
from methods.corpus import Array
from methods.embeddings import best_columns, pick_columns, row_norms
from methods.products import DISTINCT_SHARE, column_counts

FEWEST_QUERIES = 32


@dataclass(frozen=True)
class VariantSearch:
    """For sparse vectors. Variants differ only in their purchases, whose columns are each private to one candidate.

    Neighbouring queries that are equal in all other columns form a group, which is multiplied with the candidates once.
    Each query then corrects the few scores that its own purchases touch.
    """

    candidates: sparse.csr_array

    def __call__(self, scorer: Scorer, queries: sparse.csr_array, count: int) -> tuple[Array, Array]:
        if queries.shape[0] < FEWEST_QUERIES:
            return search_in_blocks(scorer, queries, count)
        shared = queries.copy()
        shared.data[np.isin(shared.indices, self._private)] = 0
        shared.eliminate_zeros()
        shared.sort_indices()
        # Some processors round a product by its row's place, so equal titles may differ by what counts as a tie.
        is_first = np.append(True, row_norms(shared[1:] - shared[:-1]) > TIE * row_norms(shared[1:]))
        if is_first.mean() > DISTINCT_SHARE:
            return search_in_blocks(scorer, queries, count)

        corrections = pick_columns(queries, self._private) @ self._private_columns
        firsts, groups = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        columns, scores = np.empty((len(groups), count), np.int64), np.empty((len(groups), count), np.float32)
        step = max(8 * BLOCK_SCORES // len(scorer.scored), 1)
        for start in range(0, len(firsts), step):
            rows = np.flatnonzero((groups >= start) & (groups < start + step))
            products = scorer.product(shared[firsts[start : start + step]])
            columns[rows], scores[rows], is_sure = _best(products, groups[rows] - start, corrections[rows], count)
            if len(unsure := rows[~is_sure]):
                columns[unsure], scores[unsure] = search_in_blocks(scorer, queries[unsure], count)
        return columns, scores

    @cached_property
    def _private(self) -> Array:
        """The columns that one candidate alone uses."""
        used, entries = column_counts(self.candidates)
        return used[entries == 1]

    @cached_property
    def _private_columns(self) -> sparse.csr_array:
        """As rows."""
        return pick_columns(self.candidates, self._private).T.tocsr()


def _best(products: Array, groups: Array, corrections: sparse.csr_array, count: int) -> tuple[Array, Array, Array]:
    """Each query's best columns and scores, among its group's leaders and all that it corrects.

    It also marks the answers that are sure. In the others, corrections have sunk so many leaders that a candidate
    behind the last leader may belong in the answer.
    """
    leaders, touched = best_columns(products, 2 * count)[groups], corrections.tocoo()
    rows = np.append(touched.row, np.repeat(np.arange(len(groups)), leaders.shape[1]))
    added = np.append(touched.data, np.zeros(leaders.size, np.float32))
    contenders = sparse.csr_array((added, (rows, np.append(touched.col, leaders))), corrections.shape)
    contenders.data += products[np.repeat(groups, np.diff(contenders.indptr)), contenders.indices]
    columns, scores = best_entries(contenders, count)
    last_leader, bound = leaders[:, -1], products[groups, leaders[:, -1]]
    return columns, scores, (scores[:, -1] > bound) | ((scores[:, -1] == bound) & (columns[:, -1] <= last_leader))
