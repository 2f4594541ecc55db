"""Measures how far the test bundles recur in the log, against how far the log's own baskets do."""

import numpy as np
from pydantic import BaseModel

from bench.protocol.relations import extents, scramble
from methods.corpus import Array, Interactions
from methods.embeddings import positions
from methods.validation import spans

SAMPLE = 4_000
CHUNK = 200
CLOSE = 2
"""A basket repeats a bundle closely if it holds it within this many times the bundle's size."""
LEAK_EXCESS, LEAK_ERRORS = 0.10, 4


class Recurrence(BaseModel):
    """The share of bundles that recur in the log, and that share for the log's own baskets of the same sizes."""

    bundles: float
    control: float
    count: int

    @property
    def excess(self) -> float:
        """The share of bundles that would have to be copied into a clean log to explain the difference."""
        return (self.bundles - self.control) / (1 - self.control) if self.control < 1 else 0.0

    @property
    def leaks(self) -> bool:
        pooled = (self.bundles + self.control) / 2
        error = np.sqrt(pooled * (1 - pooled) * (1 / self.count + 1 / SAMPLE))
        return bool(self.excess > LEAK_EXCESS and self.bundles - self.control > LEAK_ERRORS * error)


def audit(log: Interactions, bundles: Array, items: Array, item_count: int) -> tuple[Recurrence, Recurrence]:
    """How often a bundle lies whole inside some basket, and how often a basket repeats it closely."""
    starts, sizes = extents(bundles)
    sample = np.argsort(scramble(np.arange(len(starts))))[:SAMPLE]
    starts, sizes = starts[sample], sizes[sample]
    index = _Index(log, item_count)
    found = index.shares(items[spans(starts, sizes)], sizes, own_baskets=np.full(len(sizes), -1))
    first_rows, control_sizes = _control(log, np.resize(sizes, SAMPLE))
    control = index.shares(log.items[spans(first_rows, control_sizes)], control_sizes, log.baskets[first_rows])
    inside, close = (Recurrence(bundles=a, control=b, count=len(sizes)) for a, b in zip(found, control, strict=True))
    return inside, close


def _control(log: Interactions, wanted_sizes: Array) -> tuple[Array, Array]:
    """Stretches of the log with the bundles' sizes: whole baskets where some have that size, else parts of larger."""
    starts, sizes = extents(log.baskets)
    first_rows, found_sizes = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
    for size, count in zip(*np.unique(wanted_sizes, return_counts=True), strict=True):
        fitting = np.flatnonzero(sizes == size if (sizes == size).any() else sizes > size)
        if len(fitting):
            first_rows.append(starts[np.resize(fitting[np.argsort(scramble(fitting))[:count]], count)])
            found_sizes.append(np.full(count, size))
    return np.concatenate(first_rows), np.concatenate(found_sizes)


class _Index:
    """Finds the baskets that hold a set of items, starting from the set's rarest item."""

    def __init__(self, log: Interactions, item_count: int) -> None:
        self.log, self.width = log, int(log.baskets.max(initial=0)) + 1
        self.keys, self.rows = np.unique(log.items * self.width + log.baskets, return_index=True)
        self.bounds = np.searchsorted(self.keys, np.arange(item_count + 1) * self.width)
        self.frequency = np.diff(self.bounds)
        self.basket_sizes = np.bincount(log.baskets[self.rows], minlength=self.width)

    def shares(self, members: Array, sizes: Array, own_baskets: Array) -> tuple[float, float]:
        """The shares of these sets that another basket holds at all, and closely."""
        starts, inside, close = np.cumsum(sizes) - sizes, 0, 0
        by_rarity = members[np.lexsort((self.frequency[members], np.repeat(np.arange(len(sizes)), sizes)))]
        for first in range(0, len(sizes), CHUNK):
            sets = np.arange(first, min(first + CHUNK, len(sizes)))
            rarest = by_rarity[starts[sets]]
            low = high = self.rows[spans(self.bounds[rarest], self.frequency[rarest])]
            sets, baskets = np.repeat(sets, self.frequency[rarest]), self.log.baskets[low]
            alive = baskets != own_baskets[sets]
            for place in range(1, sizes[sets].max(initial=0)):
                sets, baskets, low, high = sets[alive], baskets[alive], low[alive], high[alive]
                member = by_rarity[starts[sets] + np.minimum(place, sizes[sets] - 1)]
                found = positions(self.keys, member * self.width + baskets)
                alive, low, high = found >= 0, np.minimum(low, self.rows[found]), np.maximum(high, self.rows[found])
            extent = np.where(self.log.sequential[low], high - low + 1, self.basket_sizes[baskets])
            inside += len(np.unique(sets[alive]))
            close += len(np.unique(sets[alive & (extent <= CLOSE * sizes[sets])]))
        return inside / max(len(sizes), 1), close / max(len(sizes), 1)
