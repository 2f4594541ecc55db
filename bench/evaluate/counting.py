"""How many candidates score above each query's target, and how many tie with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from math import ceil

import numpy as np
from scipy import sparse

from bench.evaluate.metrics import Ranks
from bench.evaluate.scoring import Scorer, Sums
from methods.corpus import Array
from methods.embeddings import best_columns, row_norms
from methods.products import PIECE_NUMBERS
from methods.threads import in_threads
from methods.validation import Queries

TIE = 1e-6
"""Scores this close, relative to the vectors' lengths, are equal: float32 products round by about so much."""
TABLE_SCORES = 2**26
"""The most products that are held at once: 256 MB."""
WIDEST_COPY = 2048
"""Wider vectors are mostly sparse, and take far less room than their width."""
UNBUFFERED_ROW = 1024
"""NumPy copies rows that are shorter than its buffer, which doubles the time of comparing them."""


class Tally:
    """For queries whose targets have a vector.

    A table holds the products of the vectors of `sums` with a tile of the candidates, or with all where they fit.
    """

    def __init__(self, scorer: Scorer, queries: Queries, sums: Sums) -> None:
        self._scorer, self._sums, count = scorer, sums, len(scorer.scored)
        # Tiles are stretches of `_order`, and `_queries` holds places in that order, with -1 for other items.
        self._tiles, self._order = [slice(0, count)], np.arange(count)
        if (height := sums.weights.shape[1]) * count > TABLE_SCORES:
            # A tile's vectors are copied. The targets' tiles are multiplied twice, so all targets go first.
            self._tiles = _even_slices(count, TABLE_SCORES // max(height, min(scorer.vectors.shape[1], WIDEST_COPY)))
            self._order = np.argsort(~np.isin(scorer.scored, queries.targets), kind="stable")
        places = np.full(scorer.seed_side.shape[0], -1)
        places[scorer.scored[self._order]] = np.arange(count)
        self._queries = Queries(places[queries.seeds], queries.offsets, places[queries.targets], queries.groups)

    def ranks(self, advance: Callable[[int], None] = lambda _: None) -> Ranks:
        counts, pieces = np.zeros((2, len(self._queries)), np.int64), self._pieces
        progress = np.diff(np.linspace(0, len(self._queries), len(self._tiles) + 1).astype(int)).tolist()
        for tile, step in zip(self._tiles, progress, strict=True):
            counts += np.hstack(in_threads(partial(Piece.counts, table=self._table(tile), tile=tile), pieces))
            advance(step)
        above, not_below = counts
        return Ranks(above, not_below - above)

    def best_columns(self, count: int) -> Array:
        """Each query's best places among the scored candidates. These must fit into one table."""
        (tile,) = self._tiles
        return np.vstack([best_columns(piece.scores(self._table(tile), tile), count) for piece in self._pieces])

    def _table(self, tile: slice) -> Array:
        return self._whole_table if len(self._tiles) == 1 else self._scorer.table(self._sums.vectors, self._order[tile])

    @cached_property
    def _whole_table(self) -> Array:
        return self._scorer.table(self._sums.vectors)

    @cached_property
    def _pieces(self) -> list[Piece]:
        queries, weights, own = self._queries, self._sums.weights, self._own_scores()
        targets, places = np.unique(self._order[queries.targets], return_inverse=True)
        margins = (TIE * weights.sum(axis=1) * row_norms(self._scorer.vectors[targets])[places]).astype(np.float32)
        pieces = _even_slices(len(queries), PIECE_NUMBERS // self._tiles[0].stop)
        originals = self._scorer.originals[self._order]
        has_copies = np.bincount(originals)[originals[queries.targets]] > 1
        lowest, highest = own - margins, own + margins
        return [Piece(weights[at], queries[at], lowest[at], highest[at], originals, has_copies[at]) for at in pieces]

    def _own_scores(self) -> Array:
        """From the very tables that the rivals' come from. A product of another shape would round equal ones apart."""
        targets = self._queries.targets
        scores = np.empty(len(targets), np.float32)
        for tile in self._tiles:
            if len(rows := np.flatnonzero((targets >= tile.start) & (targets < tile.stop))):
                scores[rows] = _one_column_each(self._sums.weights[rows], self._table(tile), targets[rows] - tile.start)
        return scores


@dataclass(frozen=True)
class Piece:
    """So few queries that their scores against a tile stay in the processor's cache."""

    weights: sparse.csr_array
    queries: Queries
    lowest_tie: Array
    highest_tie: Array
    originals: Array
    """For each candidate, a number that it shares with those that have the very same vector."""
    has_copies: Array
    """Marks the queries whose target's number is shared."""

    def scores(self, table: Array, tile: slice) -> Array:
        """A query's seeds get -infinity."""
        scores, seeds = self.weights @ table, self.queries.seeds
        inside = (seeds >= tile.start) & (seeds < tile.stop)
        scores[self.queries.owners[inside], seeds[inside] - tile.start] = -np.inf
        return scores

    def counts(self, table: Array, tile: slice) -> Array:
        """Two rows: how many of the tile are above each target, and how many are not below it."""
        scores = self.scores(table, tile)
        if self.has_copies.any():  # A wide, flat vector's product may round by more than a tie, by its column's place.
            is_copy = self.originals[tile] == self.originals[self.queries.targets, None]
            np.copyto(scores, self.lowest_tie[:, None], where=is_copy & (scores > -np.inf))
        with np.errstate():  # it restores the buffer's size
            np.setbufsize(UNBUFFERED_ROW)
            above, not_below = scores > self.highest_tie[:, None], scores >= self.lowest_tie[:, None]
        return np.stack([count_rows(above), count_rows(not_below)])


def count_rows(marks: Array) -> Array:
    """Row sums of booleans. Counting bits is several times quicker than adding bytes."""
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int64)


def _one_column_each(weights: sparse.csr_array, table: Array, columns: Array) -> Array:
    """Of `weights @ table`, the entry in each row's own column, summed in the same order."""
    entries = table[weights.indices, np.repeat(columns, np.diff(weights.indptr))]
    return sparse.csr_array((weights.data, np.arange(weights.nnz), weights.indptr)) @ entries


def _even_slices(length: int, longest: int) -> list[slice]:
    """Of about one size, since a product with a very thin matrix is rounded in another way."""
    bounds = np.linspace(0, length, ceil(length / max(longest, 1)) + 1).round().astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(bounds)]
