"""What blend learns from the log: co-purchase profiles, and a head that predicts relations from content.

The head gives each direction a sign. Along a negative one, unlike items attract: that is what a complement is.
"""

import numpy as np
from scipy import sparse

from methods import Interactions
from methods.corpus import Array
from methods.embeddings import scale_rows, unit_rows

RUN_REACH, ORDER_REACH = 5, 30
SELF_WEIGHT = 0.5
HEAD_WIDTH = 48


def closeness(log: Interactions, items: int) -> sparse.csr_array:
    """Co-purchase counts, in which a pair counts less the larger its basket and the further apart in a run."""
    sizes = np.bincount(log.baskets)[log.baskets]
    total, rows = sparse.csr_array((items, items), dtype=np.float32), np.arange(len(log))
    for gap in range(1, ORDER_REACH + 1):
        rows = rows[rows + gap < len(log)]
        rows = rows[(log.baskets[rows] == log.baskets[rows + gap]) & ((gap <= RUN_REACH) | ~log.sequential[rows])]
        first = rows[log.items[rows] != log.items[rows + gap]]
        weights = np.where(log.sequential[first], 1 / gap, 1) / (sizes[first] - 1)
        total += sparse.csr_array((weights.astype(np.float32), (log.items[first], log.items[first + gap])), total.shape)
    return total + total.T


def profiles(close: sparse.csr_array) -> sparse.csr_array:
    """An item's neighbours and itself. Two profiles overlap if the items are related, or share related items."""
    degrees = close.sum(axis=1)
    damping = np.maximum(degrees, 1e-9) ** -0.5
    neighbours = unit_rows(scale_rows(scale_rows(close, damping).T, damping).sqrt())
    return unit_rows(neighbours + sparse.diags_array(SELF_WEIGHT * (degrees > 0), format="csr"))


def fit_head(features: Array, close: sparse.csr_array) -> dict[str, Array]:
    """The directions along which related items correlate most, in either sign: regularised canonical correlation."""
    share = (close.sum(axis=1) / close.sum()).astype(np.float32)
    centre = share @ features
    centred = features - centre
    variances, axes = np.linalg.eigh((centred.T * share) @ centred)
    whitening = axes / np.sqrt(variances.clip(0) + variances.mean() + 1e-9)
    whitened = centred @ whitening
    correlations, directions = np.linalg.eigh(whitened.T @ (close @ whitened) / close.sum())
    main = np.argsort(-abs(correlations))[:HEAD_WIDTH]
    weight = whitening @ directions[:, main] * np.sqrt(abs(correlations[main]))
    return {"head.weight": weight, "head.bias": -centre @ weight, "head.signs": np.sign(correlations[main])}
