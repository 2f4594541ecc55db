"""Seeing and clearing the cache. Only folders that the harness marked as its own are touched."""

import shutil
from collections import Counter
from pathlib import Path

from bench.data.generated import generated_folders
from bench.folders import cache_folder
from methods.cache import MARKER

PARTS = ("models", "features", "tables", "pretraining", "devices", "tuning", "failures")


def usage(cache_dir: Path | str | None = None) -> dict[str, int]:
    """Bytes by part, with each method's models on their own."""
    sizes: Counter[str] = Counter()
    for folder, part in _entries(cache_dir).items():
        sizes[part] += _size(folder)
    return dict(sizes.most_common())


def clear(cache_dir: Path | str | None = None, method: str | None = None) -> int:
    """Delete everything, or one method's models, and return the bytes freed."""
    doomed = [folder for folder, part in _entries(cache_dir).items() if method is None or part == f"models: {method}"]
    freed = sum(map(_size, doomed))
    for folder in doomed:
        shutil.rmtree(folder)
    return freed


def _entries(cache_dir: Path | str | None) -> dict[Path, str]:
    root = cache_folder(cache_dir)
    return dict.fromkeys(generated_folders(root), "generated datasets") | {
        marker.parent: f"models: {marker.parent.name.rpartition('-')[0]}" if part == "models" else part
        for part in PARTS
        for marker in root.glob(f"{part}/*/{MARKER}")
        if not marker.parent.is_symlink()
    }


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
