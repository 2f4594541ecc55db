"""Tells whether a file has been written to without reading it, so that a catalogue's images are hashed once."""

import os
from pathlib import Path

import numpy as np

from bench.protocol.corpus import image_digests
from methods.cache import Cache
from methods.corpus import Array


def stamp(path: str) -> tuple[int, ...]:
    """Changes whenever the file is written: unlike the modification time, the change time cannot be set back."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def written_since(paths: list[str], nanoseconds: int) -> bool:
    return any(changed >= nanoseconds for _, _, changed, _ in filter(None, map(stamp, paths)))


def remembered_digests(cache_dir: Path, since: float, paths: Array) -> list[str]:
    """`image_digests`, from the cache for each file that has not been written to since."""
    keys = [f"{path!a} {stamp(path)}" for path in paths]
    digests = Cache(cache_dir, since).rows(
        "image-digests", keys, lambda new: np.array(image_digests(paths[new]), "S32")
    )
    return digests.astype(str).tolist()
