"""Runs a backbone over many titles or images."""

import ctypes
import math
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cirp.backbones.backbone import LONGEST_TITLE, Backbone
from cirp.backbones.pixels import read_pixels
from cirp.devices import Precision, floating
from cirp.kernels import Layers, arithmetic
from cirp.vectors import Array, Modality

Advance: TypeAlias = Callable[[int], None]
"""Hears the number of steps just made."""

BATCH_SIZES: dict[Modality, int] = {"text": 1_024, "image": 8}
"""In tokens, and in images."""
GPU_BATCH_FACTOR = 32
"""The batch sizes suit a processor's caches. A GPU wants larger ones."""
MOST_STREAMS = 8
COUNTED_AT_ONCE = 1_024
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def encode(
    backbone: Backbone,
    modality: Modality,
    contents: Sequence[str],
    precision: Precision = "fp32",
    advance: Advance = lambda _: None,
) -> Array:
    """A unit vector for each title or image file, and zeros for a damaged image."""
    keep_freed_memory()
    if modality == "image":
        precision = floating(precision)  # int8 moves an image's vector much further than a title's
    layers: Layers = {}

    @torch.no_grad()
    def run(kind: Modality, inputs: Any) -> Array:
        with arithmetic(backbone.device, precision, layers):
            return unit_vectors(backbone, kind, inputs).cpu().numpy()

    def fill(places: Sequence[int]) -> int:
        batch = [contents[place] for place in places]
        if modality == "text":
            vectors[places] = run("text", batch)
        else:
            assert backbone.transform is not None
            read = zip(places, read_pixels(backbone.transform, batch), strict=True)
            if sound := {place: pixels for place, pixels in read if pixels is not None}:
                vectors[list(sound)] = run("image", torch.stack(list(sound.values())))
        return len(places)

    # This first call also configures the tokeniser, which is not safe once threads share it.
    with torch.no_grad():
        width = unit_vectors(backbone, "text", ["a title"]).shape[1]
    vectors, batches = np.zeros((len(contents), width), dtype=np.float32), _batches(backbone, modality, contents)
    with _streams(backbone.device, len(batches)) as pool:
        for done in pool.map(fill, batches):
            advance(done)
    return vectors


def unit_vectors(backbone: Backbone, modality: Modality, inputs: Any) -> Tensor:
    features = backbone(modality, inputs)
    return functional.normalize((backbone.project(modality, features) if backbone.projected else features).float())


def _batches(backbone: Backbone, modality: Modality, contents: Sequence[str]) -> list[Sequence[int]]:
    """Titles of one length go together. That spares all padding, which in bf16 would also move a title's vector."""
    size = BATCH_SIZES[modality] * (1 if backbone.device.type == "cpu" else GPU_BATCH_FACTOR)
    if modality == "image":
        return _cut(range(len(contents)), size)
    by_length = defaultdict(list)
    for places in _cut(range(len(contents)), COUNTED_AT_ONCE):
        counts = backbone.token_counts([contents[place][:LONGEST_TITLE] for place in places])
        for place, count in zip(places, counts, strict=True):
            by_length[count].append(place)
    return [batch for count, group in by_length.items() for batch in _cut(group, max(1, size // max(count, 1)))]


def _cut(places: Sequence[int], size: int) -> list[Sequence[int]]:
    return [places[start : start + size] for start in range(0, len(places), size)]


@contextmanager
def _streams(device: torch.device, batches: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that each take whole batches. Cores that share one batch wait for each other after every small step.

    On a CUDA device, one thread prepares its batch while the other's is computed.
    """
    cores = torch.get_num_threads()
    cores_each = math.ceil(cores / MOST_STREAMS)
    wanted = {"cpu": cores // cores_each, "cuda": 2}.get(device.type, 1)
    count = max(min(wanted, batches), 1)
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(max(cores // count, 1),))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # the streams' number has become the default of new threads


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory. By default it returns it, and each batch faults it all in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)
