"""Where each query's target ranks among the candidates."""

from collections.abc import Callable

import numpy as np

from bench.evaluate.metrics import Ranks
from bench.evaluate.scoring import Scorer
from methods.corpus import Array
from methods.embeddings import Embeddings, row_norms
from methods.validation import Queries

TIE = 1e-6
"""Scores this close, relative to the vectors' lengths, are equal: float32 products of equal vectors differ so much."""


def rank(
    embeddings: Embeddings,
    queries: Queries,
    candidates: Array | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> Ranks:
    """Rank among `candidates` (sorted rows; by default all), less each query's seeds. `embeddings` must be checked."""
    count = embeddings.vectors.shape[0]
    candidates = np.arange(count) if candidates is None else candidates
    scorer = Scorer(embeddings, candidates)
    columns = np.full(count, -1)
    columns[scorer.scored] = np.arange(len(scorer.scored))

    def others_among(items: Array) -> Array:
        return len(items) - np.bincount(queries.owners[np.isin(queries.seeds, items)], minlength=len(queries))

    # A target without a vector ties for last place. The loop overwrites all other queries.
    above, tied = others_among(scorer.scored), others_among(candidates[columns[candidates] < 0])
    answerable = np.flatnonzero(columns[queries.targets] >= 0)
    lengths = row_norms(scorer.vectors)
    for place, block, scores, scale in scorer.blocks(queries[answerable]):
        seeds, targets = columns[block.seeds], columns[block.targets]
        scores[block.owners[seeds >= 0], seeds[seeds >= 0]] = -np.inf
        own = scores[np.arange(len(block)), targets]
        margin = (TIE * scale * lengths[targets]).astype(np.float32)
        higher = _count(scores > (own + margin)[:, None])
        above[answerable[place]] = higher
        tied[answerable[place]] = _count(scores >= (own - margin)[:, None]) - higher
        advance(len(block))
    return Ranks(above, tied)


def _count(marks: Array) -> Array:
    """Row sums of booleans. Counting bits is several times quicker than adding bytes."""
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int64)
