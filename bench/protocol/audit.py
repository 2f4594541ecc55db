"""The leak audit: do the test bundles recur in the log more than the log's own baskets do, and which are the copies?

Other people buying the same things is signal. So every count is set against a control, the same count for baskets of
the log with the bundles' sizes. A few copies vanish among all repeats, but stand out among those of their own kind:
large, tight, made once, and of items that the log does not otherwise link.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.protocol.relations import changes, extents, hash_groups, keep_rows
from bench.protocol.repeats import Baskets, Fit, Repeats, Sets
from methods.corpus import Array, Interactions

SAMPLE, CONTROL = 4_000, 8_000
ROUNDS = 8
"""At most this many times, one repeat is taken from each bundle that still looks copied."""
FEW = 3
"""A bundle that more baskets repeat is taken to be popular."""
CHANCE = {2: 1e-4, 3: 1e-3, 4: 1e-2}
"""How unlikely the repeats of bundles of at least each size must be. Small sets recur by accident, and need more."""
LEAK_RATIO, LEAK_REPEATS = 2, 4
"""They must also be this many times as common as in the control, and this many in number."""
HARDLY_EVER = 0.005
"""A small log can prove little. But if it has fewer glaring repeats than this, those of the bundles need no proof."""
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


class Removal(BaseModel):
    """What the audit took out of the log."""

    bundles: int = 0
    """How many test bundles had a repeat taken out."""
    rows: int = 0
    every_repeat: bool = False
    """Copies could not be told from honest repeats, so both went."""

    @property
    def description(self) -> str:
        if not self.rows:
            return "No copies of the bundles were found in the log."
        found = (
            f"The log repeated test bundles far more often than it repeats its own baskets. So {self.rows:,} "
            f"purchases that repeat {self.bundles:,} of the bundles were taken out of the training data. "
        )
        which = (
            "Copies could not be told from honest repeats, so methods that use the log may score low. "
            if self.every_repeat
            else "These were the likeliest copies; as many repeats as the log's own baskets have were kept. "
        )
        return found + which + "A repeat stays if timestamps show that it is earlier than its bundle."


@dataclass(frozen=True)
class Audit:
    log: Interactions
    """Without the copies."""
    removal: Removal
    unresolved: Recurrence | None = None
    """A leak that is still in `log`."""

    @property
    def objection(self) -> str:
        """Why this log must not be scored, or the empty string."""
        if self.unresolved is None:
            return ""
        return (
            f"Its baskets repeat {self.unresolved.bundles:.0%} of the bundles, against {self.unresolved.control:.0%} "
            "of each other, and too many times to tell copies from honest purchases. If the bundles are later than the "
            "log, give both files a `timestamp` column. Otherwise remove the copies from the log, or remove `order_id` "
            "and `user_id` from bundles.csv to have every such repeat taken out."
        )


def audit(log: Interactions, bundles: pd.DataFrame, item_count: int) -> Audit:
    """Takes the copies of a `Catalogue`'s bundles out of its log."""
    if all_earlier(log, bundles):
        return Audit(log, Removal())
    sets, rows = _as_sets(bundles), len(log)
    repeated = np.zeros(len(sets), dtype=bool)
    comparison = _Comparison(log, sets, item_count)
    # The tightest fit first, and one repeat of a bundle at a time: what is left may turn out to be honest.
    for _ in range(ROUNDS):
        if not (leaking := comparison.leaking_fits()):
            break
        log, found = comparison.without_likeliest_copies(min(leaking))
        repeated[found] = True
        comparison = _Comparison(log, sets, item_count)

    every_repeat, unresolved = False, None
    # Many repeats of each of many bundles: nothing tells the copies among them.
    if widespread := [fit for fit in (Fit.STRETCH, Fit.INSIDE) if comparison.recurrence(fit).leaks]:
        if (bundles[["user", "order"]] >= 0).any(axis=None):
            unresolved = comparison.recurrence(widespread[0])
        else:
            log, found = comparison.without_every_repeat(widespread[-1])
            repeated[found] = every_repeat = True
    removal = Removal(bundles=int(repeated.sum()), rows=rows - len(log), every_repeat=every_repeat)
    return Audit(log, removal, unresolved)


def all_earlier(log: Interactions, bundles: pd.DataFrame) -> bool:
    """Whether every purchase and every bundle has a time, and the log ends before the first bundle."""
    return bool(log.times.max(initial=-np.inf) < _as_sets(bundles).times.min())


def recurrences(log: Interactions, bundles: pd.DataFrame, item_count: int) -> tuple[Recurrence, Recurrence]:
    """How often a bundle lies whole inside a basket of any time, and how often one repeats it closely."""
    comparison = _Comparison(log, _as_sets(bundles.assign(time=np.nan)), item_count)
    return comparison.recurrence(Fit.INSIDE), comparison.recurrence(Fit.STRETCH)


def _as_sets(bundles: pd.DataFrame) -> Sets:
    starts, sizes = extents(bundles["bundle"].to_numpy())
    times = np.fmin.reduceat(bundles["time"].to_numpy(np.float64), starts)
    return Sets(bundles["item"].to_numpy(np.int64), sizes, times, origins=np.full(len(sizes), -1))


