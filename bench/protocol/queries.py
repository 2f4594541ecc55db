"""Leave-one-out queries."""

import numpy as np

from bench.protocol.relations import extents
from methods.corpus import Array
from methods.validation import Queries, spans


def leave_one_out(bundles: Array, items: Array) -> Queries:
    """One query for each entry: its item is the target and its bundle's other items are the seeds.

    The entries of a bundle must be adjacent.
    """
    starts, sizes = extents(bundles)
    size = np.repeat(sizes, sizes)
    members = spans(np.repeat(starts, sizes), size)
    others = members != np.repeat(np.arange(len(items)), size)
    return Queries(items[members[others]], np.append(0, np.cumsum(size - 1)), items, bundles)
