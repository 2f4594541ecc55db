"""Where each query's target ranks among the candidates."""

from collections.abc import Callable

import numpy as np

from bench.evaluate.counting import TABLE_SCORES, Counter, count_rows
from bench.evaluate.metrics import Ranks
from bench.evaluate.scoring import BLOCK_SCORES, Scorer
from methods.corpus import Array
from methods.embeddings import Embeddings
from methods.errors import UserError
from methods.validation import Queries

MIN_BLOCK_QUERIES = 384
"""With fewer, much of the time goes to reading the candidates' vectors."""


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
    step = _block_queries(scorer, queries[answerable])
    for start in range(0, len(answerable), step):
        places = answerable[start : start + step]
        counter = Counter(scorer, queries[places], columns)
        ranks = counter.ranks(advance)
        if embeddings.reorder:
            best = counter.best_columns(embeddings.shortlist)
            ranks = _after_reordering(ranks, embeddings, queries[places], np.where(best >= 0, scorer.scored[best], -1))
        above[places], tied[places] = ranks.above, ranks.tied
        del counter  # so that two tables are never held at once
    return Ranks(above, tied)


def reordered(embeddings: Embeddings, queries: Queries, rows: Array, scores: Array) -> tuple[Array, Array]:
    """Each query's candidates and their scores after the method's second stage, if it has one.

    `rows` and `scores` are the first stage's: best first, without the seeds, and with rows of -1 as padding.
    Give at least `embeddings.shortlist` candidates for a query, where it has so many.
    """
    if not embeddings.reorder or not rows.size:
        return rows, scores
    cut = embeddings.shortlist
    second = _second_scores(embeddings, queries, rows[:, :cut])
    order = np.argsort(-second, axis=1, kind="stable")
    head, second = np.take_along_axis(rows[:, :cut], order, 1), np.take_along_axis(second, order, 1)
    # The other candidates keep their order and their gaps, and are moved below the shortlist.
    first = np.where(rows >= 0, scores, 0)
    rest = first[:, cut:] - first[:, :cut][:, -1:] + second[:, -1:]
    return np.hstack([head, rows[:, cut:]]), np.hstack([second, rest])


def _second_scores(embeddings: Embeddings, queries: Queries, shortlists: Array) -> Array:
    assert embeddings.reorder
    scores = np.asarray(embeddings.reorder(queries.padded_seeds, shortlists.copy()), dtype=np.float64)
    if scores.shape != shortlists.shape or not np.isfinite(scores[shortlists >= 0]).all():
        raise UserError(f"reorder returned shape {scores.shape}. Give finite scores of shape {shortlists.shape}.")
    return np.where(shortlists >= 0, scores, -np.inf)


def _after_reordering(first: Ranks, embeddings: Embeddings, queries: Queries, shortlists: Array) -> Ranks:
    # A target that missed its shortlist comes after all of it, even after the candidates that it tied with.
    above = np.maximum(first.above, (shortlists >= 0).sum(axis=1))
    tied = (first.above + first.tied - above).clip(min=1)
    listed, places = np.nonzero(shortlists == queries.targets[:, None])
    if len(listed):
        scores = _second_scores(embeddings, queries[listed], shortlists[listed])
        own = scores[np.arange(len(listed)), places, None]
        above[listed], tied[listed] = count_rows(scores > own), count_rows(scores == own)
    return Ranks(above, tied)


def _block_queries(scorer: Scorer, queries: Queries) -> int:
    """All at once where they share seeds. A second stage needs each query's scores for all candidates together."""
    if scorer.shares_seeds(queries) and not scorer.embeddings.reorder:
        return len(queries)
    candidates = max(len(scorer.scored), 1)
    efficient = max(BLOCK_SCORES // candidates, MIN_BLOCK_QUERIES)
    affordable = max(TABLE_SCORES // (2 * candidates), 1)
    return min(efficient, affordable)
