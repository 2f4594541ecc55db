"""Products of sparse matrices whose result is a dense table, on all cores."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from methods.corpus import Array
from methods.embeddings import pick_columns
from methods.threads import thread_pool

DENSE_COLUMN_SHARE = 0.08
"""Columns that are fuller than this are multiplied as dense ones, which is far quicker."""
DISTINCT_SHARE = 0.75
"""With more distinct rows than this, copying the repeated ones saves nothing."""
SPLIT_ROWS = 16_384
PIECE_NUMBERS = 2**19
"""A piece of this size stays in the processor's cache."""


@dataclass(frozen=True)
class SplitMatrix:
    full_columns: Array
    dense_part: Array
    thin_columns: Array
    sparse_part: sparse.csr_array
    """It has a row for each thin column."""

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "SplitMatrix":
        # In slices, because the index arrays of a whole large matrix would take several times its memory.
        slices = [slice(start, start + SPLIT_ROWS) for start in range(0, matrix.shape[0], SPLIT_ROWS)]
        tallies = [np.unique(matrix[rows].indices, return_counts=True) for rows in slices]
        used, places = np.unique(np.concatenate([columns for columns, _ in tallies]), return_inverse=True)
        entries = np.bincount(places, np.concatenate([counts for _, counts in tallies]))
        is_full = entries > DENSE_COLUMN_SHARE * matrix.shape[0]
        full, thin = used[is_full], used[~is_full]
        dense_part, sparse_parts = np.empty((matrix.shape[0], len(full)), np.float32), []
        for rows in slices:
            block = matrix[rows]
            dense_part[rows] = pick_columns(block, full).toarray()
            sparse_parts.append(pick_columns(block, thin))
        return cls(full, dense_part, thin, sparse.vstack(sparse_parts, "csr").T.tocsr())

    def products_with(self, rows: sparse.csr_array) -> Array:
        """`rows @ matrix.T`"""
        products = _product_of_runs(pick_columns(rows, self.full_columns).toarray(), self.dense_part.T)
        add_product(products, pick_columns(rows, self.thin_columns), self.sparse_part)
        return products


def _product_of_runs(left: Array, right: Array) -> Array:
    """`left @ right`, with each run of equal rows multiplied once. Sizes and colours often share a title."""
    starts_run = np.append(True, (left[1:] != left[:-1]).any(axis=1))
    if starts_run.sum() > DISTINCT_SHARE * len(left):
        return left @ right
    return (left[starts_run] @ right)[np.cumsum(starts_run) - 1]


def threaded_product(left: sparse.csr_array, right: Array) -> Array:
    """`left @ right`, which SciPy does on one core."""
    right, step = np.ascontiguousarray(right), max(PIECE_NUMBERS // max(right.shape[1], 1), 1)
    total = np.empty((left.shape[0], right.shape[1]), np.result_type(left.dtype, right.dtype))

    def fill(start: int) -> None:
        total[start : start + step] = left[start : start + step] @ right

    with thread_pool() as pool:
        list(pool.map(fill, range(0, len(total), step)))
    return total


def add_product(total: Array, left: sparse.csr_array, right: sparse.csr_array) -> None:
    """`total += left @ right`. SciPy's own product spends most of its time on keeping the result sparse."""
    # The rows are cut into pieces, by their terms and their results together. No two threads write to one row.
    entries_so_far = np.append(0, np.cumsum(np.diff(right.indptr)[left.indices]))[left.indptr]
    pieces = (entries_so_far + total.shape[1] * np.arange(len(total) + 1))[:-1] // PIECE_NUMBERS
    bounds = [*np.unique(pieces, return_index=True)[1], len(total)]

    def add(start: int, end: int) -> None:
        piece = left[start:end]
        terms = right[piece.indices]
        terms.data *= np.repeat(piece.data, np.diff(terms.indptr))
        # One row takes all of a query's terms, and `toarray` adds up those that share a column.
        joined = sparse.csr_array((terms.data, terms.indices, terms.indptr[piece.indptr]), total[start:end].shape)
        total[start:end] += joined.toarray()

    with thread_pool() as pool:
        for added in [pool.submit(add, start, end) for start, end in pairwise(bounds)]:
            added.result()
