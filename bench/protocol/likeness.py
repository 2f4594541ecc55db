"""Bundles that repeat each other, exactly or nearly."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bench.protocol.relations import hash_groups
from methods.corpus import Array

NEARLY = 0.5
"""Two bundles nearly repeat each other if they share more than this part of all their items (the Jaccard index)."""
BLOCK = 500


def originals(bundles: pd.DataFrame) -> Array:
    """For each bundle of a `Catalogue`, the first one with the very same items."""
    content = hash_groups(bundles["bundle"].to_numpy(np.int64), bundles["item"].to_numpy(np.int64))
    _, first, inverse = np.unique(content, return_index=True, return_inverse=True)
    return first[inverse]


def near_repeats(bundles: pd.DataFrame) -> Array:
    """Shape (pairs, 2): the originals that nearly repeat each other."""
    distinct = np.unique(originals(bundles))
    members = csr_array((np.ones(len(bundles), dtype=np.int32), (bundles["bundle"], bundles["item"])))[distinct]
    sizes, holders, pairs = np.diff(members.indptr), members.T.tocsr(), []
    for start in range(0, len(distinct), BLOCK):
        shared = (members[start : start + BLOCK] @ holders).tocoo()
        left, right = shared.row + start, shared.col
        near = (left < right) & (shared.data > NEARLY * (sizes[left] + sizes[right] - shared.data))
        pairs.append(np.stack([left[near], right[near]], axis=1))
    return distinct[np.concatenate(pairs)]
