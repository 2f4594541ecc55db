"""Seeing and clearing the cache. Only the harness's own entries are touched, whatever else the folder holds."""

import re
import shutil
from collections import Counter
from pathlib import Path

from bench.data.generated import generated_folders
from bench.folders import cache_folder

KEY = "[0-9a-f]{16}"
PARTS = {
    "models": rf"(?P<method>.+)-{KEY}",
    "features": rf"{KEY}(\.lock)?",
    "boards": rf"{KEY}\.(json|npz)",
    "tuning": rf".+-{KEY}\.log",
    "failures": r".+-[0-9a-f]{8}\.txt",
}


def usage(cache_dir: Path | str | None = None) -> dict[str, int]:
    """Bytes by part, with each method's models on their own."""
    sizes: Counter[str] = Counter()
    for path, part in _entries(cache_dir).items():
        sizes[part] += _size(path)
    return dict(sizes.most_common())


def clear(cache_dir: Path | str | None = None, method: str | None = None) -> int:
    """Delete everything, or one method's models, and return the bytes freed."""
    doomed = [path for path, part in _entries(cache_dir).items() if method is None or part == f"models: {method}"]
    freed = sum(map(_size, doomed))
    for path in doomed:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return freed


def _entries(cache_dir: Path | str | None) -> dict[Path, str]:
    return dict.fromkeys(generated_folders(cache_folder(cache_dir)), "generated datasets") | {
        path: f"{part}: {found['method']}" if part == "models" else part
        for part, pattern in PARTS.items()
        for path in cache_folder(cache_dir).glob(f"{part}/*")
        if (found := re.fullmatch(pattern, path.name))
    }


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
