"""The demo's folder in the cache. Finding it there imports nothing heavy."""

import hashlib
import shutil
from pathlib import Path

from bench.errors import DataError
from cirp.files import atomic_path, digest_path

# `digest_path` skips hidden files, so the folder can hold its own digest.
_SEAL = ".digest"


def demo_folder(cache_dir: Path) -> Path:
    """Generate the demo, unless an intact copy made by the present generator is there."""
    generator = sorted((Path(__file__).parent / "demo").glob("*.py"))
    key = hashlib.sha256("".join(map(digest_path, generator)).encode()).hexdigest()[:16]
    folder = (cache_dir / "demo" / key).resolve()
    if not _intact(folder):
        try:
            _generate(folder)
        except OSError as error:
            raise DataError(f"Cannot write the demo: {error}. Name a writable folder with --cache-dir.") from error
    return folder


def _intact(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == digest_path(folder).encode()
    except OSError:
        return False


def _generate(folder: Path) -> None:
    from filelock import FileLock

    from bench.data.demo import write_demo

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if _intact(folder):
            return
        shutil.rmtree(folder, ignore_errors=True)
        with atomic_path(folder) as scratch:
            write_demo(scratch)
            (scratch / _SEAL).write_text(digest_path(scratch))
