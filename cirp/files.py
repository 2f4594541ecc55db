"""Atomic writes and content digests, which every cache and checkpoint relies on."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or a new folder at; it becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{uuid.uuid4().hex[:12]}-{target.name}")
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno in NO_ROOM:  # a failed write names no file
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def digest_path(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's visible files."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    total = hashlib.sha256()
    for child in sorted(path.iterdir()):
        if not child.name.startswith("."):
            total.update(f"{child.name}\0{digest_path(child)}\0".encode())
    return total.hexdigest()
