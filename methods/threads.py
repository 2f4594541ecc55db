"""Threads for NumPy and SciPy work that the libraries do on one core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

MOST_THREADS = 8
"""Each holds a block of work in memory."""


def thread_pool() -> ThreadPoolExecutor:
    """It keeps to `OMP_NUM_THREADS`, by which Ray and schedulers give a task its share."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return ThreadPoolExecutor(min(int(share) if share.isdecimal() and int(share) else _cores(), MOST_THREADS))


def in_threads[T, Done](work: Callable[[T], Done], pieces: Sequence[T]) -> list[Done]:
    """`work` on each piece. A single piece starts no thread, which would take longer than a small one does."""
    if len(pieces) < 2:
        return [work(piece) for piece in pieces]
    with thread_pool() as pool:
        return list(pool.map(work, pieces))


@cache
def _cores() -> int:
    from loky import cpu_count

    return cpu_count()
