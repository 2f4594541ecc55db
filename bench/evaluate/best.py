"""The best candidates for partial bundles, by the evaluator's own scores."""

from collections.abc import Callable

import numpy as np

from bench.evaluate.ranking import reordered
from bench.evaluate.scoring import BLOCK_SCORES, Scorer
from methods.corpus import Array
from methods.embeddings import Embeddings, Matrix, best_columns
from methods.validation import Queries

type Search = Callable[[Scorer, Matrix, int], tuple[Array, Array]]
"""For each query vector, the places among the scored candidates of its best ones, and their scores."""


def search_in_blocks(scorer: Scorer, vectors: Matrix, count: int) -> tuple[Array, Array]:
    step, columns, scores = max(8 * BLOCK_SCORES // len(scorer.scored), 1), [], []
    for start in range(0, vectors.shape[0], step):
        products = scorer.product(vectors[start : start + step])
        columns.append(best_columns(products, count))
        scores.append(np.take_along_axis(products, columns[-1], axis=1))
    return np.concatenate(columns), np.concatenate(scores)


def best_candidates(
    embeddings: Embeddings, queries: Queries, candidates: Array, k: int, search: Search = search_in_blocks
) -> tuple[Array, Array]:
    """For each query, the rows and scores of its `k` best candidates that are not its seeds. -1 pads short lists."""
    scorer, count = Scorer(embeddings, candidates), embeddings.vectors.shape[0]
    if not len(scorer.scored):
        return np.full((len(queries), 0), -1), np.zeros((len(queries), 0))
    kept = max(k, embeddings.shortlist) if embeddings.reorder else k
    with_seeds = min(kept + int(queries.sizes.max()), len(scorer.scored))
    columns, scores = search(scorer, scorer.query_vectors(queries), with_seeds)
    rows = scorer.scored[columns]
    is_seed = np.isin(np.arange(len(queries))[:, None] * count + rows, queries.owners * count + queries.seeds)
    dropped = is_seed | (columns < 0)
    order = np.lexsort((rows, -scores, dropped))[:, :kept]  # ties go by row, so that every machine gives one order
    rows, scores = np.take_along_axis(np.where(dropped, -1, rows), order, 1), np.take_along_axis(scores, order, 1)
    rows, scores = reordered(embeddings, queries, rows, scores)
    return rows[:, :k], scores[:, :k]
