"""Pairs of item rows: checking them, and keeping each item's best (section 3.2.2 of the paper)."""

import numpy as np
from numpy.typing import ArrayLike

from cirp.errors import CirpError
from cirp.vectors import Array


def checked_pairs(pairs: ArrayLike, items: float = np.inf) -> Array:
    array = np.asarray(pairs)
    if not array.size:
        return np.zeros((0, 2), dtype=np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise CirpError(f"The pairs are {array.dtype} {array.shape}. Give whole numbers of shape (pairs, 2).")
    if len(stray := array[(array < 0) | (array >= items)]):
        raise CirpError(f"A pair names item {stray[0]}, which does not exist. Give rows of the items, counted from 0.")
    return array.astype(np.int64, copy=False)


def distinct_edges(pairs: ArrayLike) -> Array:
    """Each relation between two different items once, lower item first."""
    pairs = np.sort(checked_pairs(pairs), axis=1)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    base = pairs.max(initial=0) + 1
    return np.stack(np.divmod(np.unique(pairs[:, 0] * base + pairs[:, 1]), base), axis=1)


def keep_best(edges: Array, scores: Array, ratio: float, seed: int = 0) -> Array:
    """The (item, neighbour) pairs left when each item drops the lowest-scored `ratio` of its neighbours.

    Each end of an edge decides on its own. The number to drop is rounded up or down at random, so that the share
    holds for items with few neighbours too.
    """
    if not 0 <= ratio < 1:
        raise CirpError(f"The pruning ratio is {ratio}. Give the share to drop, from 0 up to but not including 1.")
    worst_first = edges[np.argsort(scores, kind="stable")]
    places, ranks = ranked_ends(worst_first)
    items, neighbours = worst_first.ravel()[places], worst_first[:, ::-1].ravel()[places]
    degrees = np.bincount(items)
    dropped = (ratio * degrees + np.random.default_rng(seed).random(len(degrees))).astype(np.int64)
    kept = ranks >= dropped[items]
    return np.stack([items[kept], neighbours[kept]], axis=1)


def ranked_ends(edges: Array) -> tuple[Array, Array]:
    """The places in `edges.ravel()`, grouped by item, and for each how many earlier edges have the same item."""
    ends = edges.ravel()
    # Sorting one integer key is several times quicker than a stable or a two-key sort.
    places = np.sort(ends * len(ends) + np.arange(len(ends))) % max(len(ends), 1)
    degrees = np.bincount(ends)
    return places, np.arange(len(ends)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
