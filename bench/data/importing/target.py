"""The folder that an import writes. Nothing of the user's is ever replaced."""

import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.data.layout import IMAGES, MANIFEST
from bench.data.manifest import Manifest
from bench.data.wording import examples
from bench.data.written import files_in, foreign_files, record_files, recorded_files
from bench.errors import DataError
from cirp.files import atomic_path


@dataclass(frozen=True)
class Target:
    folder: Path
    inputs: Sequence[Path]
    overwrite: bool

    def check(self) -> None:
        folder = self.folder
        if not folder.exists():
            return
        if not folder.is_dir():
            raise DataError(f"{folder} is a file. Name a new folder with --to.")
        if Path.cwd().is_relative_to(folder):
            raise DataError(f"{folder} holds the current directory. Name a new folder with --to.")
        if not self.overwrite and files_in(folder):
            raise DataError(
                f"{folder} already exists. Name another folder with --to, or pass --overwrite to replace an import."
            )
        foreign = foreign_files(folder) if recorded_files(folder) else _foreign_to_unrecorded_import(folder)
        foreign += [path.name for path in self.inputs if path.resolve().is_relative_to(folder)]
        if foreign:
            raise DataError(
                f"--overwrite replaces only what an import wrote, and {folder} holds files that you made or changed: "
                f"{examples(foreign)}. Move them away, or name another folder with --to."
            )

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a new, empty folder. It takes the target's place once the block has succeeded."""
        old = self.folder.with_name(f".replaced-{uuid.uuid4().hex[:12]}-{self.folder.name}")
        with atomic_path(self.folder) as scratch:
            scratch.mkdir()
            yield scratch
            record_files(scratch)
            # An import can take hours, and the user may have saved something there meanwhile.
            self.check()
            if self.folder.exists():
                self.folder.rename(old)
        shutil.rmtree(old, ignore_errors=True)


_IMPORT_NOTE = r"The bundles are the orders of|There is no quantity column|Images by address|Left out [\d,]+ lines? "
_STORED_IMAGE = rf"{IMAGES}/[0-9a-f]{{2}}/[0-9a-f]{{22}}\.jpg"
_WRITING_ORDER = ("items.csv", "bundles.csv", "interactions.csv", MANIFEST)


def _foreign_to_unrecorded_import(folder: Path) -> list[str]:
    """Release 0.1 kept no record. Its imports show in their notes, and are unedited if their files' times are."""
    files = files_in(folder)
    if not set(_WRITING_ORDER) <= set(files) or not any(re.match(_IMPORT_NOTE, n) for n in Manifest.read(folder).notes):
        return files
    written = {name: (folder / name).lstat().st_mtime for name in files}
    times = [written[name] for name in _WRITING_ORDER]
    # The manifest came straight after the last table.
    if times != sorted(times) or times[-1] - times[-2] > 2:
        return files
    images = {name for name in files if re.fullmatch(_STORED_IMAGE, name) and written[name] <= times[0]}
    return [name for name in files if name not in images and name not in _WRITING_ORDER]
