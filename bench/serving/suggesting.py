"""The suggestions for partial bundles: the evaluator's order, less what has no evidence or is more of the same."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bench.evaluate.best import Search, search_in_blocks
from bench.evaluate.ranking import reordered
from bench.evaluate.scoring import Scorer
from bench.serving.families import family_numbers
from bench.serving.orders import Orders
from bench.serving.search import UnpreparedScorer, best_entries, quickest_search
from bench.serving.shop import Shop
from bench.serving.variants import VariantSearch
from methods.baskets import marks
from methods.corpus import CONTENT, Array, Input
from methods.embeddings import pick_columns
from methods.validation import Queries

BLOCK_QUERIES, BLOCK_PLACES = 1024, 2**21
FIRST_DEPTH, DEEPER = 20, 8
"""Complements are sought among the best 20 k candidates, and then among 8 times as many, until there are k."""


@dataclass(frozen=True)
class Ranking:
    """Each query's candidates and their scores, best first. A row of -1 is an empty place."""

    rows: Array
    scores: Array

    @classmethod
    def empty(cls, queries: int, width: int) -> Ranking:
        return cls(np.full((queries, width), -1), np.zeros((queries, width)))

    def first(self, count: int, kept: Array) -> Ranking:
        """The first `count` places among those that are `kept`."""
        places, first = np.cumsum(kept, axis=1) - 1, Ranking.empty(len(kept), count)
        query, column = np.nonzero(kept & (places < count))
        place = places[query, column]
        first.rows[query, place], first.scores[query, place] = self.rows[query, column], self.scores[query, column]
        return first


