"""From a purchase log to baskets of related purchases, and from those to the item graph."""

from enum import Enum

import numpy as np
import pandas as pd

from methods.corpus import Array, Interactions, Relations

ONE_DAY = 86_400
REACH = 15
"""An item is paired with this many items on each side in its shuffled order: with all, in orders of up to 31."""


class Rule(Enum):
    ORDERS = f"the pairs within an order (at most {2 * REACH} partners for each item)"
    TIMED = "each user's consecutive purchases within one day"
    SEQUENCE = "each user's consecutive purchases, in file order"
    NONE = "none, since no log links purchases"

    @property
    def description(self) -> str:
        return self.value


def rule_of(log: pd.DataFrame) -> Rule:
    """The first rule that applies. A column counts if at least half of the linked rows fill it."""
    in_order, by_user = log["order"] >= 0, log["user"] >= 0
    linked = int((in_order | by_user).sum())
    if not linked:
        return Rule.NONE
    if 2 * in_order.sum() >= linked:
        return Rule.ORDERS
    return Rule.TIMED if 2 * (by_user & log["time"].notna()).sum() >= by_user.sum() else Rule.SEQUENCE


def arrange(log: pd.DataFrame) -> Interactions:
    """The log sorted into users and baskets, with users under new, shuffled numbers."""
    rule = rule_of(log)
    items, users, orders = (log[column].to_numpy(np.int64) for column in ("item", "user", "order"))
    times = log["time"].to_numpy(np.float64)
    # Each row follows the first row of its order, so that an order stays whole and has one buyer.
    leader = _first_row_with_same(orders) if rule is Rule.ORDERS else np.arange(len(log))
    owners = scramble(pd.factorize(_first_row_with_same(users[leader], blank=leader))[0])
    clock = np.zeros(len(log)) if rule is Rule.SEQUENCE else times[leader]
    rows = np.lexsort((leader, clock, owners))
    new_user = changes(owners[rows])
    if rule is Rule.ORDERS:
        new_basket = changes(leader[rows])
    else:
        new_basket = new_user | ~(np.diff(clock[rows], prepend=0) <= ONE_DAY)
    sequential = np.full(len(log), rule is not Rule.ORDERS)
    return Interactions(items[rows], np.cumsum(new_user) - 1, np.cumsum(new_basket) - 1, times[rows], sequential)


def keep_rows(log: Interactions, keep: Array) -> Interactions:
    """The log without some rows. A run breaks at a dropped row, so that dropping never creates a relation."""
    rows = np.flatnonzero(keep)
    new_basket = changes(log.baskets[rows]) | (log.sequential[rows] & (np.diff(rows, prepend=-1) > 1))
    users = np.cumsum(changes(log.users[rows])) - 1
    return Interactions(log.items[rows], users, np.cumsum(new_basket) - 1, log.times[rows], log.sequential[rows])


def relate(log: Interactions, item_count: int) -> Relations:
    neighbours = np.flatnonzero(log.sequential[1:] & (log.baskets[1:] == log.baskets[:-1]))
    keys = [_pair_keys(log.items[neighbours], log.items[neighbours + 1], item_count)]
    lines = distinct(log.baskets[~log.sequential] * item_count + log.items[~log.sequential])
    lines = lines[np.lexsort((scramble(lines), lines // item_count))]
    orders, items = np.divmod(lines, item_count)
    starts, sizes = extents(orders)
    start, size, rows = np.repeat(starts, sizes), np.repeat(sizes, sizes), np.arange(len(lines))
    for step in range(1, REACH + 1):
        # Around a ring, the opposite item is reached from both sides; only the first half takes that step.
        rows = rows[(2 * step < size[rows]) | ((2 * step == size[rows]) & (rows - start[rows] < step))]
        partners = start[rows] + (rows - start[rows] + step) % size[rows]
        keys.append(_pair_keys(items[rows], items[partners], item_count))
    pairs, counts = np.unique(np.concatenate(keys), return_counts=True)
    return Relations(np.stack(np.divmod(pairs, item_count), axis=1), counts)


def changes(values: Array) -> Array:
    """True where a value differs from the one before it, and at the first."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def extents(grouped: Array) -> tuple[Array, Array]:
    """The start and the length of each run of equal values."""
    starts = np.flatnonzero(changes(grouped))
    return starts, np.diff(starts, append=len(grouped))


def distinct(values: Array) -> Array:
    """`np.unique` by sorting, which is many times quicker than its hashing on millions of integers."""
    ordered = np.sort(values)
    return ordered[changes(ordered)]


def scramble(numbers: Array) -> Array:
    """A fixed one-to-one hash, for shuffles that no library version changes."""
    return pd.util.hash_array(numbers.astype(np.int64) + 1, categorize=False)


def _first_row_with_same(codes: Array, blank: Array | None = None) -> Array:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes >= 0, first[inverse], np.arange(len(codes)) if blank is None else blank)


def _pair_keys(left: Array, right: Array, item_count: int) -> Array:
    return (np.minimum(left, right) * item_count + np.maximum(left, right))[left != right]
