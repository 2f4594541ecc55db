"""Runs a backbone over many titles or images."""

import ctypes
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cirp.backbones.backbone import LONGEST_TITLE, Backbone
from cirp.backbones.pixels import read_pixels
from cirp.devices import Precision, floating
from cirp.kernels import arithmetic
from cirp.vectors import Array, Modality

Advance: TypeAlias = Callable[[int], None]
"""Hears the number of steps just made."""
Batches: TypeAlias = Iterator[tuple[list[int], Any]]
"""Inputs of a backbone, with their positions among all."""

BATCH_SIZES: dict[Modality, int] = {"text": 2_048, "image": 32}
"""In tokens, and in images."""
GPU_BATCH_FACTOR = 16
"""The batch sizes suit a processor's caches. A GPU wants larger ones."""
COUNTED_AT_ONCE = 1_024
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@torch.no_grad()
def encode(
    backbone: Backbone,
    modality: Modality,
    contents: Sequence[str],
    precision: Precision = "fp32",
    advance: Advance = lambda _: None,
) -> Array:
    """A unit vector for each title or image file, and zeros for a damaged image."""
    keep_freed_memory()
    size = BATCH_SIZES[modality] * (1 if backbone.device.type == "cpu" else GPU_BATCH_FACTOR)
    batches = (_title_batches if modality == "text" else _image_batches)(backbone, list(contents), size, advance)
    if modality == "image":
        precision = floating(precision)  # int8 moves an image's vector twenty times as far as a title's
    with arithmetic(backbone.device, precision):
        width = unit_vectors(backbone, "text", ["a title"]).shape[1]
        vectors = np.zeros((len(contents), width), dtype=np.float32)
        for places, inputs in batches:
            vectors[places] = unit_vectors(backbone, modality, inputs).cpu().numpy()
    return vectors


def unit_vectors(backbone: Backbone, modality: Modality, inputs: Any) -> Tensor:
    features = backbone(modality, inputs)
    return functional.normalize((backbone.project(modality, features) if backbone.projected else features).float())


def _title_batches(backbone: Backbone, titles: list[str], tokens: int, advance: Advance) -> Batches:
    """Titles of one length go together. That spares all padding, which in bf16 would also move a title's vector."""
    by_length = defaultdict(list)
    for start in range(0, len(titles), COUNTED_AT_ONCE):
        counts = backbone.token_counts([title[:LONGEST_TITLE] for title in titles[start : start + COUNTED_AT_ONCE]])
        for place, count in enumerate(counts, start):
            by_length[count].append(place)
    for count, group in by_length.items():
        size = max(1, tokens // max(count, 1))
        for start in range(0, len(group), size):
            places = group[start : start + size]
            yield places, [titles[place] for place in places]
            advance(len(places))


def _image_batches(backbone: Backbone, paths: list[str], size: int, advance: Advance) -> Batches:
    """The next batch is decoded while the model works on this one."""
    assert backbone.transform is not None
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(read_pixels, backbone.transform, paths[:size])
        for start in range(0, len(paths), size):
            read = ahead.result()
            ahead = pool.submit(read_pixels, backbone.transform, paths[start + size : start + 2 * size])
            if sound := {place: pixels for place, pixels in enumerate(read, start) if pixels is not None}:
                yield list(sound), torch.stack(list(sound.values()))
            advance(len(read))


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory. By default it returns it, and each batch faults it all in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)
