"""The built-in datasets that are generated into the cache. Finding one there imports nothing heavy."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from bench.data.written import files_in, foreign_files, record_files, recorded_files
from bench.errors import DataError
from cirp.files import atomic_path, digest_path

_HERE = Path(__file__).parent


def demo_folder(cache_dir: Path) -> Path:
    def write(folder: Path) -> None:
        from bench.data.demo import write_demo

        write_demo(folder)

    return _generated(cache_dir, f"demo-{_digest('demo/*.py')}", write)


def grocery_folder(cache_dir: Path) -> Path:
    def write(folder: Path) -> None:
        from bench.data.grocery import write_grocery

        write_grocery(folder)

    return _generated(cache_dir, f"grocery-{_digest('grocery.py', 'importing/*.py', 'tables/*.py')}", write)


def generated_folders(cache_dir: Path) -> list[Path]:
    """The generated datasets that may be deleted: they hold nothing of the user's, and are made again on next use."""
    folders = sorted((cache_dir / "datasets").glob("[!.]*/"))
    return [folder for folder in folders if recorded_files(folder) and not foreign_files(folder)]


def _digest(*patterns: str) -> str:
    """Of a generator's code, so that another release does not use this one's folder."""
    code = sorted(path for pattern in patterns for path in _HERE.glob(pattern))
    return hashlib.sha256("".join(map(digest_path, code)).encode()).hexdigest()[:16]


def _generated(cache_dir: Path, name: str, write: Callable[[Path], None]) -> Path:
    folder = (cache_dir / "datasets" / name).resolve()
    if _intact(folder):
        return folder
    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{name}.lock")):
            if not _intact(folder):
                _discard(folder)
                with atomic_path(folder) as scratch:
                    write(scratch)
                    record_files(scratch)
    except OSError as error:
        raise DataError(
            f"Cannot write {folder}: {error}. Free some space, or name another folder with --cache-dir."
        ) from error
    return folder


def _intact(folder: Path) -> bool:
    """Whether every recorded file is there, as it was written."""
    recorded = recorded_files(folder)
    return bool(recorded) and recorded.keys() <= set(files_in(folder)) - set(foreign_files(folder))


def _discard(folder: Path) -> None:
    """Remove a damaged copy."""
    if added := sorted(set(files_in(folder)) - recorded_files(folder).keys()):
        raise DataError(f"{folder} is damaged, and holds a file of yours: {added[0]}. Move the folder away.")
    shutil.rmtree(folder, ignore_errors=True)
