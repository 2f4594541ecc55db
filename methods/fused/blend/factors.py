"""Two thin factors of a table of scores, which keep each seed's best candidates in their places.

A truncated SVD minimises the error over all pairs, so it smooths away the few high scores that make a ranking.
Here those pairs count more, as in Hu, Koren and Volinsky's weighted alternating least squares (2008).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from cirp.sparse import csr_tensor, gathered_product
from methods.corpus import Array
from methods.embeddings import Matrix, best_columns, pick_columns
from methods.fused.blend.parts import Part, side_by_side
from methods.products import SplitMatrix

EMPHASIS = 30
"""How much more than others a seed's best pairs count."""
STEPS = (0, 0, 3, 3, 3, 3)
"""Conjugate-gradient steps of each pass. Seeds and candidates take turns, and the first passes find the main axes."""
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


@dataclass(frozen=True)
class LinearMap:
    """Gives `rows @ others.T @ table` for any rows, without the scores in between."""

    columns: Array | None
    matrix: Array

    @classmethod
    def of(cls, others: Matrix, table: Array) -> LinearMap:
        if not sparse.issparse(others):
            return cls(None, others.T @ table)
        uses = np.bincount(others.indices, minlength=1)
        used = np.flatnonzero(uses)
        columns = np.sort(used[np.argsort(-uses[used], kind="stable")[:MOST_COLUMNS]])
        return cls(columns, _product(pick_columns(others, columns).T.tocsr(), table))

    def __call__(self, rows: Matrix) -> Array:
        return rows @ self.matrix if self.columns is None else _product(pick_columns(rows, self.columns), self.matrix)


def factorise(parts: Sequence[Part], depths: Array, width: int, seed: int, advance: Callable[[int], None]) -> Factors:
    """`parts` give a square table. `depths` says how many of each seed's best candidates count more."""
    best = _best_pairs(parts, depths)
    turns = [(parts, best), ([Part(part.candidates, part.seeds) for part in parts], best.T.tocsr())]
    solved = np.random.default_rng(seed).standard_normal((len(depths), min(width, len(depths))), np.float32)
    for number, steps in enumerate(STEPS):
        axes, lengths = _axes(solved)
        fixed = solved @ (axes * inverse(lengths))
        solved = _solve(*turns[number % 2], fixed, steps)
        advance(1)
    axes, strengths = _axes(solved)
    roots = np.sqrt(strengths)
    return Factors(fixed @ (axes * roots), solved @ (axes * inverse(roots)), strengths)


def inverse(lengths: Array) -> Array:
    """Directions of length 0 stay out."""
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def _best_pairs(parts: Sequence[Part], depths: Array) -> sparse.csr_array:
    everyone = np.ones(len(depths), dtype=bool)
    seeds = side_by_side((part.seeds for part in parts), everyone)
    candidates = SplitMatrix.of(side_by_side((part.candidates for part in parts), everyone))
    blocks = []
    for start in range(0, len(depths), BLOCK):
        scores = candidates.products_with(seeds[start : start + BLOCK])
        best = best_columns(scores, depths.max())
        rows, places = np.nonzero(np.arange(best.shape[1]) < depths[start : start + BLOCK, None])
        pairs = rows, best[rows, places]
        blocks.append(sparse.csr_array((scores[pairs], pairs), shape=scores.shape))
    return sparse.vstack(blocks, "csr")


def _axes(vectors: Array) -> tuple[Array, Array]:
    """The right singular vectors and values, the strongest first. Values that are only rounding become 0."""
    exact = vectors.astype(np.float64)
    squares, axes = np.linalg.eigh(exact.T @ exact)
    lengths = np.sqrt(np.where(squares > FAINTEST**2 * squares[-1], squares, 0))
    return axes[:, ::-1].astype(np.float32), lengths[::-1].astype(np.float32)


def _solve(parts: Sequence[Part], best: sparse.csr_array, fixed: Array, steps: int) -> Array:
    """Each row's vector, given orthonormal ones for the columns: the plain projection, improved for its best pairs."""
    solved = np.zeros_like(fixed)
    for part in parts:
        solved += LinearMap.of(part.candidates, fixed)(part.seeds)
    if not steps:
        return solved
    pairs, vectors, columns = _tensor(best), torch.from_numpy(solved), torch.from_numpy(fixed)

    def pull(rows: torch.Tensor, towards: float) -> torch.Tensor:
        """The sum of each row's best columns, weighted by its product with them less `towards` times their score."""
        return gathered_product(torch.sparse.sampled_addmm(pairs, rows, columns.T, beta=-towards), columns)

    residual = pull(vectors, towards=1).mul_(-EMPHASIS)
    direction, error = residual.clone(), _row_products(residual, residual)
    for _ in range(steps):
        change = pull(direction, towards=0).mul_(EMPHASIS).add_(direction)
        step = error / _row_products(direction, change).clamp_min(1e-30)
        vectors.addcmul_(direction, step)
        residual.addcmul_(change, -step)
        previous, error = error, _row_products(residual, residual)
        direction.mul_(error / previous.clamp_min(1e-30)).add_(residual)
    return solved


def _row_products(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.vecdot(left.numpy(), right.numpy()))[:, None]


def _product(matrix: sparse.csr_array, table: Array) -> Array:
    return gathered_product(_tensor(matrix), torch.from_numpy(np.ascontiguousarray(table))).numpy()


def _tensor(matrix: sparse.csr_array) -> torch.Tensor:
    arrays = matrix.indptr, matrix.indices, matrix.data.astype(np.float32, copy=False)
    starts, columns, values = map(torch.from_numpy, arrays)
    return csr_tensor(starts, columns, values, matrix.shape)
