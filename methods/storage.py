"""Arrays on disk, without pickles. A damaged entry reads as an absent one, and is made again."""

import hashlib
import json
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cirp.files import atomic_path
from methods.corpus import Array
from methods.embeddings import positions

SHARD_ITEMS = 16_384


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
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error):
        return None


def rows_by_content(folder: Path, keys: Sequence[str], compute: Callable[[Array], Array]) -> tuple[Array, Array]:
    """A row for each key, and the seconds that it once cost if it was reused. `compute` gets positions in `keys`."""
    hashed = np.array([hashlib.blake2b(key.encode(), digest_size=16).digest() for key in keys], dtype="S16")
    distinct, first, inverse = np.unique(hashed, return_index=True, return_inverse=True)
    pending = np.ones(len(distinct), dtype=bool)
    parts, saved_seconds = [], np.zeros(len(distinct))
    for path in sorted(folder.glob("[!.]*.npz")):
        index = load_arrays(path, ["keys"])
        if index is None:
            continue
        places = positions(distinct, index["keys"])
        useful = (places >= 0) & pending[places]
        if useful.any() and (shard := load_arrays(path)):
            parts.append((places[useful], shard["rows"][useful]))
            pending[places[useful]] = False
            saved_seconds[places[useful]] = shard["seconds"] / len(useful)
    absent = np.flatnonzero(pending)
    for start in range(0, len(absent), SHARD_ITEMS):
        places, began = absent[start : start + SHARD_ITEMS], time.perf_counter()
        rows = compute(first[places])
        made = {"keys": distinct[places], "rows": rows, "seconds": time.perf_counter() - began}
        save_arrays(folder / f"{digest(distinct[places])}.npz", made)
        parts.append((places, rows))
    table = np.empty((len(distinct), *parts[0][1].shape[1:]), dtype=parts[0][1].dtype)
    for places, rows in parts:
        table[places] = rows
    return table[inverse], saved_seconds[inverse]
