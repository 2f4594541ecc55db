"""Intervals and paired tests that treat a user's or a bundle's queries as one dependent group."""

import numpy as np
from scipy.special import stdtr

from methods.corpus import Array

RESAMPLES = 2_000
LEVEL = 0.05
CELLS = 2**22


def intervals(values: Array, clusters: Array) -> Array:
    """The 95% bootstrap interval (low, high) for the mean of each row of `values`, resampling whole clusters."""
    sums, sizes = _by_cluster(values, clusters)
    # RandomState's stream is frozen, so pages come out the same under any NumPy.
    random, count, means = np.random.RandomState(0), len(sizes), []
    step = max(CELLS // count, 1)
    for start in range(0, RESAMPLES, step):
        draws = min(step, RESAMPLES - start)
        picks = random.randint(count, size=(draws, count), dtype=np.int32) + count * np.arange(draws)[:, None]
        times = np.bincount(picks.ravel(), minlength=draws * count).reshape(draws, count).astype(np.float64)
        means.append(times @ sums.T / (times @ sizes)[:, None])
    return np.quantile(np.concatenate(means), [LEVEL / 2, 1 - LEVEL / 2], axis=0).T


def paired_p_values(leader: Array, others: Array, clusters: Array) -> Array:
    """Two-sided p-values of a paired t-test with cluster-robust errors, for each row of `others`."""
    sums, sizes = _by_cluster(leader - others, clusters)
    count = len(sizes)
    if count < 2:
        return np.ones(len(others))
    means = sums.sum(axis=1) / sizes.sum()
    errors = np.sqrt(((sums - means[:, None] * sizes) ** 2).sum(axis=1) * count / (count - 1)) / sizes.sum()
    return 2 * stdtr(count - 1, -np.abs(means) / np.maximum(errors, 1e-9))


def holm(p_values: Array) -> Array:
    """Holm's adjustment: the chance of any false difference among all the comparisons stays below the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)


def _by_cluster(values: Array, clusters: Array) -> tuple[Array, Array]:
    _, numbers, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    sums = np.array([np.bincount(numbers, row, len(sizes)) for row in values]).reshape(len(values), len(sizes))
    return sums, sizes.astype(np.float64)
