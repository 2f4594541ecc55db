"""Runs a tower over many inputs: read ahead, sorted by length, in full precision."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from cirp.layered.readers import Padded

Advance: TypeAlias = Callable[[int], None]
"""Hears the number of steps just made."""

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
GPU_BATCH_FACTOR = 16
"""The readers' batch sizes suit a processor's caches. A GPU wants larger ones."""


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN. torch's default, MKL, reaches a third of that speed on AMD processors."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and args[0].is_cpu and torch.backends.mkldnn.is_available():
            inputs, *weights = args
            flat = inputs.reshape(-1, inputs.shape[-1]).to_mkldnn()
            return func(flat, *weights, **(kwargs or {})).to_dense().view(*inputs.shape[:-1], -1)
        return func(*args, **(kwargs or {}))


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory. By default it returns it, and each batch faults it all in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)


@contextmanager
def inference() -> Iterator[None]:
    keep_freed_memory()
    with torch.no_grad(), OneDnnLinear():
        yield


def read_batches(
    reader: Any, contents: Sequence[str], device: torch.device, advance: Advance
) -> Iterator[tuple[list[int], Padded]]:
    """Batches of inputs with their positions in `contents`. Bad images are left out."""
    size = reader.batch_size * (1 if device.type == "cpu" else GPU_BATCH_FACTOR)
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(reader.read, contents[: reader.window])
        for start in range(0, len(contents), reader.window):
            window: list[Tensor | None] = ahead.result()
            if following := contents[start + reader.window : start + 2 * reader.window]:
                ahead = pool.submit(reader.read, following)
            rows = [(start + place, row) for place, row in enumerate(window) if row is not None]
            rows.sort(key=lambda pair: len(pair[1]))
            advance(len(window) - len(rows))
            for first in range(0, len(rows), size):
                places, inputs = zip(*rows[first : first + size], strict=True)
                yield list(places), Padded.of(inputs).to(device)
                advance(len(places))
