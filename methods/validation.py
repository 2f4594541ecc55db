"""Validation queries from the log, as a method sees them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from methods.corpus import Array, Corpus, Items
from methods.embeddings import Embeddings


@dataclass(frozen=True)
class Queries:
    """Partial bundles with one target each. Items are given as rows of some `Items`."""

    seeds: Array
    """The seeds of all queries, one after the other."""
    offsets: Array
    """Query `q` has `seeds[offsets[q]:offsets[q + 1]]`."""
    targets: Array
    groups: Array
    """The bundle that each query comes from."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Array:
        """The query of each entry of `seeds`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def padded_seeds(self) -> Array:
        """The seeds as a (queries, longest) array, padded with -1."""
        padded = np.full((len(self), self.sizes.max(initial=0)), -1)
        padded[np.arange(padded.shape[1]) < self.sizes[:, None]] = self.seeds
        return padded

    def __getitem__(self, chosen: Array | slice) -> Queries:
        sizes = self.sizes[chosen]
        seeds = self.seeds[spans(self.offsets[:-1][chosen], sizes)]
        return Queries(seeds, np.append(0, np.cumsum(sizes)), self.targets[chosen], self.groups[chosen])


@dataclass(frozen=True)
class Validation:
    """Held-out baskets as queries, and the corpus without them. Choose on it, then refit on the whole corpus."""

    train: Corpus
    """It has the same items under the same ids as the whole corpus."""
    items: Items
    """The candidates: embed these."""
    queries: Queries
    score: Callable[[Embeddings], float]
    """NDCG@20 of embeddings of `items`."""
    lessons: Queries
    """More queries from the same baskets, for a method that learns from them. Their items are rows of the corpus,
    and those that are most like bundles come first."""
    others: Callable[[], Iterator[Validation]] = lambda: iter(())
    """In the supervised setting, the same with each other share of the training bundles held out in turn."""


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start, ..., start + length - 1`, one after the other."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
