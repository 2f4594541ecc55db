"""Products of sparse matrices that are quicker than SciPy's own. Most give a dense table, on all cores."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from methods.corpus import Array
from methods.embeddings import WIDE, Matrix, pick_columns, row_norms
from methods.threads import in_threads

DENSE_COLUMN_SHARE = 0.08
"""Columns that are fuller than this are multiplied as dense ones, which is far quicker."""
DISTINCT_SHARE = 0.75
"""With more distinct rows than this, copying the repeated ones saves nothing."""
ROUNDING = 5e-7
"""A processor rounds a product by its row's place, so equal titles' vectors differ by up to this share."""
SPLIT_ROWS, COUNTED_AT_ONCE = 8_192, 2**22
PIECE_NUMBERS = 2**19
"""A piece of this size stays in the processor's cache."""


@dataclass(frozen=True)
class SplitMatrix:
    """A sparse matrix whose full columns are held as a dense one."""

    full_columns: Array
    thin_columns: Array
    dense_part: Array
    sparse_part: sparse.csr_array

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> SplitMatrix:
        used, entries = column_counts(matrix)
        is_full = entries > DENSE_COLUMN_SHARE * matrix.shape[0]
        return cls(used[is_full], used[~is_full], *_split(matrix, used[is_full], used[~is_full]))

    def split_alike(self, rows: sparse.csr_array) -> SplitRows:
        dense_part, sparse_part = _split(rows, self.full_columns, self.thin_columns)
        distinct, places = distinct_rows(dense_part)
        return SplitRows(dense_part[distinct], places, sparse_part)

    def products_with(self, rows: SplitRows) -> Array:
        """`rows @ self.T`"""
        if len(rows.distinct) > DISTINCT_SHARE * len(rows.places):
            products = rows.distinct[rows.places] @ self.dense_part.T
        else:
            products = (rows.distinct @ self.dense_part.T)[rows.places]
        used, by_column = self._by_used_column
        add_product(products, pick_columns(rows.sparse_part, used), by_column)
        return products

    def __getitem__(self, rows: Array) -> SplitMatrix:
        return replace(self, dense_part=self.dense_part[rows], sparse_part=self.sparse_part[rows])

    @cached_property
    def _by_used_column(self) -> tuple[Array, sparse.csr_array]:
        """The columns of `sparse_part` that have an entry, and those as rows. A few rows use few of them."""
        by_column = self.sparse_part.T.tocsr()
        used = np.flatnonzero(np.diff(by_column.indptr))
        return used, by_column[used]


@dataclass(frozen=True)
class SplitRows:
    """Rows to multiply with a `SplitMatrix`, in its columns."""

    distinct: Array
    """The rows' dense parts, each kept once. Sizes and colours often share a title."""
    places: Array
    """Each row's place in `distinct`."""
    sparse_part: sparse.csr_array


def column_counts(matrix: sparse.csr_array) -> tuple[Array, Array]:
    """The columns that have entries, and how many. Its cost does not grow with the width."""
    pieces = np.split(matrix.indices, range(COUNTED_AT_ONCE, matrix.nnz, COUNTED_AT_ONCE))
    tallies = in_threads(np.unique_counts, pieces)
    used, places = np.unique(np.concatenate([tally.values for tally in tallies]), return_inverse=True)
    return used, np.bincount(places, np.concatenate([tally.counts for tally in tallies]))


def _split(matrix: sparse.csr_array, full: Array, thin: Array) -> tuple[Array, sparse.csr_array]:
    dense_part = np.empty((matrix.shape[0], len(full)), np.float32)

    def split(start: int) -> sparse.csr_array:
        # In slices, because the index arrays of a whole large matrix would take several times its memory.
        block = matrix[start : start + SPLIT_ROWS]
        dense_part[start : start + SPLIT_ROWS] = pick_columns(block, full).toarray()
        return pick_columns(block, thin)

    return dense_part, sparse.vstack(in_threads(split, range(0, len(dense_part), SPLIT_ROWS)), "csr")


def distinct_rows(matrix: Array) -> tuple[Array, Array]:
    """The numbers of the rows that differ by more than rounding, and for each row the place of its like among them."""
    own, leeway = np.arange(len(matrix)), ROUNDING * row_norms(matrix)
    along_any_direction = np.einsum("ij,j->i", matrix, np.cos(np.arange(matrix.shape[1])))
    order = np.argsort(along_any_direction, kind="stable")  # like rows become neighbours
    starts = np.append(True, np.diff(along_any_direction[order]) > leeway[order[1:]])
    first = np.empty_like(order)
    first[order] = order[starts][np.cumsum(starts) - 1]
    differences = matrix[first]
    differences -= matrix
    is_like = row_norms(differences) <= leeway  # unlike rows may be neighbours too
    return np.unique(np.where(is_like, first, own), return_inverse=True)


def product_of_used(left: sparse.csr_array, right: Matrix) -> Matrix:
    """`left @ right`. SciPy takes a step for each column of a sparse `right`, and hashed terms have millions."""
    if not sparse.issparse(right) or right.shape[1] <= WIDE * right.nnz:
        return left @ right
    used = np.unique(right.indices)
    narrow = left @ pick_columns(right, used)
    return sparse.csr_array((narrow.data, used[narrow.indices], narrow.indptr), (left.shape[0], right.shape[1]))


def threaded_product(left: sparse.csr_array, right: Array) -> Array:
    """`left @ right`, which SciPy does on one core."""
    right, step = np.ascontiguousarray(right), max(PIECE_NUMBERS // max(right.shape[1], 1), 1)
    total = np.empty((left.shape[0], right.shape[1]), np.result_type(left.dtype, right.dtype))

    def fill(start: int) -> None:
        total[start : start + step] = left[start : start + step] @ right

    in_threads(fill, range(0, len(total), step))
    return total


def add_product(total: Array, left: sparse.csr_array, right: sparse.csr_array) -> None:
    """`total += left @ right`. SciPy's own product spends most of its time on keeping the result sparse."""
    # The rows are cut into pieces, by their terms and their results together. No two threads write to one row.
    entries_so_far = np.append(0, np.cumsum(np.diff(right.indptr)[left.indices]))[left.indptr]
    pieces = (entries_so_far + total.shape[1] * np.arange(len(total) + 1))[:-1] // PIECE_NUMBERS
    bounds = [*np.unique(pieces, return_index=True)[1], len(total)]

    def add(rows: slice) -> None:
        piece = left[rows]
        terms = right[piece.indices]
        terms.data *= np.repeat(piece.data, np.diff(terms.indptr))
        # One row takes all of a query's terms, and `toarray` adds up those that share a column.
        joined = sparse.csr_array((terms.data, terms.indices, terms.indptr[piece.indptr]), total[rows].shape)
        total[rows] += joined.toarray()

    in_threads(add, [slice(start, end) for start, end in pairwise(bounds)])
