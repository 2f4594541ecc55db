"""The folder that an import writes. Nothing of the user's is ever replaced unasked."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.data.importing.images import IMAGES
from bench.data.source import MANIFEST, TABLES
from bench.data.wording import examples
from bench.errors import DataError
from cirp.files import atomic_path

_WRITTEN = {MANIFEST, IMAGES, *(f"{table}.csv" for table in TABLES)}
_LITTER = {".DS_Store", "Thumbs.db"}


def check_target(folder: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise DataError(f"{folder} is a file. Name a new folder with --to.")
    if Path.cwd().is_relative_to(folder):
        raise DataError(f"{folder} holds the current directory. Name a new folder with --to.")
    entries = {entry.name for entry in folder.iterdir()} - _LITTER
    if not entries:
        return
    if not overwrite:
        raise DataError(f"{folder} already exists. Name another folder with --to, or pass --overwrite to replace it.")
    foreign = entries - _WRITTEN if MANIFEST in entries else entries
    foreign |= {path.name for path in inputs if path.resolve().is_relative_to(folder)}
    if foreign:
        raise DataError(
            f"--overwrite only replaces an earlier import, and {folder} holds files of your own: {examples(foreign)}. "
            "Move them, or name another folder with --to."
        )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield a new, empty folder. It takes the place of `folder` once the block has succeeded."""
    old = folder.with_name(f".replaced-{uuid.uuid4().hex[:12]}-{folder.name}")
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        yield scratch
        if folder.exists():
            folder.rename(old)
    shutil.rmtree(old, ignore_errors=True)
