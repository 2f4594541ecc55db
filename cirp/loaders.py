"""Loader processes, which decode images while a GPU computes."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader

from cirp.errors import CirpError

BATCHES_IN_FLIGHT = 3
"""For each loader: two that wait, and one that is being handed over."""


def loaded[T, Loaded](load: Callable[[T], Loaded], jobs: Sequence[T], workers: int, pinned: bool) -> Iterator[Loaded]:
    """`load` of each job, in order. With no `workers` it runs in this process."""
    options: dict[str, Any] = {"num_workers": workers, "pin_memory": pinned, "generator": torch.Generator()}
    if workers and sys.platform == "linux":
        # Python's default would import torch again in each loader, and run a script without a main guard again.
        options["multiprocessing_context"] = "fork"
    for answer in DataLoader(jobs, batch_size=None, collate_fn=partial(_or_error, load), **options):  # type: ignore[arg-type]
        if isinstance(answer, CirpError):
            raise answer
        yield answer


def affordable_workers(batch_bytes: int) -> int:
    """One for each core, as far as shared memory holds their batches. A container may have as little as 64 MB."""
    if sys.platform != "linux" or torch.multiprocessing.current_process().daemon:
        return 0
    room = shutil.disk_usage("/dev/shm").free // 2
    return min(torch.get_num_threads(), room // (BATCHES_IN_FLIGHT * batch_bytes))


def _or_error[T, Loaded](load: Callable[[T], Loaded], job: T) -> Loaded | CirpError:
    """torch would put a loader's traceback into the message of an error that it raised."""
    try:
        return load(job)
    except CirpError as error:
        return error
