"""Where each query's target ranks among the candidates."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from bench.evaluate.counting import TABLE_SCORES, Tally, count_rows
from bench.evaluate.metrics import Ranks
from bench.evaluate.scoring import BLOCK_SCORES, Scorer, Sums
from methods.corpus import Array
from methods.embeddings import Embeddings
from methods.errors import UserError
from methods.validation import Queries

MIN_BLOCK_QUERIES = 384
"""With fewer, much of the time goes to reading the candidates' vectors."""
WORTH_TILING = 0.75
"""Tiles take more memory, so they must save at least a quarter of the work."""
COLUMNS_PER_SEED = 16
"""Adding one seed's score takes as long as multiplying about so many columns."""


def rank(
    embeddings: Embeddings,
    queries: Queries,
    candidates: Array | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> Ranks:
    """Rank among `candidates` (sorted rows; by default all), less each query's seeds. `embeddings` must be checked."""
    candidates = np.arange(embeddings.vectors.shape[0]) if candidates is None else candidates
    scorer = Scorer(embeddings, candidates)

    def others_among(items: Array) -> Array:
        return len(items) - np.bincount(queries.owners[np.isin(queries.seeds, items)], minlength=len(queries))

    # A target without a vector ties for last place. The loop overwrites all other queries.
    above, tied = others_among(scorer.scored), others_among(candidates[~embeddings.present[candidates]])
    answerable = np.flatnonzero(np.isin(queries.targets, scorer.scored))
    for block, sums in _blocks(scorer, queries[answerable]):
        places = answerable[block]
        ranks = _ranks(scorer, queries[places], sums, advance)
        above[places], tied[places] = ranks.above, ranks.tied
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


def _ranks(scorer: Scorer, queries: Queries, sums: Sums, advance: Callable[[int], None]) -> Ranks:
    tally, embeddings = Tally(scorer, queries, sums), scorer.embeddings
    if not embeddings.reorder:
        return tally.ranks(advance)
    ranks, best = tally.ranks(), tally.best_columns(embeddings.shortlist)
    for block in _slices(scorer, queries):
        shortlists = np.where(best[block] >= 0, scorer.scored[best[block]], -1)
        second = _after_reordering(Ranks(ranks.above[block], ranks.tied[block]), embeddings, queries[block], shortlists)
        ranks.above[block], ranks.tied[block] = second.above, second.tied
        advance(len(shortlists))
    return ranks


def _blocks(scorer: Scorer, queries: Queries) -> Iterator[tuple[slice, Sums]]:
    if _go_together(scorer, queries):
        yield slice(None), scorer.sums_of_seeds(queries)
        return
    for place in _slices(scorer, queries):
        block = queries[place]
        # A seed's sparse row has fewer entries than a mean of several, and a bundle's queries share their seeds.
        by_seed = sparse.issparse(scorer.vectors) and scorer.can_sum_seeds(block)
        yield place, scorer.sums_of_seeds(block) if by_seed else scorer.whole_queries(block)


def _go_together(scorer: Scorer, queries: Queries) -> bool:
    """Whether to multiply all queries' seeds at once. Best-sellers are seeds of many queries, so that may save much."""
    if not scorer.can_sum_seeds(queries):
        return False
    seeds, candidates = len(scorer.seeds_with_vectors(queries)), len(scorer.scored)
    if seeds * candidates <= TABLE_SCORES:
        return True
    # So many need tiles, which give no shortlists. The work for each candidate, counted in products, would be:
    products = seeds * (1 + len(np.unique(queries.targets)) / candidates)  # targets are multiplied twice
    additions = len(queries.seeds) * COLUMNS_PER_SEED / scorer.vectors.shape[1]
    return not scorer.embeddings.reorder and products + additions < WORTH_TILING * len(queries)


def _slices(scorer: Scorer, queries: Queries) -> list[slice]:
    """Of so few queries that their products with all candidates fit into one table."""
    candidates = max(len(scorer.scored), 1)
    efficient = max(BLOCK_SCORES // candidates, MIN_BLOCK_QUERIES)
    affordable = max(TABLE_SCORES // (2 * candidates), 1)
    step = min(efficient, affordable)
    return [slice(start, start + step) for start in range(0, len(queries), step)]
