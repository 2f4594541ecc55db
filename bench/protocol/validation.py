"""Validation queries, made from baskets that are held out of the log."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from bench.evaluate.ranking import rank
from bench.protocol.queries import leave_one_out
from bench.protocol.relations import changes, distinct, extents, keep_rows, relate, scramble
from methods.corpus import Array, Corpus, Input
from methods.embeddings import Embeddings
from methods.validation import Validation, spans

HELD_OUT_ONE_IN = 5
MIN_QUERIES, MAX_QUERIES = 300, 4_000
MAX_CANDIDATES = 5_000
MAX_LESSONS = 30_000
LONGEST_RUN, LARGEST_ORDER = 4, 10
"""Longer baskets are cut into pieces of this size, to resemble bundles."""


class Validator:
    """Holds out the same baskets for every method, and makes queries of the items that have a method's inputs."""

    def __init__(self, corpus: Corpus, share: int = 0) -> None:
        """`share` says which of the training bundles are held out."""
        self._corpus, self._share = corpus, share
        self._made: dict[frozenset[Input], Validation | None] = {}

    def __call__(self, inputs: frozenset[Input]) -> Validation | None:
        if inputs not in self._made:
            self._made[inputs] = self._make(inputs)
        return self._made[inputs]

    @property
    def _shares(self) -> int:
        """Into how many the training bundles are split. Few bundles give up a larger share."""
        bundled = self._corpus.interactions.from_bundle.sum()
        return int(np.clip(bundled / (1.25 * MIN_QUERIES), 2, HELD_OUT_ONE_IN)) if bundled else 0

    @cached_property
    def _held_out(self) -> Array:
        log = self._corpus.interactions
        if self._shares:
            # Bundles that nearly repeat each other have one user.
            return log.from_bundle & (scramble(log.users + (len(log) << 32)) % self._shares == self._share)
        # Salted with the log's length, so that a training split can be split again.
        shuffled = scramble(log.baskets + (len(log) << 32))
        if np.isnan(log.times).all() or self._corpus.domains.any():  # joined datasets have no common latest period
            return shuffled % HELD_OUT_ONE_IN == 0
        # The latest baskets, as in the test. One without a time counts as old.
        starts, sizes = extents(log.baskets)
        latest_first = np.lexsort((shuffled[starts], -log.times[starts]))
        return np.repeat(np.argsort(latest_first) < len(starts) // HELD_OUT_ONE_IN, sizes)

    @cached_property
    def _train(self) -> Corpus:
        log = keep_rows(self._corpus.interactions, ~self._held_out)
        return replace(self._corpus, interactions=log, relations=relate(log, len(self._corpus)))

    def _make(self, inputs: frozenset[Input]) -> Validation | None:
        eligible = self._train.has(*inputs) if inputs else np.ones(len(self._corpus), dtype=bool)
        pieces, members = self._pieces(eligible, MAX_QUERIES, 3 * MIN_QUERIES)
        if len(members) < MIN_QUERIES:
            return None
        lessons = leave_one_out(*self._pieces(eligible, MAX_LESSONS, MAX_LESSONS // 2))
        asked = distinct(members)
        eligible[asked] = False
        # Among other items, being in no training bundle would mark the targets, as it would in a tested fold.
        unasked = np.flatnonzero(eligible & ~self._corpus.interactions.from_bundle.any())
        unasked = unasked[np.argsort(scramble(unasked))[: max(MAX_CANDIDATES - len(asked), 0)]]
        candidates = np.sort(np.append(asked, unasked))
        queries = leave_one_out(pieces, np.searchsorted(candidates, members))

        def score(embeddings: Embeddings) -> float:
            return float(rank(embeddings.checked(len(candidates)), queries).ndcg(20).mean())

        def others() -> Iterator[Validation]:
            shares = (share for share in range(self._shares) if share != self._share)
            return filter(None, (Validator(self._corpus, share)(inputs) for share in shares))

        return Validation(self._train, self._corpus.items[candidates], queries, score, lessons, others)

    def _pieces(self, eligible: Array, most: int, fair: int) -> tuple[Array, Array]:
        """Bundle-sized pieces of the held-out baskets, as a piece and an item for each of at most `most` entries."""
        whole = self._corpus.interactions
        log = keep_rows(whole, self._held_out & eligible[whole.items])
        starts, sizes = extents(log.baskets)
        place = np.arange(len(log)) - np.repeat(starts, sizes)
        piece = np.cumsum(place % np.where(log.sequential, LONGEST_RUN, LARGEST_ORDER) == 0) - 1
        cut_from_order = ~log.sequential & (np.repeat(sizes, sizes) > LARGEST_ORDER)
        pieces, members = np.divmod(distinct(piece * len(eligible) + log.items), len(eligible))
        starts, sizes = extents(pieces)
        # Pieces of large orders are the least like bundles, so they are used only to reach a `fair` number.
        loose = cut_from_order[changes(piece)]
        chosen = np.lexsort((scramble(np.arange(len(starts))), loose))
        chosen = chosen[sizes[chosen] > 1]
        chosen = chosen[np.cumsum(sizes[chosen]) <= np.where(loose[chosen], fair, most)]
        rows = spans(starts[chosen], sizes[chosen])
        return pieces[rows], members[rows]


def without_purchases(corpus: Corpus, items: Array, share: float) -> Corpus:
    """The corpus as if a share of these items had never been bought. They keep their content."""
    hidden = items[np.argsort(scramble(-items))[: round(share * len(items))]]
    log = keep_rows(corpus.interactions, ~np.isin(corpus.interactions.items, hidden))
    return replace(corpus, interactions=log, relations=relate(log, len(corpus)))
