"""A part is one signal, written as a product of vectors. Parts side by side add their scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from methods import Queries
from methods.corpus import Array
from methods.embeddings import Matrix, pick_columns, scale_rows
from methods.products import column_counts

DENSE_SHARE = 0.03
"""Seeds that fill more of their columns than this are quicker to multiply as a dense matrix."""
CHUNK = 8192
"""Items at a time."""


@dataclass(frozen=True)
class Part:
    """A seed's score for a candidate is the product of their rows. An item that lacks the signal has zeros."""

    seeds: Matrix
    candidates: Matrix
    kind: Literal["vectors", "table", "prior"] = "vectors"
    """In a table, a seed's row holds its scores for the corpus's items, and a candidate's row marks its own column."""

    @classmethod
    def similarity(cls, vectors: Matrix) -> Part:
        return cls(vectors, vectors)

    @classmethod
    def prior(cls, values: Array) -> Part:
        """A score for each candidate, whatever the seeds."""
        return cls(np.ones((len(values), 1), np.float32), values[:, None].astype(np.float32), "prior")

    @classmethod
    def stacked(cls, chunks: Sequence[Part]) -> Part:
        first = chunks[0]
        stack = sparse.vstack if sparse.issparse(first.seeds) else np.vstack
        seeds = stack([chunk.seeds for chunk in chunks])
        candidates = seeds if first.candidates is first.seeds else stack([chunk.candidates for chunk in chunks])
        return cls(seeds, candidates, first.kind)

    def scores(self, seeds: Array, candidates: Array) -> Array:
        """The table of these rows against those."""
        left, right = self.seeds[seeds], self.candidates[candidates]
        if not sparse.issparse(left):
            return left @ right.T
        used, _ = column_counts(left if left.nnz < right.nnz else right)
        left, right = pick_columns(left, used), pick_columns(right, used)
        if left.nnz > DENSE_SHARE * left.shape[0] * left.shape[1]:
            return (right @ left.T.toarray()).T
        return (right @ left.T).toarray().T


type Parts = dict[str, Part]


def chunk_rows(item_count: int) -> list[slice]:
    """One at least, so that no items still give the parts' names."""
    return [slice(start, start + CHUNK) for start in range(0, max(item_count, 1), CHUNK)]


def in_chunks(parts: Parts, item_count: int) -> Iterator[tuple[slice, Parts]]:
    for rows in chunk_rows(item_count):
        yield rows, {name: Part(part.seeds[rows], part.candidates[rows], part.kind) for name, part in parts.items()}


def mean_scores(part: Part, queries: Queries, candidates: Array) -> Array:
    """Each query's scores for the candidates: the mean of its seeds'."""
    seeds = np.unique(queries.seeds)
    return seed_means(queries, part.seeds.shape[0])[:, seeds] @ part.scores(seeds, candidates)


def seed_means(queries: Queries, item_count: int) -> sparse.csr_array:
    shares = (1 / queries.sizes)[queries.owners].astype(np.float32)
    return sparse.csr_array((shares, (queries.owners, queries.seeds)), shape=(len(queries), item_count))


def side_by_side(blocks: Iterable[Matrix], kept: Array) -> sparse.csr_array:
    """One matrix, with zeros in the rows that are not `kept`."""
    joined = scale_rows(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"), kept)
    joined.eliminate_zeros()
    joined.sort_indices()
    return joined
