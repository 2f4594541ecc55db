"""Digests, and arrays on disk without pickles."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cirp.files import atomic_path
from methods.corpus import Array


def digest(*parts: Any) -> str:
    """A short key for JSON-like values and arrays."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype == object:
            data = "\0".join(part.tolist()).encode()
        elif isinstance(part, np.ndarray):
            data = part.dtype.str.encode() + part.tobytes()
        else:
            data = json.dumps(part, sort_keys=True).encode()
        total.update(len(data).to_bytes(8) + data)
    return total.hexdigest()[:16]


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, Array] | None:
    """The stored arrays, or None where the file is absent or fails its checksums."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return {name: stored[name] for name in names or stored.files}
    except FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error:
        return None
