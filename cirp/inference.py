"""Runs a backbone over many titles or images."""

import ctypes
import math
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from cirp.backbones.backbone import LONGEST_TITLE, Backbone, Transform
from cirp.backbones.pixels import read_pixels
from cirp.devices import Precision, floating
from cirp.kernels import Layers, arithmetic
from cirp.loaders import affordable_workers, loaded
from cirp.vectors import Array, Modality

type Advance = Callable[[int], None]
"""Hears the number of steps just made."""

BATCH_SIZES: dict[Modality, int] = {"text": 1_024, "image": 8}
"""In tokens, and in images. They suit a processor's caches."""
GPU_BATCH_SIZES: dict[Modality, int] = {"text": 512, "image": 64}
"""In titles, and in images."""
GPU_BATCH_CHARACTERS = 2**17
"""Long titles get smaller batches, so that they fit a small GPU's memory."""
FEWEST_FOR_LOADERS = 4
"""Batches. Fewer are done before the processes have started."""
MOST_STREAMS = 8
COUNTED_AT_ONCE = 1_024
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Prepared(NamedTuple):
    """A batch, as the backbone takes it."""

    size: int
    places: Tensor
    """Among all contents. Damaged images are left out."""
    inputs: Any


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
    def fill(batch: Prepared) -> int:
        if len(batch.places):
            with arithmetic(backbone.device, precision, layers):
                vectors[batch.places.numpy()] = unit_vectors(backbone, modality, batch.inputs).cpu().numpy()
        return batch.size

    # This first call also configures the tokeniser, which is not safe once threads share it.
    with torch.no_grad():
        width = unit_vectors(backbone, "text", ["a title"]).shape[1]
    vectors, batches = np.zeros((len(contents), width), dtype=np.float32), _batches(backbone, modality, contents)
    prepare = partial(_prepare, backbone.transform if modality == "image" else None, contents)
    if workers := _loader_processes(backbone, modality, len(batches)):
        for batch in loaded(prepare, batches, workers, pinned=True):
            advance(fill(batch))
    else:
        with _streams(backbone.device, len(batches)) as pool:
            for done in pool.map(lambda places: fill(prepare(places)), batches):
                advance(done)
    return vectors


def unit_vectors(backbone: Backbone, modality: Modality, inputs: Any) -> Tensor:
    features = backbone(modality, inputs)
    return functional.normalize((backbone.project(modality, features) if backbone.projected else features).float())


def _prepare(transform: Transform | None, contents: Sequence[str], places: Sequence[int]) -> Prepared:
    """Without a `transform`, the contents are titles."""
    batch = [contents[place] for place in places]
    if transform is None:
        return Prepared(len(places), torch.tensor(places), batch)
    read = zip(places, read_pixels(transform, batch), strict=True)
    sound = {place: pixels for place, pixels in read if pixels is not None}
    return Prepared(len(places), torch.tensor(list(sound)), torch.stack(list(sound.values())) if sound else None)


def _loader_processes(backbone: Backbone, modality: Modality, batches: int) -> int:
    """Threads share one interpreter, and cannot decode images as fast as a GPU takes them."""
    if modality == "text" or backbone.device.type != "cuda" or batches < FEWEST_FOR_LOADERS:
        return 0
    assert backbone.transform is not None
    image_bytes = backbone.transform(Image.new("RGB", (64, 64))).nbytes
    return min(affordable_workers(GPU_BATCH_SIZES["image"] * image_bytes), batches)


def _batches(backbone: Backbone, modality: Modality, contents: Sequence[str]) -> list[Sequence[int]]:
    """On a processor, titles of one length go together, since in bf16 padding would also move a title's vector.

    A GPU would wait longer for the tokens to be counted than it spends on a little padding.
    """
    on_processor = backbone.device.type == "cpu"
    size = (BATCH_SIZES if on_processor else GPU_BATCH_SIZES)[modality]
    if modality == "image":
        return _cut(range(len(contents)), size)
    if not on_processor:
        return list(_longest_first(contents, size))
    by_length = defaultdict(list)
    for places in _cut(range(len(contents)), COUNTED_AT_ONCE):
        counts = backbone.token_counts([contents[place][:LONGEST_TITLE] for place in places])
        for place, count in zip(places, counts, strict=True):
            by_length[count].append(place)
    return [batch for count, group in by_length.items() for batch in _cut(group, max(1, size // max(count, 1)))]


def _longest_first(titles: Sequence[str], most: int) -> Iterator[Sequence[int]]:
    places, start = sorted(range(len(titles)), key=lambda place: -len(titles[place])), 0
    while start < len(places):
        size = min(most, GPU_BATCH_CHARACTERS // (1 + len(titles[places[start]][:LONGEST_TITLE])))
        yield places[start : start + size]
        start += size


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
