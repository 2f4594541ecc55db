"""The record of the files that the harness wrote into a folder. It replaces or deletes no others."""

import json
from pathlib import Path

from cirp.files import digest_path

RECORD = ".written.json"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def record_files(folder: Path) -> None:
    """Record all that this new folder holds as the harness's own."""
    digests = {name: digest_path(folder / name) for name in files_in(folder)}
    (folder / RECORD).write_text(json.dumps(digests, indent=0), encoding="utf-8")


def recorded_files(folder: Path) -> dict[str, str]:
    """Each recorded file's digest. Without a readable record, nothing is the harness's own."""
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def foreign_files(folder: Path) -> list[str]:
    """The files that someone else has added or changed."""
    recorded = recorded_files(folder)
    return [
        name
        for name in files_in(folder)
        if name not in recorded or (folder / name).is_symlink() or digest_path(folder / name) != recorded[name]
    ]


def files_in(folder: Path) -> list[str]:
    """Files and links at any depth, hidden ones too, but not the record or what file managers leave."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted({path.relative_to(folder).as_posix() for path in paths if path.name not in _LITTER} - {RECORD})
