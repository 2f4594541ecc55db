"""The best candidates for partial bundles, by the evaluator's own scores."""

from itertools import product

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from bench.evaluate.scoring import BLOCK_SCORES, Scorer
from methods.corpus import Array
from methods.embeddings import Matrix
from methods.validation import Queries

TILE_QUERIES, TILE_SCORES = 1024, 2**22


def best_candidates(scorer: Scorer, queries: Queries, k: int) -> tuple[Array, Array]:
    """For each query, the rows and scores of its `k` best candidates that are not its seeds. -1 pads short lists."""
    wanted = min(k + int(queries.sizes.max()), len(scorer.scored))
    vectors = scorer.query_vectors(queries)
    dense = isinstance(scorer.vectors, np.ndarray) and isinstance(vectors, np.ndarray)
    with threadpool_limits(1, "openmp"):  # faiss's waiting threads would take the cores from NumPy's
        scores, columns = (
            _search_dense(vectors, scorer.vectors, wanted) if dense else _search_sparse(scorer, vectors, wanted)
        )
    rows, count = scorer.scored[columns], scorer.embeddings.vectors.shape[0]
    is_seed = np.isin(np.arange(len(queries))[:, None] * count + rows, queries.owners * count + queries.seeds)
    dropped = is_seed | (columns < 0)
    # faiss lists ties in any order. Going by row gives one order on every machine.
    order = np.lexsort((rows, -scores, dropped))[:, :k]
    return np.take_along_axis(np.where(dropped, -1, rows), order, 1), np.take_along_axis(scores, order, 1)


def _search_dense(queries: Array, vectors: Array, k: int) -> tuple[Array, Array]:
    queries, vectors = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(vectors)
    if faiss.get_num_gpus() and k <= 2048:  # faiss's limit on a GPU
        return faiss.knn_gpu(faiss.StandardGpuResources(), queries, vectors, k, metric=faiss.METRIC_INNER_PRODUCT)
    # faiss's own BLAS is several times slower than NumPy's on processors that it does not know. So NumPy multiplies,
    # in tiles that stay in the cache, and faiss keeps the best.
    best = faiss.ResultHeap(len(queries), k, keep_max=True)
    height = min(len(queries), TILE_QUERIES)
    width = TILE_SCORES // height
    for top, left in product(range(0, len(queries), height), range(0, len(vectors), width)):
        tile = queries[top : top + height] @ vectors[left : left + width].T
        best.heaps.addn(tile.shape[1], faiss.swig_ptr(tile), left, top, len(tile))
    best.finalize()
    return best.D, best.I


def _search_sparse(scorer: Scorer, queries: Matrix, k: int) -> tuple[Array, Array]:
    """faiss has no sparse index, so it only picks the best of the evaluator's products."""
    step = max(8 * BLOCK_SCORES // len(scorer.scored), 1)
    found = [faiss.kmax(scorer.product(queries[start : start + step]), k) for start in range(0, queries.shape[0], step)]
    return np.concatenate([scores for scores, _ in found]), np.concatenate([columns for _, columns in found])
