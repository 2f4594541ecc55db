"""The best candidates for partial bundles, by the evaluator's own scores."""

import numpy as np

from bench.evaluate.scoring import BLOCK_SCORES, Scorer
from methods.corpus import Array
from methods.embeddings import Matrix
from methods.validation import Queries


def best_candidates(scorer: Scorer, queries: Queries, k: int) -> tuple[Array, Array]:
    """For each query, the rows and scores of its `k` best candidates that are not its seeds. -1 pads short lists."""
    wanted = min(k + int(queries.sizes.max()), len(scorer.scored))
    vectors = scorer.query_vectors(queries)
    dense = isinstance(scorer.vectors, np.ndarray) and isinstance(vectors, np.ndarray)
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
    import faiss

    queries, vectors = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(vectors)
    if faiss.get_num_gpus() and k <= 2048:  # faiss's limit on a GPU
        return faiss.knn_gpu(faiss.StandardGpuResources(), queries, vectors, k, metric=faiss.METRIC_INNER_PRODUCT)
    return faiss.knn(queries, vectors, k, faiss.METRIC_INNER_PRODUCT)


def _search_sparse(scorer: Scorer, queries: Matrix, k: int) -> tuple[Array, Array]:
    """faiss has no sparse index, so it only picks the best of the evaluator's products."""
    import faiss

    step = max(8 * BLOCK_SCORES // len(scorer.scored), 1)
    found = [faiss.kmax(scorer.product(queries[start : start + step]), k) for start in range(0, queries.shape[0], step)]
    return np.concatenate([scores for scores, _ in found]), np.concatenate([columns for _, columns in found])
