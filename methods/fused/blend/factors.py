"""Two thin factors of a table of scores, which keep each seed's best candidates in their places.

A truncated SVD minimises the error over all pairs, so it smooths away the few high scores that make a ranking.
Here those pairs count more, as in Hu, Koren and Volinsky's weighted alternating least squares (2008).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from cirp.sparse import csr_tensor, gathered_product
from methods.corpus import Array
from methods.embeddings import Matrix, best_columns, pick_columns
from methods.fused.blend.parts import Part, side_by_side
from methods.products import SplitMatrix

EMPHASIS = 30
"""How much more than others a row's best pairs count."""
STEPS = 3
"""Of conjugate gradients, for each row's vector."""
ROUNDS = 3
"""In each, the seeds are solved for and then the candidates. The first only finds the main axes, and takes no steps."""
MOST_COLUMNS = 50_000
"""Of a sparse part. Rarer terms link so few items that they matter only among the best pairs."""
BLOCK = 1024
FAINTEST = 1e-5


@dataclass(frozen=True)
class Factors:
    """`seeds @ candidates.T` is close to the table. In each, the columns are orthogonal, with these squared lengths."""

    seeds: Array
    candidates: Array
    strengths: Array


class BestPairs:
    """Finds some rows' highest scores among these columns. Rows and columns are each one side of the parts."""

    def __init__(self, columns: Sequence[Matrix]) -> None:
        self._columns = SplitMatrix.of(_joined(columns))

    def __call__(self, rows: Sequence[Matrix], depths: Array) -> sparse.csr_array:
        """`depths` says how many for each row."""
        joined, blocks = _joined(rows), []
        for start in range(0, len(depths), BLOCK):
            scores = self._columns.products_with(self._columns.split_alike(joined[start : start + BLOCK]))
            best = best_columns(scores, depths.max())
            numbers, places = np.nonzero(np.arange(best.shape[1]) < depths[start : start + BLOCK, None])
            pairs = numbers, best[numbers, places]
            blocks.append(sparse.csr_array((scores[pairs], pairs), shape=scores.shape))
        return sparse.vstack(blocks, "csr")


class Solver:
    """Finds the vectors that best rebuild some rows' scores, from orthonormal vectors for these columns."""

    def __init__(self, columns: Sequence[Matrix], vectors: Array) -> None:
        self._vectors, self._maps = vectors, [_LinearMap.of(part, vectors) for part in columns]

    def __call__(self, rows: Sequence[Matrix], best: sparse.csr_array | None) -> Array:
        projected = np.zeros((rows[0].shape[0], self._vectors.shape[1]), np.float32)
        for mapped, part in zip(self._maps, rows, strict=True):
            projected += mapped(part)
        if best is not None:
            _emphasise(torch.from_numpy(projected), _tensor(best), torch.from_numpy(self._vectors))
        return projected


def factorise(parts: Sequence[Part], depths: Array, width: int, seed: int, advance: Callable[[int], None]) -> Factors:
    """`parts` give a square table. `depths` says how many of each seed's best candidates count more."""
    seeds, candidates = [part.seeds for part in parts], [part.candidates for part in parts]
    best = BestPairs(candidates)(seeds, depths)
    right = np.random.default_rng(seed).standard_normal((len(depths), min(width, len(depths))), np.float32)
    for number in range(ROUNDS):
        left = _orthonormal(Solver(candidates, _orthonormal(right))(seeds, best if number else None))
        right = Solver(seeds, left)(candidates, best.T.tocsr() if number else None)
        advance(1)
    axes, strengths = _axes(right)
    roots = np.sqrt(strengths)
    return Factors(left @ (axes * roots), right @ (axes * inverse(roots)), strengths)


def inverse(lengths: Array) -> Array:
    """Directions of length 0 stay out."""
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def _emphasise(rows: Tensor, best: Tensor, columns: Tensor) -> None:
    """Moves each row towards the least of (its distance moved)² + EMPHASIS x (its errors on the `best` pairs)²."""

    def over_best(vectors: Tensor, less_scores: bool) -> Tensor:
        """For each row, the sum of its best columns, each times its product with the row's vector."""
        products = torch.sparse.sampled_addmm(best, vectors, columns.T, beta=-1 if less_scores else 0)
        return gathered_product(products, columns)

    residual = over_best(rows, less_scores=True).mul_(-EMPHASIS)
    direction, error = residual.clone(), _row_products(residual, residual)
    for _ in range(STEPS):
        change = over_best(direction, less_scores=False).mul_(EMPHASIS).add_(direction)
        step = error / _row_products(direction, change).clamp_min(1e-30)
        rows.addcmul_(direction, step)
        residual.addcmul_(change, -step)
        previous, error = error, _row_products(residual, residual)
        direction.mul_(error / previous.clamp_min(1e-30)).add_(residual)


@dataclass(frozen=True)
class _LinearMap:
    """Gives `rows @ others.T @ table` for any rows, without the scores in between."""

    columns: Array | None
    matrix: Array

    @classmethod
    def of(cls, others: Matrix, table: Array) -> _LinearMap:
        if not sparse.issparse(others):
            return cls(None, others.T @ table)
        uses = np.bincount(others.indices, minlength=1)
        used = np.flatnonzero(uses)
        columns = np.sort(used[np.argsort(-uses[used], kind="stable")[:MOST_COLUMNS]])
        return cls(columns, _product(pick_columns(others, columns).T.tocsr(), table))

    def __call__(self, rows: Matrix) -> Array:
        return rows @ self.matrix if self.columns is None else _product(pick_columns(rows, self.columns), self.matrix)


def _orthonormal(vectors: Array) -> Array:
    axes, lengths = _axes(vectors)
    return vectors @ (axes * inverse(lengths))


def _axes(vectors: Array) -> tuple[Array, Array]:
    """The right singular vectors and values, the strongest first. Values that are only rounding become 0."""
    exact = vectors.astype(np.float64)
    squares, axes = np.linalg.eigh(exact.T @ exact)
    lengths = np.sqrt(np.where(squares > FAINTEST**2 * squares[-1], squares, 0))
    return axes[:, ::-1].astype(np.float32), lengths[::-1].astype(np.float32)


def _joined(side: Sequence[Matrix]) -> sparse.csr_array:
    return side_by_side(side, np.ones(side[0].shape[0], dtype=bool))


def _row_products(left: Tensor, right: Tensor) -> Tensor:
    return torch.from_numpy(np.vecdot(left.numpy(), right.numpy()))[:, None]


def _product(matrix: sparse.csr_array, table: Array) -> Array:
    return gathered_product(_tensor(matrix), torch.from_numpy(np.ascontiguousarray(table))).numpy()


def _tensor(matrix: sparse.csr_array) -> Tensor:
    arrays = matrix.indptr, matrix.indices, matrix.data.astype(np.float32, copy=False)
    starts, columns, values = map(torch.from_numpy, arrays)
    return csr_tensor(starts, columns, values, matrix.shape)
