"""What the graph models share: which relations they train on, and the contrast between two views of the graph."""

import numpy as np
from pydantic import Field

from cirp.pairs import ranked_ends
from methods import MethodConfig
from methods.corpus import Array, Relations

DENSE = 64
"""A graph is dense if its items have more relations than this on average."""


class GraphConfig(MethodConfig):
    neighbours: int = Field(10, ge=0)
    """In a dense graph, each item keeps this many of its strongest relations. 0 keeps all, as the paper does."""


class ContrastConfig(MethodConfig):
    temperature: float = Field(0.2, gt=0)
    """Of the contrast between views."""
    contrast_weight: float = Field(0.02, ge=0)
    """The contrast's weight beside the BPR loss."""
    edge_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of edges that a view lacks."""


def strongest(relations: Relations, neighbours: int) -> Array:
    """The pairs that are among the `neighbours` strongest of either of their items. A sparse graph stays whole.

    Large orders relate nearly everything, and propagation, which ignores the counts, then makes all items alike.
    """
    pairs, counts = relations.pairs, relations.counts
    totals = np.bincount(pairs.ravel(), np.repeat(counts, 2))
    if not neighbours or 2 * len(pairs) <= DENSE * np.count_nonzero(totals):
        return pairs
    # A cosine of the counts. Half a purchase is taken off, since a single one is often chance.
    strength = (counts - 0.5) / np.sqrt(totals[pairs].prod(axis=1))
    by_strength = np.argsort(-strength, kind="stable")
    places, ranks = ranked_ends(pairs[by_strength])
    kept = np.zeros(len(pairs), dtype=bool)
    kept[by_strength[places[ranks < neighbours] // 2]] = True
    return pairs[kept]
