"""Finds the baskets of a log that repeat given sets of items: the test bundles, or the log's own baskets."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from bench.protocol.relations import changes, extents, scramble
from methods.corpus import Array, Interactions
from methods.embeddings import positions
from methods.validation import spans

CLOSE = 2
CHUNK = 200
FAIR_CONTROL = 100


class Fit(IntEnum):
    """How a basket holds a whole set. Lower is more like a copy."""

    USER = 0
    """All that the basket's user ever bought is at most `CLOSE` times the set's size."""
    BASKET = 1
    """The basket is."""
    STRETCH = 2
    """The stretch of a longer run of purchases that holds the set is."""
    INSIDE = 3
    NONE = 4


@dataclass(frozen=True)
class Sets:
    """Sets of items. All fields but `items` have one entry per set."""

    items: Array
    """The items of all sets, one after the other."""
    sizes: Array
    times: Array
    """A basket from before this time cannot be a copy of the set, and is passed over. NaN passes over none."""
    origins: Array
    """The basket that the set was taken from, or -1."""

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, chosen: Array) -> Sets:
        rows = spans((np.cumsum(self.sizes) - self.sizes)[chosen], self.sizes[chosen])
        return Sets(self.items[rows], self.sizes[chosen], self.times[chosen], self.origins[chosen])


@dataclass(frozen=True)
class Repeats:
    """Each pair of a set and a basket that holds all of it, sorted by set, with the likeliest copy first."""

    sets: Array
    baskets: Array
    fits: Array
    linked: Array
    """For each set: how many baskets have its rarest item together with any other of its items."""
    rarities: Array
    """For each set: how many baskets have its rarest item."""

    @property
    def best_fits(self) -> Array:
        """One for each set."""
        best = np.full(len(self.linked), Fit.NONE)
        np.minimum.at(best, self.sets, self.fits)
        return best

    @property
    def counts(self) -> Array:
        """For each set: how many baskets have its best fit."""
        return np.bincount(self.sets[self.fits == self.best_fits[self.sets]], minlength=len(self.linked))


class Baskets:
    """An index of a log. A set's baskets are searched among those of its rarest item."""

    def __init__(self, log: Interactions, item_count: int) -> None:
        self.log = log
        self.of_row = np.cumsum(changes(log.baskets) & ~_continues_loose_rows(log)) - 1
        self._starts, self._sizes = extents(self.of_row)
        self._ends = np.maximum.reduceat(log.times, self._starts)
        self._histories = np.bincount(log.users)[log.users[self._starts]]
        self._width = len(self._starts)
        self._keys, self._rows = np.unique(log.items * self._width + self.of_row, return_index=True)
        self._bounds = np.searchsorted(self._keys, np.arange(item_count + 1) * self._width)
        self._frequency = np.diff(self._bounds)

    def repeats(self, sets: Sets) -> Repeats:
        numbers = np.arange(len(sets))
        chunks = [self._search(sets[chunk], chunk) for chunk in np.array_split(numbers, len(sets) // CHUNK + 1)]
        found, baskets, fits, linked, rarities = map(np.concatenate, zip(*chunks, strict=True))
        # A copy fits tightly, and its user has bought little else.
        order = np.lexsort((self._histories[baskets], fits, found))
        return Repeats(found[order], baskets[order], fits[order], linked, rarities)

    def like(self, sets: Sets) -> Sets:
        """For each set, a part of the log of the same size, with the set's time: the control.

        It is a whole basket where enough have that size, and else the start of one of the next larger.
        """
        by_size = np.lexsort((scramble(np.arange(self._width)), self._sizes))
        drawn = np.full(len(sets), -1)
        for size in np.unique(sets.sizes):
            wanted = np.flatnonzero(sets.sizes == size)
            first, larger = np.searchsorted(self._sizes[by_size], [size, size + 1])
            last = larger if larger - first >= FAIR_CONTROL else first + len(wanted)
            if len(fitting := by_size[first:last]):
                drawn[wanted] = np.resize(fitting, len(wanted))
        sets, drawn = sets[drawn >= 0], drawn[drawn >= 0]
        return Sets(self.log.items[spans(self._starts[drawn], sets.sizes)], sets.sizes, sets.times, drawn)

    def _search(self, sets: Sets, numbers: Array) -> tuple[Array, ...]:
        starts = np.cumsum(sets.sizes) - sets.sizes
        members = sets.items[np.lexsort((self._frequency[sets.items], np.repeat(np.arange(len(sets)), sets.sizes)))]
        rarest = members[starts]
        # From here on, an entry is a set with one basket of its rarest item.
        first_rows = self._rows[spans(self._bounds[rarest], self._frequency[rarest])]
        entries = np.repeat(np.arange(len(sets)), self._frequency[rarest])
        other = self.of_row[first_rows] != sets.origins[entries]
        entries, first_rows = entries[other], first_rows[other]
        baskets, sizes, last_rows = self.of_row[first_rows], sets.sizes[entries], first_rows.copy()
        shared, undecided = np.ones(len(entries), dtype=np.int64), np.arange(len(entries))
        for place in range(1, sets.sizes.max(initial=0)):
            member = members[starts[entries[undecided]] + place]
            keys = positions(self._keys, member * self._width + baskets[undecided])
            hits, rows = undecided[keys >= 0], self._rows[keys[keys >= 0]]
            shared[hits] += 1
            first_rows[hits], last_rows[hits] = np.minimum(first_rows[hits], rows), np.maximum(last_rows[hits], rows)
            # A basket is still of interest if it has had all the items so far, or none but the rarest.
            so_far = shared[undecided]
            undecided = undecided[(sizes[undecided] > place + 1) & ((so_far == place + 1) | (so_far == 1))]
        stretches = np.where(self.log.sequential[first_rows], last_rows - first_rows + 1, self._sizes[baskets])
        close = [length <= CLOSE * sizes for length in (self._histories[baskets], self._sizes[baskets], stretches)]
        fits = np.select(close, [Fit.USER, Fit.BASKET, Fit.STRETCH], Fit.INSIDE)
        whole = (shared == sizes) & ~(self._ends[baskets] < sets.times[entries])
        linked = np.bincount(entries[shared > 1], minlength=len(sets))
        return numbers[entries[whole]], baskets[whole], fits[whole], linked, self._frequency[rarest]


def _continues_loose_rows(log: Interactions) -> Array:
    """In a timed log, each row without a time is a basket. A user's may still be a copy, so they are joined."""
    loose = np.isnan(log.times) & (np.bincount(log.baskets)[log.baskets] == 1)
    return loose & np.roll(loose, 1) & ~changes(log.users)