def _kinds(sets: Sets, repeats: Repeats) -> pd.DataFrame:
    """How each set is repeated. `novel` is true if only these repeats link its rarest item to the others."""
    counts, sizes = repeats.counts, sets.sizes.clip(max=max(CHANCE))
    novel = repeats.linked == counts
    return pd.DataFrame({"fit": repeats.best_fits, "repeats": counts.clip(max=FEW + 1), "novel": novel, "size": sizes})


def _glaring(kinds: pd.DataFrame) -> pd.Series:
    """Marks the large sets that one small basket repeats and nothing else links."""
    return (kinds["size"] == max(CHANCE)) & (kinds["fit"] <= Fit.BASKET) & (kinds["repeats"] == 1) & kinds["novel"]


class _Comparison:
    """The repeats of a sample of the bundles, and of the control."""

    def __init__(self, log: Interactions, bundles: Sets, item_count: int) -> None:
        self._baskets, self._bundles, self._item_count = Baskets(log, item_count), bundles, item_count
        # A catalogue's bundles come shuffled.
        sample = bundles[np.arange(min(len(bundles), SAMPLE))]
        control = self._baskets.like(sample[np.arange(CONTROL) % len(sample)])
        self._sample = _kinds(sample, self._baskets.repeats(sample))
        self._control = _kinds(control, self._baskets.repeats(control))
        self._distinct = _effective_number(hash_groups(np.repeat(np.arange(len(sample)), sample.sizes), sample.items))
        self._distinct_control = _effective_number(control.origins)

    def recurrence(self, fit: Fit) -> Recurrence:
        bundles, control = (_share(kinds["fit"] <= fit) for kinds in (self._sample, self._control))
        return Recurrence(bundles=bundles, control=control, count=len(self._sample))

    def leaking_fits(self) -> set[Fit]:
        """The fits at which the bundles have some kind of repeat too often."""
        tests = product(set(Fit) - {Fit.NONE}, range(1, FEW + 1), (False, True), CHANCE)
        fits = {fit for fit, repeats, novel, size in tests if self._too_often(fit, repeats, novel, size)}
        glaring, usual = _glaring(self._sample), _share(_glaring(self._control))
        if usual < HARDLY_EVER and glaring.sum() >= LEAK_REPEATS and _share(glaring) > LEAK_RATIO * usual:
            fits.update(map(Fit, self._sample["fit"][glaring]))
        return fits

    def without_likeliest_copies(self, fit: Fit) -> tuple[Interactions, Array]:
        """Of each kind of repeat, takes out as many as the control cannot explain: those of the rarest items."""
        repeats = self._baskets.repeats(self._bundles)
        kinds = _kinds(self._bundles, repeats)
        not_copied = len(kinds) * min(1 - self.recurrence(fit).excess, 1)
        honest = not_copied * self._control.value_counts(normalize=True)
        by_rarity = kinds.iloc[np.argsort(repeats.rarities, kind="stable")]
        commoner = by_rarity.groupby(list(kinds)).cumcount(ascending=False).sort_index().to_numpy()
        unexplained = commoner >= honest.reindex(pd.MultiIndex.from_frame(kinds), fill_value=0).round().to_numpy()
        if _share(_glaring(self._control)) < HARDLY_EVER:
            unexplained |= _glaring(kinds).to_numpy()
        copied = unexplained & (kinds["fit"] == fit).to_numpy()
        return self._without(repeats, changes(repeats.sets) & copied[repeats.sets])

    def without_every_repeat(self, fit: Fit) -> tuple[Interactions, Array]:
        repeats = self._baskets.repeats(self._bundles)
        return self._without(repeats, repeats.fits <= fit)

    def _too_often(self, fit: Fit, repeats: int, only_novel: bool, size: int) -> bool:
        def share(kinds: pd.DataFrame) -> float:
            alike = (kinds["fit"] == fit) & (kinds["repeats"] == repeats) & (kinds["size"] >= size)
            return _share(alike & kinds["novel"] if only_novel else alike)

        of_bundles, of_control = share(self._sample), share(self._control)
        if of_bundles <= LEAK_RATIO * of_control:
            return False
        from scipy.special import bdtrc  # slow to import

        # If both had one rate, each repeat would fall to the bundles in proportion to their number.
        hits, control_hits = round(of_bundles * self._distinct), round(of_control * self._distinct_control)
        proportion = self._distinct / (self._distinct + self._distinct_control)
        return bool(hits >= LEAK_REPEATS and bdtrc(hits - 1, hits + control_hits, proportion) < CHANCE[size])

    def _without(self, repeats: Repeats, chosen: Array) -> tuple[Interactions, Array]:
        """The log without these repeats, and their bundles. A larger basket loses only the bundle's items."""
        log, of_row, width = self._baskets.log, self._baskets.of_row, self._item_count
        baskets, bundles = repeats.baskets[chosen], self._bundles[repeats.sets[chosen]]
        whole = np.isin(of_row, baskets[repeats.fits[chosen] <= Fit.BASKET])
        in_part = np.isin(of_row * width + log.items, np.repeat(baskets, bundles.sizes) * width + bundles.items)
        return keep_rows(log, ~(whole | in_part)), repeats.sets[chosen]


def _effective_number(draws: Array) -> float:
    """Kish's effective sample size: identical bundles, and a basket that was drawn twice, are no further evidence."""
    counts = np.unique(draws, return_counts=True)[1]
    return len(draws) ** 2 / max(int((counts**2).sum()), 1)


def _share(marks: pd.Series) -> float:
    return float(marks.sum() / max(len(marks), 1))
