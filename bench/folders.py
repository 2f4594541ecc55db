"""Where data and caches live when the user does not say."""

import os
from pathlib import Path

import platformdirs

APP = "bundle-bench"


def data_folder(given: Path | str | None = None) -> Path:
    return _chosen(given or os.environ.get("BENCH_DATA_DIR") or platformdirs.user_data_dir(APP))


def cache_folder(given: Path | str | None = None) -> Path:
    return _chosen(given or os.environ.get("BENCH_CACHE_DIR") or platformdirs.user_cache_dir(APP))


def _chosen(path: Path | str) -> Path:
    return Path(path).expanduser().resolve()
