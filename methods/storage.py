"""Arrays on disk, without pickles. A damaged entry reads as an absent one, and is made again."""

import hashlib
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cirp.files import atomic_path
from methods.corpus import Array
from methods.embeddings import positions
from methods.ledger import Bill, Ledger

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


def rows_by_content(folder: Path, keys: Sequence[str], compute: Callable[[Array], Array], ledger: Ledger) -> Array:
    """A row for each key. `compute` gets the positions in `keys` of those that the folder lacks."""
    hashed = np.array([hashlib.blake2b(key.encode(), digest_size=16).digest() for key in keys], dtype="S16")
    distinct, first, inverse = np.unique(hashed, return_index=True, return_inverse=True)
    pending, parts = np.ones(len(distinct), dtype=bool), []
    total: Bill = defaultdict(float)

    def take(shard: Mapping[str, Any], places: Array, useful: Array) -> None:
        parts.append((places[useful], shard["rows"][useful]))
        pending[places[useful]] = False
        for work, seconds in json.loads(str(shard["bill"])).items():
            total[work] += seconds * float(useful.mean())

    for path in sorted(folder.glob("[!.]*.npz")):
        if index := load_arrays(path, ["keys"]):
            places = positions(distinct, index["keys"])
            useful = (places >= 0) & pending[places]
            if useful.any() and (shard := load_arrays(path)):
                take(shard, places, useful)
    absent = np.flatnonzero(pending)
    for start in range(0, len(absent), SHARD_ITEMS):
        places = absent[start : start + SHARD_ITEMS]
        with ledger.measure(folder.name) as bill:
            rows = compute(first[places])
        made = {"keys": distinct[places], "rows": rows, "bill": json.dumps(bill)}
        save_arrays(folder / f"{digest(distinct[places])}.npz", made)
        take(made, places, np.ones(len(places), dtype=bool))
    ledger.charge(total)
    table = np.empty((len(distinct), *parts[0][1].shape[1:]), dtype=parts[0][1].dtype)
    while parts:
        places, rows = parts.pop()
        table[places] = rows
    return table[inverse]
