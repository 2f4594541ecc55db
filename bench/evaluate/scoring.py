"""ItemKNN scores (Eq. 9 and 10) of partial bundles against candidates, for dense and sparse vectors."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from methods.corpus import Array
from methods.embeddings import Embeddings, Matrix, positions, row_norms, scale_rows, unit_rows
from methods.errors import UserError
from methods.products import SplitMatrix, threaded_product
from methods.validation import Queries

BLOCK_SCORES = 2**22
MIN_BLOCK_QUERIES = 384
"""With fewer, much of the time goes to reading the candidates' vectors."""
MAX_TABLE_SCORES = 2**26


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
            seeds = np.unique(queries.seeds)  # a product with all rows would copy a sparse matrix's indices
            vectors = self._means(queries)[:, seeds] @ self.seed_side[seeds]
        else:
            vectors = self._encoded(queries, self.embeddings.encode_seeds)
        return unit_rows(vectors) if self.cosine else vectors

    def product(self, vectors: Matrix) -> Array:
        if not sparse.issparse(self.vectors):
            return (vectors.toarray() if sparse.issparse(vectors) else vectors) @ self.vectors.T
        return self._split.products_with(sparse.csr_array(vectors))

    def blocks(self, queries: Queries) -> Iterator[tuple[slice, Queries, Array, Array]]:
        """Each block's place, queries and scores, and a bound on the length of the vectors behind its rows.

        A row is its query's scores times some positive number.
        """
        step, whole_table = _block_queries(max(len(self.scored), 1)), self._seed_table(queries)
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
                yield place, block, threaded_product(mix, scores), mix.sum(axis=1)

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
    def _split(self) -> SplitMatrix:
        return SplitMatrix.of(self.vectors)


def _block_queries(candidates: int) -> int:
    efficient = max(BLOCK_SCORES // candidates, MIN_BLOCK_QUERIES)
    affordable = max(MAX_TABLE_SCORES // (2 * candidates), 1)
    return min(efficient, affordable)
