"""Exact searches that are quicker than the evaluator's own, for what a shop asks."""

import sys
from itertools import pairwise, product

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from bench.evaluate.best import Search, search_in_blocks
from bench.evaluate.scoring import Scorer
from methods.corpus import Array
from methods.embeddings import Embeddings, Matrix, pick_columns

TILE_QUERIES, TILE_SCORES = 1024, 2**22


class UnpreparedScorer(Scorer):
    """For a few queries. Reading all sparse vectors once for each is quicker than laying them out for many."""

    def product(self, vectors: Matrix) -> Array:
        if not sparse.issparse(self.vectors):
            return super().product(vectors)
        rows = sparse.csr_array(vectors)
        used = np.unique(rows.indices)
        return np.ascontiguousarray((pick_columns(self.vectors, used) @ pick_columns(rows, used).T.toarray()).T)


def quickest_search(embeddings: Embeddings) -> Search:
    """faiss's OpenMP crashes beside torch's on macOS, so it never joins a process that has torch or may yet load it."""
    dense = all(side is None or isinstance(side, np.ndarray) for side in (embeddings.vectors, embeddings.queries))
    runs_own_code = embeddings.encode_seeds or embeddings.reorder
    return search_with_faiss if dense and not runs_own_code and "torch" not in sys.modules else search_in_blocks


def search_with_faiss(scorer: Scorer, queries: Array, count: int) -> tuple[Array, Array]:
    import faiss

    queries, vectors = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(scorer.vectors)
    if faiss.get_num_gpus() and count <= 2048:  # faiss's limit on a GPU
        gpu = faiss.StandardGpuResources()
        scores, columns = faiss.knn_gpu(gpu, queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)
        return columns, scores
    # faiss's own BLAS is several times slower than NumPy's on processors that it does not know. So NumPy multiplies,
    # in tiles that stay in the cache, and faiss keeps the best.
    best = faiss.ResultHeap(len(queries), count, keep_max=True)
    height = min(len(queries), TILE_QUERIES)
    width = TILE_SCORES // height
    with threadpool_limits(1, "openmp"):  # faiss's waiting threads would take the cores from NumPy's
        for top, left in product(range(0, len(queries), height), range(0, len(vectors), width)):
            tile = queries[top : top + height] @ vectors[left : left + width].T
            best.heaps.addn(tile.shape[1], faiss.swig_ptr(tile), left, top, len(tile))
        best.finalize()
    return best.I, best.D


def best_entries(scores: sparse.csr_array, count: int) -> tuple[Array, Array]:
    """The columns and values of each row's `count` largest entries, with ties in column order. -1 pads short rows."""
    columns, values = np.full((scores.shape[0], count), -1), np.full((scores.shape[0], count), -np.inf, np.float32)
    for row, (start, end) in enumerate(pairwise(scores.indptr)):
        places, entries = scores.indices[start:end], scores.data[start:end]
        if len(entries) > count:
            contenders = entries >= np.partition(entries, -count)[-count]
            places, entries = places[contenders], entries[contenders]
        best = np.lexsort((places, -entries))[:count]
        columns[row, : len(best)], values[row, : len(best)] = places[best], entries[best]
    return columns, values