class Suggester:
    """It prepares the candidates once, so that each further query is quick. For `few_queries`, that does not pay."""

    def __init__(self, shop: Shop, few_queries: bool = False) -> None:
        self.shop = shop
        self.scorer = (UnpreparedScorer if few_queries else Scorer)(shop.embeddings, shop.candidates)
        self._few_queries = few_queries
        reads = shop.served.experiment.plan.entry.reads
        # Sparse vectors from the log alone are a table of the pairs that were bought together.
        from_log_alone = bool(reads) and not reads & CONTENT
        self._is_table = (
            sparse.issparse(shop.embeddings.vectors) and from_log_alone and not shop.embeddings.encode_seeds
        )

    def suggest(
        self, queries: Queries, k: int, complements: bool, advance: Callable[[int], None] = lambda _: None
    ) -> Ranking:
        everything, embeddings = len(self.shop.candidates), self.shop.embeddings
        k = min(k, everything)
        found, waiting = Ranking.empty(len(queries), k), self._alike_together(queries)
        depth = max(k * FIRST_DEPTH if complements else k, embeddings.shortlist if embeddings.reorder else 0)
        while len(waiting):
            step, unfinished = max(min(BLOCK_PLACES // depth, BLOCK_QUERIES), 1), []
            for block in np.split(waiting, range(step, len(waiting), step)):
                best = self._best(queries[block], depth)
                chosen = self._complements(queries[block], best, k) if complements else best.first(k, best.rows >= 0)
                found.rows[block], found.scores[block] = chosen.rows, chosen.scores
                may_find_more = (chosen.rows[:, -1] < 0) & (best.rows[:, -1] >= 0) & (depth < everything)
                unfinished.append(block[may_find_more])
                advance(int((~may_find_more).sum()))
            waiting, depth = np.concatenate(unfinished), min(depth * DEEPER, everything)
        return found

    def were_bought(self, queries: Queries) -> Array:
        """Marks the queries with a seed that the model has seen in a basket."""
        return np.bincount(queries.owners, self._training_baskets.sales[queries.seeds]) > 0

    def _alike_together(self, queries: Queries) -> Array:
        """An order of the queries in which neighbours share much of their vectors and candidates, and so their work."""
        first = self.shop.items[queries.seeds[queries.offsets[:-1]]]
        return np.lexsort((pd.factorize(first.titles)[0], pd.factorize(first.categories)[0]))

    def _best(self, queries: Queries, depth: int) -> Ranking:
        """The best candidates that have evidence, and are not seeds."""
        scorer, count = self.scorer, len(self.shop.items)
        columns, scores = self._search(queries, min(depth + int(queries.sizes.max()), len(scorer.scored)))
        rows = np.where(columns >= 0, scorer.scored[columns], -1)
        order = np.lexsort((rows, -scores))  # ties go by row, so that every machine gives one order
        rows, scores = np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
        is_seed = np.isin(np.arange(len(queries))[:, None] * count + rows, queries.owners * count + queries.seeds)
        # A score of 0 says that nothing links them. Only a learned dot product may lie below that and still mean much.
        has_evidence = scores > 0 if scorer.cosine or self._is_table else scores != 0
        best = Ranking(rows, scores).first(depth, (rows >= 0) & ~is_seed & has_evidence)
        if (filled := best.rows[:, 0] >= 0).any():
            best.rows[filled], best.scores[filled] = reordered(
                self.shop.embeddings, queries[filled], best.rows[filled], best.scores[filled]
            )
        return best

    def _search(self, queries: Queries, count: int) -> tuple[Array, Array]:
        vectors = self.scorer.query_vectors(queries)
        if not self._is_table:
            return self._search_vectors(self.scorer, vectors, count)
        used, table = self._table
        scores = pick_columns(sparse.csr_array(vectors), used) @ table
        bought = self._training_baskets.bought_with(self._marks(queries))
        return best_entries(scores * pick_columns(bought, self.scorer.scored), count)

    @cached_property
    def _search_vectors(self) -> Search:
        embeddings = self.shop.embeddings
        if self._few_queries:
            return search_in_blocks
        is_sparse = sparse.issparse(self.scorer.vectors) and sparse.issparse(self.scorer.seed_side)
        if is_sparse and not embeddings.encode_seeds:
            return VariantSearch(self.scorer.vectors, self._family_numbers())
        return quickest_search(embeddings)

    def _family_numbers(self) -> Array:
        """Variants have the same content. Those never bought go apart, since a method may weigh their content more."""
        rows, reads = self.scorer.scored, self.shop.served.experiment.plan.entry.reads
        items, were_bought = self.shop.items[rows], self._training_baskets.sales[rows] > 0
        images = [items.image_digests] if Input.IMAGE in reads or not reads else []
        return family_numbers(zip(items.titles, items.categories, *images, were_bought.tolist(), strict=True))

    def _marks(self, queries: Queries) -> sparse.csr_array:
        return marks(queries.owners, queries.seeds, len(self.shop.items))

    @cached_property
    def _table(self) -> tuple[Array, sparse.csr_array]:
        """The columns that the candidates' vectors use, and those columns as rows."""
        used = np.unique(self.scorer.vectors.indices)
        return used, pick_columns(self.scorer.vectors, used).T.tocsr()

    @cached_property
    def _training_baskets(self) -> Orders:
        return Orders.of(self.shop.training_log, self.shop.items.ids)

    def _complements(self, queries: Queries, best: Ranking, k: int) -> Ranking:
        """Takes the best candidate, again and again, that is of no seed's kind and of no kind already taken."""
        is_open = (best.rows >= 0) & ~self._training_baskets.only_by_chance(self._marks(queries), best.rows)
        taken = np.zeros(best.rows.shape, dtype=bool)

        def close_kind_of(items: Array) -> None:
            query, place = np.nonzero(is_open & (items >= 0)[:, None])
            is_open[query, place] = ~self.shop.kinds.same(items[query], best.rows[query, place])

        for seeds in queries.padded_seeds.T:
            close_kind_of(seeds)
        each = np.arange(len(queries))
        for _ in range(k):
            if not is_open.any():
                break
            place = is_open.argmax(axis=1)
            taken[each, place] |= is_open[each, place]
            close_kind_of(best.rows[each, place])
        return best.first(k, taken)


def partial_bundles(bundles: Array, seeds: Array) -> Queries:
    """Queries without targets, from each seed's row and the number of its bundle."""
    sizes = np.bincount(bundles)
    offsets, numbers = np.append(0, np.cumsum(sizes)), np.arange(len(sizes))
    return Queries(seeds[np.argsort(bundles, kind="stable")], offsets, np.full(len(sizes), -1), numbers)
