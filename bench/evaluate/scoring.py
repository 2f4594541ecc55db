"""ItemKNN scores (Eq. 9 and 10) of partial bundles against candidates, for dense and sparse vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from methods.corpus import Array
from methods.embeddings import Embeddings, Matrix, positions, row_norms, scale_rows, unit_rows
from methods.errors import UserError
from methods.products import SplitMatrix, SplitRows, product_of_used
from methods.validation import Queries

BLOCK_SCORES = 2**22
NARROWEST_TO_SUM = 128
"""Narrower vectors are multiplied sooner than their scores are added."""
MOST_SEEDS_PER_QUERY = 1.25
"""Distinct seeds. A few more than there are queries still pay, since a seed's row is often cheaper than a query's."""

type Prepared = Array | SplitRows
"""Vectors in the form that `Scorer.table` multiplies."""


@dataclass(frozen=True)
class Sums:
    """Queries as weighted sums of unit vectors. A sum's products are its query's scores times some positive number."""

    weights: sparse.csr_array
    """Queries by vectors."""
    vectors: Prepared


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
            vectors = product_of_used(self._means(queries)[:, seeds], self.seed_side[seeds])
        else:
            vectors = self._encoded(queries, self.embeddings.encode_seeds)
        return unit_rows(vectors) if self.cosine else vectors

    def product(self, vectors: Matrix) -> Array:
        """Each vector's product with each scored candidate."""
        return self.table(self.prepared(vectors))

    def prepared(self, vectors: Matrix) -> Prepared:
        if sparse.issparse(self.vectors):
            return self._split.split_alike(sparse.csr_array(vectors))
        return vectors.toarray() if sparse.issparse(vectors) else vectors

    def table(self, vectors: Prepared, columns: Array | None = None) -> Array:
        """The products with the scored candidates at `columns`, or with all."""
        if isinstance(vectors, SplitRows):
            return (self._split if columns is None else self._split[columns]).products_with(vectors)
        return vectors @ (self.vectors if columns is None else self.vectors[columns]).T

    def whole_queries(self, queries: Queries) -> Sums:
        each_its_own = sparse.eye_array(len(queries), dtype=np.float32, format="csr")
        return Sums(each_its_own, self.prepared(unit_rows(self.query_vectors(queries))))

    def can_sum_seeds(self, queries: Queries) -> bool:
        """Whether a query's scores are a sum of its seeds', and those take no more work than its own."""
        if self.embeddings.encode_seeds or self.vectors.shape[1] < NARROWEST_TO_SUM:
            return False
        return 0 < len(self.seeds_with_vectors(queries)) <= MOST_SEEDS_PER_QUERY * len(queries)

    def sums_of_seeds(self, queries: Queries) -> Sums:
        seeds = self.seeds_with_vectors(queries)
        vectors = self.seed_side[seeds]
        lengths, rows = row_norms(vectors), positions(seeds, queries.seeds)
        weights = np.where(rows >= 0, lengths[rows] / (lengths.max() or 1), 0).astype(np.float32)
        by_query = sparse.csr_array((weights, rows.clip(0), queries.offsets), shape=(len(queries), len(seeds)))
        # NumPy does half the work when it sees a matrix multiplied by its own transpose.
        symmetric = self.cosine and self.embeddings.queries is None and np.array_equal(seeds, self.scored)
        return Sums(by_query, self.prepared(self.vectors if symmetric else unit_rows(vectors)))

    def seeds_with_vectors(self, queries: Queries) -> Array:
        seeds = np.unique(queries.seeds)
        return seeds[self.embeddings.present[seeds]]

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
    def originals(self) -> Array:
        """For each scored candidate, a number that it shares with those that have the very same vector."""
        if sparse.issparse(self.vectors):
            data, columns, bounds = self.vectors.data, self.vectors.indices, self.vectors.indptr.tolist()
            rows = (data[start:end].tobytes() + columns[start:end].tobytes() for start, end in pairwise(bounds))
        else:
            rows = (row.tobytes() for row in self.vectors)
        return np.unique(np.fromiter(map(xxh3_64_intdigest, rows), np.uint64), return_inverse=True)[1].astype(np.int32)

    @cached_property
    def _split(self) -> SplitMatrix:
        return SplitMatrix.of(self.vectors)
