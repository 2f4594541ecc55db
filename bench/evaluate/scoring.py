"""ItemKNN scores (Eq. 9 and 10) of partial bundles against candidates, for dense and sparse vectors."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from methods.corpus import Array
from methods.embeddings import Embeddings, Matrix, pick_columns, positions, row_norms, scale_rows, unit_rows
from methods.errors import UserError
from methods.validation import Queries

BLOCK_SCORES = 2**22
MIN_BLOCK_QUERIES = 64
MAX_TABLE_SCORES = 2**26
SPLIT_ROWS = 16_384
DENSE_COLUMN_SHARE = 0.04
"""A sparse matrix's columns that are fuller than this are multiplied as dense ones, which is far quicker."""


class Scorer:
    """Scores the candidates that have a vector. `embeddings` must have been checked."""

    def __init__(self, embeddings: Embeddings, candidates: Array) -> None:
        self.embeddings = embeddings
        self.scored = candidates[embeddings.present[candidates]]
        everything = np.array_equal(self.scored, np.arange(embeddings.vectors.shape[0]))
        vectors = embeddings.vectors if everything else embeddings.vectors[self.scored]
        self.cosine = embeddings.similarity == "cosine"
        self.vectors: Matrix = unit_rows(vectors) if self.cosine else vectors
        self.seed_side: Matrix = embeddings.vectors if embeddings.queries is None else embeddings.queries

    def query_vectors(self, queries: Queries) -> Matrix:
        """Each query's vector: of length 1 under cosine, so that its products are the scores."""
        if self.embeddings.encode_seeds is None:
            vectors = self._means(queries) @ self.seed_side
        else:
            vectors = self._encoded(queries, self.embeddings.encode_seeds)
        return unit_rows(vectors) if self.cosine else vectors

    def product(self, vectors: Matrix) -> Array:
        if not sparse.issparse(self.vectors):
            return (vectors.toarray() if sparse.issparse(vectors) else vectors) @ self.vectors.T
        full, dense_part, thin, sparse_part = self._split
        vectors = sparse.csr_array(vectors)
        scores = (pick_columns(vectors, thin) @ sparse_part).toarray()
        if len(full):
            scores += pick_columns(vectors, full).toarray() @ dense_part.T
        return scores

    def blocks(self, queries: Queries) -> Iterator[tuple[slice, Queries, Array, Array]]:
        """Each block's place, queries and scores, and a bound on the length of the vectors behind its rows.

        A row is its query's scores times some positive number.
        """
        step = max(BLOCK_SCORES // max(len(self.scored), 1), MIN_BLOCK_QUERIES)
        whole_table = self._seed_table(queries)
        for start in range(0, len(queries), step):
            place = slice(start, start + step)
            block = queries[place]
            # A seed's sparse row has fewer entries than a mean of several, and a bundle's queries share their seeds.
            table = whole_table or (self._seed_table(block) if sparse.issparse(self.vectors) else None)
            if table is None:
                vectors = self.query_vectors(block)
                yield place, block, self.product(unit_rows(vectors)), np.ones(len(block))
            else:
                seeds, lengths, scores = table
                rows = positions(seeds, block.seeds)
                weights = np.where(rows >= 0, lengths[rows], np.float32(0))
                mix = sparse.csr_array((weights, rows.clip(0), block.offsets), shape=(len(block), len(seeds)))
                yield place, block, mix @ scores, mix.sum(axis=1)

    def _seed_table(self, queries: Queries) -> tuple[Array, Array, Array] | None:
        """Scores of single seeds, where summing those is less work than a product for every query."""
        seeds = np.unique(queries.seeds)
        seeds = seeds[self.embeddings.present[seeds]]
        too_many = len(seeds) > 1.25 * len(queries) or len(seeds) * len(self.scored) > MAX_TABLE_SCORES
        if self.embeddings.encode_seeds or too_many or not len(seeds) or self.vectors.shape[1] < 128:
            return None
        vectors = self.seed_side[seeds]
        lengths = row_norms(vectors)
        # NumPy does half the work when it sees a matrix multiplied by its own transpose.
        symmetric = self.cosine and self.embeddings.queries is None and np.array_equal(seeds, self.scored)
        scores = self.product(self.vectors if symmetric else unit_rows(vectors))
        return seeds, (lengths / (lengths.max() or 1)).astype(np.float32), scores

    def _means(self, queries: Queries) -> sparse.csr_array:
        weights = self.embeddings.present[queries.seeds].astype(np.float32)
        sums = sparse.csr_array((weights, queries.seeds, queries.offsets), (len(queries), self.seed_side.shape[0]))
        return scale_rows(sums, 1 / sums.sum(axis=1).clip(1))

    def _encoded(self, queries: Queries, encode: Callable[[Array], Array]) -> Array:
        vectors = np.asarray(encode(queries.padded_seeds), dtype=np.float32)
        if vectors.shape != (len(queries), self.vectors.shape[1]) or not np.isfinite(vectors).all():
            expected = (len(queries), self.vectors.shape[1])
            raise UserError(f"encode_seeds returned shape {vectors.shape}. Give finite values of shape {expected}.")
        return vectors

    @cached_property
    def _split(self) -> tuple[Array, Array, Array, sparse.csr_array]:
        # In slices, because the index arrays of a whole large matrix would take several times its memory.
        slices = [slice(start, start + SPLIT_ROWS) for start in range(0, len(self.scored), SPLIT_ROWS)]
        tallies = [np.unique(self.vectors[rows].indices, return_counts=True) for rows in slices]
        used, places = np.unique(np.concatenate([columns for columns, _ in tallies]), return_inverse=True)
        is_full = np.bincount(places, np.concatenate([counts for _, counts in tallies])) > DENSE_COLUMN_SHARE * len(
            self.scored
        )
        full, thin = used[is_full], used[~is_full]
        dense_part, sparse_parts = np.empty((len(self.scored), len(full)), np.float32), []
        for rows in slices:
            block = self.vectors[rows]
            dense_part[rows] = pick_columns(block, full).toarray()
            sparse_parts.append(pick_columns(block, thin))
        return full, dense_part, thin, sparse.vstack(sparse_parts, "csr").T.tocsr()
