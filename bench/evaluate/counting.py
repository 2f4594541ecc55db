"""How many candidates score above each query's target, and how many tie with it.

A table holds the products of the seeds with a tile of the candidates. Best-sellers are seeds of many queries, so
tables for all queries and some candidates take far fewer products than tables for some queries and all candidates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from math import ceil

import numpy as np
from scipy import sparse

from bench.evaluate.metrics import Ranks
from bench.evaluate.scoring import Scorer
from methods.corpus import Array
from methods.embeddings import best_columns, row_norms
from methods.products import PIECE_NUMBERS
from methods.threads import in_threads
from methods.validation import Queries

TIE = 1e-6
"""Scores this close, relative to the vectors' lengths, are equal: float32 products of equal vectors differ so much."""
TABLE_SCORES = 2**26
TARGETS_AT_ONCE = 512
UNBUFFERED_ROW = 1024
"""NumPy copies rows that are shorter than its buffer, which doubles the time of comparing them."""


class Counter:
    """For queries whose targets have a vector. `columns` gives each item's place in `scorer.scored`, or -1."""

    def __init__(self, scorer: Scorer, queries: Queries, columns: Array) -> None:
        self._scorer, self._sums = scorer, scorer.sums(queries)
        self._queries = Queries(columns[queries.seeds], queries.offsets, columns[queries.targets], queries.groups)
        self._tiles = _even_slices(len(scorer.scored), TABLE_SCORES // self._sums.weights.shape[1])

    def ranks(self, advance: Callable[[int], None]) -> Ranks:
        counts = np.zeros((2, len(self._queries)), np.int64)
        for tile, told in zip(self._tiles, np.array_split(counts[0], len(self._tiles)), strict=True):
            counts += np.hstack(in_threads(partial(Piece.counts, table=self._table(tile), tile=tile), self._pieces))
            advance(len(told))
        above, not_below = counts
        return Ranks(above, not_below - above)

    def best_columns(self, count: int) -> Array:
        """It holds the scores against all candidates at once, so it is for a few hundred queries."""
        everything = slice(0, len(self._scorer.scored))
        return np.vstack([best_columns(piece.scores(self._whole_table, everything), count) for piece in self._pieces])

    def _table(self, tile: slice) -> Array:
        return self._whole_table if len(self._tiles) == 1 else self._scorer.table(self._sums.vectors, tile)

    @cached_property
    def _whole_table(self) -> Array:
        return self._scorer.table(self._sums.vectors)

    @cached_property
    def _pieces(self) -> list[Piece]:
        queries, weights, own = self._queries, self._sums.weights, self._own_scores()
        targets, places = np.unique(queries.targets, return_inverse=True)
        margins = (TIE * weights.sum(axis=1) * row_norms(self._scorer.vectors[targets])[places]).astype(np.float32)
        pieces = _even_slices(len(queries), PIECE_NUMBERS // self._tiles[0].stop)
        return [Piece(weights[rows], queries[rows], own[rows], margins[rows]) for rows in pieces]

    def _own_scores(self) -> Array:
        """Each target's score, summed in the order that its rivals' are, so that equal vectors tie."""
        targets = self._queries.targets
        if len(self._tiles) == 1:
            return _one_column_each(self._sums.weights, self._whole_table, targets)
        scores = []
        for rows in _even_slices(len(targets), TARGETS_AT_ONCE):
            sums = self._sums[rows]
            table = self._scorer.table(sums.vectors, targets[rows])
            scores.append(_one_column_each(sums.weights, table, np.arange(table.shape[1])))
        return np.concatenate(scores)


@dataclass(frozen=True)
class Piece:
    """So few queries that their scores against a tile stay in the processor's cache."""

    weights: sparse.csr_array
    queries: Queries
    own_scores: Array
    margins: Array

    def scores(self, table: Array, tile: slice) -> Array:
        """A query's seeds get -infinity."""
        scores, seeds = self.weights @ table, self.queries.seeds
        inside = (seeds >= tile.start) & (seeds < tile.stop)
        scores[self.queries.owners[inside], seeds[inside] - tile.start] = -np.inf
        return scores

    def counts(self, table: Array, tile: slice) -> Array:
        """Two rows: how many of the tile are above each target, and how many are not below it."""
        scores, targets = self.scores(table, tile), self.queries.targets
        inside = (targets >= tile.start) & (targets < tile.stop)
        scores[inside, targets[inside] - tile.start] = self.own_scores[inside]  # it always ties with itself
        highest, lowest = self.own_scores + self.margins, self.own_scores - self.margins
        with np.errstate():
            np.setbufsize(UNBUFFERED_ROW)
            return np.stack([count_rows(scores > highest[:, None]), count_rows(scores >= lowest[:, None])])


def count_rows(marks: Array) -> Array:
    """Row sums of booleans. Counting bits is several times quicker than adding bytes."""
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int64)


def _one_column_each(weights: sparse.csr_array, table: Array, columns: Array) -> Array:
    """Of `weights @ table`, the entry in each row's own column."""
    entries = table[weights.indices, np.repeat(columns, np.diff(weights.indptr))]
    return sparse.csr_array((weights.data, np.arange(weights.nnz), weights.indptr)) @ entries


def _even_slices(length: int, longest: int) -> list[slice]:
    """Of about one size, since a product with a very thin matrix is rounded in another way."""
    bounds = np.linspace(0, length, ceil(length / max(longest, 1)) + 1).round().astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(bounds)]
