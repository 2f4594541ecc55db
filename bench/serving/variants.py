"""A search that shares its work among a product's variants, such as its sizes. It is exact up to rounding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bench.evaluate.best import search_in_blocks
from bench.evaluate.scoring import BLOCK_SCORES, Scorer
from bench.serving.families import Families
from bench.serving.search import best_entries
from methods.corpus import Array
from methods.embeddings import best_columns, pick_columns
from methods.products import distinct_rows

FEWEST_QUERIES = 32
SPARE = 16
"""So many more candidates lead than are wanted, since a query's own purchases may sink some."""
DIRECTIONS = 8


@dataclass(frozen=True)
class VariantSearch:
    """For sparse vectors.

    Queries that are equal in all public columns form a group, which is multiplied once with each family.
    The best members of its best families are its leaders. Each query then corrects the few scores that its own
    purchases touch. Where some other candidate might yet belong in the answer, the query is searched in full.
    """

    candidates: sparse.csr_array
    family_numbers: Array

    def __call__(self, scorer: Scorer, queries: sparse.csr_array, count: int) -> tuple[Array, Array]:
        if queries.shape[0] < FEWEST_QUERIES or not (families := self._families) or count + SPARE > len(families):
            return search_in_blocks(scorer, queries, count)
        public = pick_columns(queries, families.public)
        corrections = pick_columns(queries, families.private) @ families.private_columns
        firsts, groups = distinct_rows(public @ self._directions)
        columns, scores = np.empty((len(groups), count), np.int64), np.empty((len(groups), count), np.float32)
        step = max(8 * BLOCK_SCORES // len(scorer.scored), 1)
        for start in range(0, len(firsts), step):
            rows = np.flatnonzero((groups >= start) & (groups < start + step))
            table = GroupScores.of(public[firsts[start : start + step]], families)
            columns[rows], scores[rows], is_sure = table.best(groups[rows] - start, corrections[rows], count)
            if len(unsure := rows[~is_sure]):
                columns[unsure], scores[unsure] = search_in_blocks(scorer, queries[unsure], count)
        return columns, scores

    @cached_property
    def _families(self) -> Families | None:
        return Families.of(self.candidates, self.family_numbers)

    @cached_property
    def _directions(self) -> Array:
        """A few random ones tell sparse rows apart far sooner than all their columns do."""
        assert self._families
        return np.random.default_rng(0).normal(size=(len(self._families.public), DIRECTIONS))


@dataclass(frozen=True)
class GroupScores:
    """Some groups' scores in the public columns."""

    families: Families
    bounds: Array
    """Groups by families. No member scores higher, unless one of the group's `weights` is negative."""
    weights: Array
    """Groups by varying columns."""

    @classmethod
    def of(cls, groups: sparse.csr_array, families: Families) -> GroupScores:
        bounds = families.vectors.products_with(families.vectors.split_alike(groups))
        return cls(families, bounds, pick_columns(groups, families.varying).toarray())

    def best(self, groups: Array, corrections: sparse.csr_array, count: int) -> tuple[Array, Array, Array]:
        """For queries of these `groups`: the best columns, their scores, and marks on the answers that are sure."""
        best_families = best_columns(self.bounds, count + SPARE)
        leaders, leading_scores = self._best_members(best_families, count + SPARE)
        contenders = self._contenders(groups, corrections, leaders[groups], leading_scores[groups, -1])
        columns, scores = best_entries(contenders, count)

        def is_not_behind(score: Array, column: Array) -> Array:
            return (scores[:, -1] > score) | ((scores[:, -1] == score) & (columns[:, -1] <= column))

        # Every other candidate comes after the last leader, or after the last of the best families.
        last_family = best_families[groups, -1]
        is_sure = is_not_behind(leading_scores[groups, -1], leaders[groups, -1])
        is_sure &= is_not_behind(self.bounds[groups, last_family], self.families.firsts[last_family])
        return columns, scores, is_sure & (self.weights >= 0).all(axis=1)[groups]

    def _best_members(self, chosen: Array, count: int) -> tuple[Array, Array]:
        """`chosen` has a row of families for each group."""
        members = self.families.members[chosen.ravel()]
        by_group = sparse.csr_array((members.data, members.indices, members.indptr[:: chosen.shape[1]]))
        return best_entries(self._scored(np.arange(len(chosen)), by_group), count)

    def _contenders(self, groups: Array, corrections: sparse.csr_array, leaders: Array, bar: Array) -> sparse.csr_array:
        """Each query's whole scores for its leaders, and for all that a correction may lift to its `bar`."""
        touched = corrections.tocoo()
        at_most = self.bounds[groups[touched.row], self.families.of_candidate[touched.col]] + touched.data.clip(min=0)
        matters = at_most >= bar[touched.row]
        rows = np.append(touched.row[matters], np.repeat(np.arange(len(groups)), leaders.shape[1]))
        added = np.append(touched.data[matters], np.zeros(leaders.size, np.float32))
        contenders = sparse.csr_array((added, (rows, np.append(touched.col[matters], leaders))), corrections.shape)
        contenders.data += self._scored(groups, contenders).data
        return contenders

    def _scored(self, groups: Array, places: sparse.csr_array) -> sparse.csr_array:
        """`places`, which has a row for each of `groups` and a column for each candidate, filled with their scores."""
        groups, candidates = np.repeat(groups, np.diff(places.indptr)), places.indices
        shortfalls = np.einsum("ij,ij->i", self.weights[groups], self.families.shortfalls[candidates])
        scores = self.bounds[groups, self.families.of_candidate[candidates]] - shortfalls
        return sparse.csr_array((scores, candidates, places.indptr), places.shape)
