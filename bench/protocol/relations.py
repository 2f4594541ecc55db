"""From a purchase log to baskets of related purchases, and from those to the item graph."""

from dataclasses import fields, replace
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
    """The log sorted into users and baskets.

    Users, and whatever happened at one time, are shuffled by a hash of their content. So the result depends neither on
    how users and orders are numbered, nor on the order of the rows, unless that order is all that tells the time.
    """
    rule = rule_of(log)
    items, users, orders = (log[column].to_numpy(np.int64) for column in ("item", "user", "order"))
    times = log["time"].to_numpy(np.float64)
    # An event is an order, which stays whole and has one buyer and one time, or else a single purchase.
    events = _numbered(orders) if rule is Rule.ORDERS else np.arange(len(log))
    buyers = _numbered(_buyers(events, users, items))
    clock = _smallest(events, times)
    if rule is Rule.SEQUENCE:
        clock = pd.Series(buyers).groupby(buyers).cumcount().to_numpy(np.float64)

    row_hashes = scramble(items) ^ hash_times(times)
    event_hashes = hash_groups(events, row_hashes) + hash_times(clock)
    buyer_hashes = hash_groups(buyers, event_hashes)
    salts = scramble(event_hashes ^ buyer_hashes[buyers])
    buyer_places = places(np.argsort(buyer_hashes))[buyers]
    rows = np.lexsort((salts, clock, buyer_places))
    if rule is Rule.ORDERS:
        # So far these are the orders. Each brings its lines, shuffled; one packed key sorts quicker than two.
        rows = np.argsort(places(rows)[events] << 32 | (scramble(row_hashes ^ salts[events]) >> 32).astype(np.int64))

    events = events[rows]
    new_user = changes(buyers[events])
    after_a_pause = ~(np.diff(clock[events], prepend=0) <= ONE_DAY)
    new_basket = changes(events) if rule is Rule.ORDERS else new_user | after_a_pause
    sequential = np.full(len(log), rule is not Rule.ORDERS)
    return Interactions(items[rows], np.cumsum(new_user) - 1, np.cumsum(new_basket) - 1, times[rows], sequential)


def keep_rows(log: Interactions, keep: Array) -> Interactions:
    """The log without some rows. A run breaks at a dropped row, so that dropping never creates a relation."""
    rows = np.flatnonzero(keep)
    new_basket = changes(log.baskets[rows]) | (log.sequential[rows] & (np.diff(rows, prepend=-1) > 1))
    users = np.cumsum(changes(log.users[rows])) - 1
    kept = Interactions(*(getattr(log, column.name)[rows] for column in fields(log)))
    return replace(kept, users=users, baskets=np.cumsum(new_basket) - 1)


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


def hash_times(times: Array) -> Array:
    return scramble(np.nan_to_num(times, nan=-1).view(np.int64))


def hash_groups(groups: Array, hashes: Array) -> Array:
    """For each group, numbered from 0, a hash of its entries that does not depend on their order."""
    sums = np.zeros(groups.max(initial=-1) + 1, dtype=np.uint64)
    np.add.at(sums, groups, scramble(hashes))
    return scramble(sums)


def places(order: Array) -> Array:
    """The inverse of a permutation: where each number stands in it."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _numbered(codes: Array) -> Array:
    """Numbers from 0, with one of its own for each blank."""
    return pd.factorize(np.where(codes >= 0, codes, -1 - np.arange(len(codes))))[0]


def _smallest(groups: Array, values: Array) -> Array:
    """Each group's smallest value, or NaN if it has no other."""
    smallest = np.full(groups.max(initial=-1) + 1, np.nan)
    np.fmin.at(smallest, groups, values)
    return smallest


def _buyers(events: Array, users: Array, items: Array) -> Array:
    """Each event's user, or -1. Where its rows name several, the row of its first item decides."""
    named = np.where(users >= 0, items, np.nan)
    first_items = _smallest(events, named)
    deciding = named == first_items[events]
    buyers = np.full(len(first_items), -1)
    buyers[events[deciding]] = users[deciding]
    return buyers


def _pair_keys(left: Array, right: Array, item_count: int) -> Array:
    return (np.minimum(left, right) * item_count + np.maximum(left, right))[left != right]
