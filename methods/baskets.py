"""The log as a matrix of baskets, and the co-purchase counts that it gives."""

import numpy as np
from scipy import sparse

from methods.corpus import Array, Corpus, Interactions
from methods.embeddings import scale_rows
from methods.threads import in_threads
from methods.validation import spans

WINDOW = 6
"""In a run of purchases, those that are this far apart share no basket."""
NEIGHBOURS = 500
NEGLIGIBLE = 1e-12
BLOCK_PAIRS = 2**20
DENSE_ROWS = 128
"""So many rows of a dense table stay in the processor's cache."""


def marks(groups: Array, items: Array, item_count: int) -> sparse.csr_array:
    """A row for each group, numbered from 0, with a 1 for each of its items."""
    shape = (groups.max(initial=-1) + 1, item_count)
    places = groups.astype(np.int32), items.astype(np.int32)
    return sparse.csr_array((np.ones(len(items), dtype=bool), places), shape=shape).astype(np.float32)


def own_columns(ids: Array, sold: Array, item_count: int) -> sparse.csr_array:
    """A row for each item, with a 1 in its own column if it was sold."""
    places = np.flatnonzero(sold).astype(np.int32), ids[sold].astype(np.int32)
    return sparse.csr_array((np.ones(sold.sum(), np.float32), places), shape=(len(ids), item_count))


def damped(baskets: sparse.csr_array, damping: float) -> sparse.csr_array:
    """Each row over its size to the power `damping`. At 0.5, a pair counts 1/size: a large basket says little."""
    return scale_rows(baskets, baskets.count_nonzero(axis=1).clip(1) ** -float(damping))


def freshness(log: Interactions, halvings: float) -> Array:
    """A weight for each purchase, 1 on average, that halves so many times from the latest back to the first."""
    if not halvings:
        return np.ones(len(log))
    from scipy.stats import rankdata  # slow to import

    age = 1 - rankdata(np.nan_to_num(log.times, nan=-np.inf)) / max(len(log), 1)
    weights = 0.5 ** (halvings * age)
    return weights * len(log) / (weights.sum() or 1)


def basket_matrix(corpus: Corpus, damping: float, halvings: float = 0) -> sparse.csr_array:
    """Baskets by items. An order is one row.

    A run of purchases may be a whole history. It is cut into windows, once from each starting point, so that two
    purchases share the more rows the closer they are.
    """
    log, blocks = corpus.interactions, []
    weights = freshness(log, halvings) / np.where(log.sequential, WINDOW, 1)
    place = np.arange(len(log)) - np.searchsorted(log.baskets, log.baskets)
    for shift in range(WINDOW if log.sequential.any() else 1):
        rows = np.flatnonzero(log.sequential | (shift == 0))
        starts = (place[rows] == 0) | (log.sequential[rows] & ((place[rows] + shift) % WINDOW == 0))
        baskets = marks(np.cumsum(starts) - 1, log.items[rows], len(corpus))
        blocks.append(scale_rows(damped(baskets, damping), np.sqrt(weights[rows[starts]])))
    return sparse.vstack(blocks, format="csr")


def item_counts(baskets: sparse.csr_array) -> Array:
    """How often each item was bought, on the scale of `pair_counts`."""
    return baskets.power(2).sum(axis=0)


def pair_counts(baskets: sparse.csr_array, partners: sparse.csr_array | None = None) -> sparse.csr_array:
    """How often each item was bought with each of its most frequent partners. Memory stays bounded.

    `partners` are the same baskets with other items left in them.
    """
    by_item, partners = baskets.T.tocsr(), baskets if partners is None else partners

    def count(items: Array) -> sparse.csr_array:
        counts = by_item[items] @ partners
        counts.data[counts.indices == np.repeat(items, np.diff(counts.indptr))] = 0  # an item with itself
        return strongest(counts)

    most_pairs = np.cumsum((by_item != 0) @ np.diff(partners.indptr).astype(np.int64))
    starts = np.flatnonzero(np.diff(most_pairs // BLOCK_PAIRS)) + 1
    return sparse.vstack(in_threads(count, np.split(np.arange(len(most_pairs), dtype=np.int32), starts)), "csr")


def cosines(baskets: sparse.csr_array, shrinkage: float, balance: float) -> sparse.csr_array:
    """A pair's count over (the seed's count + shrinkage)^(1 - balance) x (the candidate's + shrinkage)^balance."""
    counts = item_counts(baskets) + np.float32(shrinkage)
    table = scale_rows(pair_counts(baskets), counts ** (balance - 1))
    table.data *= (counts**-balance)[table.indices]
    return table


def strongest(matrix: sparse.csr_array) -> sparse.csr_array:
    """Keeps each row's `NEIGHBOURS` entries of the largest size, in place.

    Of those that tie for the last place, the first stored stay. `argpartition` would leave that to the processor.
    """
    sizes, lengths, bounds = abs(matrix.data), np.diff(matrix.indptr), matrix.indptr.tolist()
    lowest = np.zeros(len(lengths), sizes.dtype)
    for row in np.flatnonzero(lengths > NEIGHBOURS).tolist():
        lowest[row] = np.partition(sizes[bounds[row] : bounds[row + 1]], -NEIGHBOURS)[-NEIGHBOURS]
    lowest = np.repeat(lowest, lengths)
    is_kept, tied = sizes > lowest, np.flatnonzero(sizes == lowest)
    room, tied_bounds = NEIGHBOURS - np.diff(np.flatnonzero(is_kept).searchsorted(bounds)), tied.searchsorted(bounds)
    is_kept[tied[spans(tied_bounds[:-1], np.minimum(room, np.diff(tied_bounds)))]] = True
    matrix.data *= is_kept
    matrix.eliminate_zeros()
    return matrix


def strongest_of_dense(matrix: Array) -> sparse.csr_array:
    """Like `strongest`, but it keeps all entries that tie for the last place."""
    width = matrix.shape[1]
    count = min(NEIGHBOURS, width)

    def of_rows(rows: Array) -> sparse.csr_array:
        sizes = abs(rows)
        kept = np.flatnonzero(sizes >= np.partition(sizes, -count, axis=1)[:, [-count]].clip(min=NEGLIGIBLE))
        bounds = kept.searchsorted(width * np.arange(len(rows) + 1)).astype(np.int32)
        return sparse.csr_array((rows.ravel()[kept], kept.astype(np.int32) % width, bounds), shape=rows.shape)

    return sparse.vstack(in_threads(of_rows, np.split(matrix, range(DENSE_ROWS, len(matrix), DENSE_ROWS))), "csr")
