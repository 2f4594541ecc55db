"""Work that outlives a run: fitted arrays, and a row for each title or image."""

import hashlib
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from methods.corpus import Array
from methods.embeddings import positions
from methods.storage import digest, load_arrays, save_arrays

MARKER = ".bundle-bench"
"""The file that makes a folder ours to delete."""
SHARD_ITEMS = 16_384

type Costs = dict[str, float]
"""Seconds by piece of work. An entry stores its own, and those of the entries that it drew on."""


class Busy(BaseException):
    """Another process is making this entry. Not an `Exception`, so that no method's handler swallows it."""


@dataclass
class Stopwatch:
    """Keeps a row's cost the same whether or not its parts came from the cache."""

    _costs: Costs = field(default_factory=dict)
    _counted_seconds: float = 0.0

    @contextmanager
    def measure(self, work: str) -> Iterator[Costs]:
        """When the block ends, the yielded costs hold its own seconds under `work`, and all that it was charged."""
        outer, self._costs = self._costs, {}
        began, counted = time.perf_counter(), self._counted_seconds
        try:
            yield self._costs
        finally:
            elapsed = time.perf_counter() - began
            self._costs[work] = elapsed - (self._counted_seconds - counted)
            self._costs, self._counted_seconds = outer, counted + elapsed

    def charge(self, costs: Costs) -> None:
        """Work that is used twice is paid once, at its largest use."""
        for work, seconds in costs.items():
            self._costs[work] = max(seconds, self._costs.get(work, 0))


@dataclass(frozen=True)
class Cache:
    """Entries are written atomically and hold no pickles. A damaged one reads as absent, and is made again."""

    root: Path
    since: float = 0
    """Entries from before this time count as absent."""
    waits: bool = True
    """Whether to wait for an entry that another process is making, or to raise `Busy`."""
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    def folder(self, part: str, name: str) -> Path:
        folder = self.root / part / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
        return folder

    def model_folder(self, name: str) -> Path:
        """A model's folder. One from before `since` is emptied, so that no checkpoint in it is taken up."""
        folder = self.root / "models" / name

        def is_old() -> bool:
            return (folder / MARKER).exists() and (folder / MARKER).stat().st_mtime < self.since

        if is_old():
            with self._locked(folder / ".lock"):
                for path in list(folder.glob("[!.]*")) if is_old() else ():
                    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
                (folder / MARKER).touch()
        return self.folder("models", name)

    def arrays(
        self, path: Path, make: Callable[[], Mapping[str, Any]], sound: Callable[[dict[str, Array]], bool]
    ) -> dict[str, Array]:
        """The arrays at `path`. `make` gives them, unless sound ones are there."""
        with self._locked(path.with_suffix(".lock")):
            stored = self._load(path)
            if stored is None or not sound(stored):
                with self.stopwatch.measure(f"{path.parent.name}/{path.stem}") as costs:
                    made = make()
                save_arrays(path, {**made, "__costs__": json.dumps(costs)})
                stored = load_arrays(path)
        assert stored is not None
        self.stopwatch.charge(json.loads(str(stored.pop("__costs__"))))
        return stored

    def rows(self, space: str, keys: Sequence[str], compute: Callable[[Array], Array]) -> Array:
        """A row for each key. `compute` gets the positions in `keys` of those that the space lacks."""
        hashed = np.array([hashlib.blake2b(key.encode(), digest_size=16).digest() for key in keys], dtype="S16")
        distinct, first, inverse = np.unique(hashed, return_index=True, return_inverse=True)
        folder, pending, parts = self.folder("features", space), np.ones(len(distinct), dtype=bool), []
        total: Costs = defaultdict(float)

        def take(shard: Mapping[str, Any], places: Array, useful: Array) -> None:
            parts.append((places[useful], shard["rows"][useful]))
            pending[places[useful]] = False
            for work, seconds in json.loads(str(shard["costs"])).items():
                total[work] += seconds * float(useful.mean())

        with self._locked(folder / ".lock"):
            for path in sorted(folder.glob("[!.]*.npz"), key=lambda path: -path.stat().st_mtime):
                if index := self._load(path, ["keys"]):
                    places = positions(distinct, index["keys"])
                    useful = (places >= 0) & pending[places]
                    if useful.any() and (shard := self._load(path)):
                        take(shard, places, useful)
            absent = np.flatnonzero(pending)
            for start in range(0, len(absent), SHARD_ITEMS):
                places = absent[start : start + SHARD_ITEMS]
                with self.stopwatch.measure(space) as costs:
                    made = {"keys": distinct[places], "rows": compute(first[places])}
                shard = made | {"costs": np.array(json.dumps(costs))}
                save_arrays(folder / f"{digest(distinct[places])}.npz", shard)
                take(shard, places, np.ones(len(places), dtype=bool))
        self.stopwatch.charge(total)
        table = np.empty((len(distinct), *parts[0][1].shape[1:]), dtype=parts[0][1].dtype)
        while parts:
            places, rows = parts.pop()
            table[places] = rows
        return table[inverse]

    def _load(self, path: Path, names: Sequence[str] | None = None) -> dict[str, Array] | None:
        return load_arrays(path, names) if path.is_file() and path.stat().st_mtime >= self.since else None

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(path)
        try:
            with self.stopwatch.measure("waiting"):  # measured and dropped: another run's work is not this row's
                lock.acquire(blocking=self.waits)
        except Timeout:
            raise Busy from None
        try:
            yield
        finally:
            lock.release()
