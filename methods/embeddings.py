"""What a method returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from methods.corpus import Array
from methods.errors import UserError

type Matrix = Any
"""A 2-D NumPy array or a SciPy sparse matrix."""

type Similarity = Literal["cosine", "dot"]

NORM_ROWS = 1024
WIDE = 16
"""With more columns than this for each entry, a sparse matrix is quicker to handle by the columns that it uses."""


@dataclass(frozen=True)
class Embeddings:
    """One row per item, in the order in which the items were given."""

    vectors: Matrix
    missing: Array | None = None
    """Marks the items that have no vector. They tie for last place, and add nothing as seeds."""
    queries: Matrix | None = None
    """The rows that stand for items as seeds, where these differ from `vectors`."""
    encode_seeds: Callable[[Array], Array] | None = None
    """Replaces the seeds' mean. It maps a (queries, longest) array of rows, padded with -1, to query vectors."""
    similarity: Similarity = "cosine"
    reorder: Callable[[Array, Array], Array] | None = None
    """A second stage. It gets each query's seeds and its shortlist, which is the best candidates by the vectors,
    best first. Both are (queries, longest) arrays of rows, padded with -1. It returns a score for each place in the
    shortlists, by which they are sorted. All other candidates follow, in the vectors' order."""
    shortlist: int = 100
    """How many candidates `reorder` gets for a query, at most."""

    @property
    def present(self) -> Array:
        return np.ones(self.vectors.shape[0], dtype=bool) if self.missing is None else ~self.missing

    def checked(self, count: int) -> Embeddings:
        """These embeddings as float32 with zeros for missing items, or an error that says what is wrong."""
        if self.similarity not in ("cosine", "dot"):
            raise UserError(f"The similarity is '{self.similarity}'. Use 'cosine' or 'dot'.")
        if not isinstance(self.shortlist, int) or self.shortlist < 1:
            raise UserError(f"`shortlist` is {self.shortlist!r}. Give a whole number of 1 or more.")
        missing = np.zeros(count, dtype=bool) if self.missing is None else np.asarray(self.missing)
        if missing.shape != (count,) or missing.dtype != bool:
            raise UserError(
                f"`missing` is {missing.dtype} {missing.shape}. Give one boolean for each of {count} items."
            )
        vectors = _checked_matrix("vectors", self.vectors, missing)
        queries = None if self.queries is None else _checked_matrix("query vectors", self.queries, missing)
        if queries is not None and queries.shape != vectors.shape:
            raise UserError(f"The query vectors have shape {queries.shape}. Give the vectors' shape, {vectors.shape}.")
        return replace(self, vectors=vectors, missing=missing, queries=queries)


def _checked_matrix(name: str, matrix: Matrix, missing: Array) -> Matrix:
    from scipy import sparse

    try:
        with np.errstate(over="ignore"):
            convert = sparse.csr_array if sparse.issparse(matrix) else np.asarray
            matrix = convert(matrix, dtype=np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"The {name} are not a matrix of numbers ({error}). Give a NumPy or SciPy matrix.") from error
    if matrix.ndim != 2 or matrix.shape[0] != len(missing) or matrix.shape[1] == 0:
        raise UserError(f"The {name} have shape {matrix.shape}. Give one row per item: ({len(missing)}, width).")
    if sparse.issparse(matrix):
        # A large matrix is copied only if something in it has to change.
        if not matrix.has_canonical_format or matrix[missing].count_nonzero():
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.data[np.repeat(missing, np.diff(matrix.indptr))] = 0
        broken = len(np.unique(np.searchsorted(matrix.indptr, np.flatnonzero(~np.isfinite(matrix.data)), "right")))
    else:
        matrix = np.where(missing[:, None], np.float32(0), matrix) if missing.any() else matrix
        broken = int((~np.isfinite(matrix).all(axis=1)).sum())
    if broken:
        raise UserError(f"{broken} of the {name} hold NaN or infinity. Give finite values, or mark them as missing.")
    return matrix


def unit_rows(matrix: Matrix) -> Matrix:
    """The rows scaled to length 1. Rows of zeros stay zero."""
    lengths = row_norms(matrix)
    return scale_rows(matrix, 1 / np.where(lengths > 0, lengths, 1))


def row_norms(matrix: Matrix) -> Array:
    if isinstance(matrix, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    squares, filled = np.zeros(rows.shape[0]), np.flatnonzero(np.diff(rows.indptr))
    for start in range(0, len(filled), NORM_ROWS):  # in slices, since the squares take twice the entries' memory
        chosen = filled[start : start + NORM_ROWS]
        first, end = rows.indptr[chosen[0]], rows.indptr[chosen[-1] + 1]
        squares[chosen] = np.add.reduceat(np.square(rows.data[first:end], dtype=float), rows.indptr[chosen] - first)
    return np.sqrt(squares)


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
    factors = factors.astype(np.float32)
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None]
    scaled = matrix.tocsr().astype(np.float32)
    scaled.data *= np.repeat(factors, np.diff(scaled.indptr))
    return scaled


def pick_columns(matrix: Matrix, wanted: Array) -> Matrix:
    """`matrix[:, wanted]` for CSR, at a cost that does not grow with the width: hashed terms have millions."""
    from scipy.sparse import csr_array

    if matrix.shape[1] <= WIDE * matrix.nnz:  # SciPy's way takes a step for each column, and far less for each entry
        return csr_array(matrix[:, wanted])
    places = positions(wanted, matrix.indices)
    kept = np.flatnonzero(places >= 0)
    columns, bounds = (
        each.astype(matrix.indptr.dtype) for each in (places[kept], np.searchsorted(kept, matrix.indptr))
    )
    return csr_array((matrix.data[kept], columns, bounds), shape=(matrix.shape[0], len(wanted)))


def best_columns(scores: Array, count: int) -> Array:
    """Each row's `count` best columns, best first and ties in column order. -1 stands for a score of -infinity."""
    count = min(count, scores.shape[1])
    lowest = _floors(scores, count)
    best = np.empty((len(scores), count), dtype=np.int64)
    for number, row in enumerate(scores):
        contenders = np.flatnonzero(row >= lowest[number])
        best[number] = contenders[np.argsort(-row[contenders], kind="stable")[:count]]
    return np.where(np.take_along_axis(scores, best, axis=1) > -np.inf, best, -1)


def _floors(scores: Array, count: int) -> Array:
    """For each row, a score that at least `count` entries reach: the `count`-th best among many groups' maxima."""
    groups = max(16 * count, 1024)
    if (size := scores.shape[1] // groups) > 1:
        scores = scores[:, : size * groups].reshape(len(scores), size, groups).max(axis=1)
    return np.partition(scores, -count, axis=1)[:, -count]


def look_up(table: Array, owners: Array, ids: Array) -> Embeddings:
    """Embeddings from a fitted table whose rows belong to the sorted item ids `owners`. Other items are missing."""
    rows = positions(owners, ids)
    return Embeddings(np.where(rows[:, None] >= 0, table[rows], np.float32(0)), missing=rows < 0)


def positions(known: Array, wanted: Array) -> Array:
    """Where each wanted value stands in the sorted array `known`, or -1."""
    if not len(known):
        return np.full(wanted.shape, -1)
    found = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known[found] == wanted, found, -1)
