"""The log in the forms that RecBole's models train on. Users and items are numbered from 1, since 0 is padding."""

from dataclasses import dataclass

import numpy as np

from methods import Corpus, Skip
from methods.corpus import Array, Interactions

PADDING = 0
NOBODY = 1
"""A bundle has no user, so sequential models see all histories as this one user's."""


@dataclass(frozen=True)
class Purchases:
    """Each user's rows are adjacent."""

    users: Array
    items: Array
    owners: Array
    """The corpus's id of item 1, item 2 and so on."""

    @classmethod
    def numbered(cls, users: Array, ids: Array) -> Purchases:
        """Leaves out the users with one row, who relate no two items."""
        useful = np.bincount(users)[users] > 1
        if not useful.any():
            raise Skip("no user or order in the log has two different items")
        owners, items = np.unique(ids[useful], return_inverse=True)
        return cls(np.unique(users[useful], return_inverse=True)[1] + 1, items + 1, owners)


def distinct_purchases(corpus: Corpus) -> Purchases:
    log = corpus.interactions
    # Asking for counts makes NumPy sort, which is far quicker than its hashing.
    keys, _ = np.unique(log.users * len(corpus) + log.items, return_counts=True)
    return Purchases.numbered(*np.divmod(keys, len(corpus)))


def purchases_in_order(log: Interactions) -> Purchases:
    return Purchases.numbered(log.users, log.items)


def graph_as_purchases(pairs: Array) -> Purchases:
    """Each item is also the user of the same number, who bought its neighbours."""
    owners, edges = np.unique(pairs, return_inverse=True)
    users, items = np.concatenate([edges, edges[:, ::-1]]).T + 1
    return Purchases(users, items, owners)


def prefixes(purchases: Purchases, longest: int) -> tuple[Array, Array]:
    """Each purchase that follows another, and the `longest` before it, padded at the end."""
    _, starts, sizes = np.unique(purchases.users, return_index=True, return_counts=True)
    earlier = np.arange(len(purchases.users)) - np.repeat(starts, sizes)
    targets = np.flatnonzero(earlier)
    rows = (targets - earlier[targets].clip(max=longest))[:, None] + np.arange(longest)
    histories = np.where(rows < targets[:, None], purchases.items.take(rows, mode="clip"), PADDING)
    return purchases.items[targets], histories
