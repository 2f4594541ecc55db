"""Where a dataset is. This module is light, because `bench list` and cached runs use it without loading data."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench.data import published
from bench.data.generated import demo_folder, grocery_folder
from bench.data.layout import MANIFEST, TABLES, table_files
from bench.data.published import BUNDLEREC, bundlerec_folder
from bench.errors import DataError
from methods.errors import unknown

DEMO = "demo"
GROCERY = "grocery"


@dataclass(frozen=True)
class Source:
    name: str
    layout: Literal["bundlerec", "folder"]
    folder: Path
    built_in: bool = False
    """Whether it was asked for by a built-in name."""

    @property
    def candidates(self) -> Literal["bundles", "catalogue"]:
        """The items to rank, unless the user chooses others."""
        from bench.data.manifest import Manifest

        return Manifest.read(self.folder).candidates if self.layout == "folder" else "bundles"

    def tables(self) -> list[Path]:
        """Every file, images aside, whose bytes decide what `load` returns."""
        if self.layout == "bundlerec":
            files = [self.folder / name for name in (*published.FILES, published.FETCHED_ITEMS)]
        else:
            files = [self.folder / MANIFEST, *(path for table in TABLES for path in table_files(self.folder, table))]
        return sorted(path for path in files if path.is_file())


def locate(name_or_path: str, data_dir: Path, cache_dir: Path) -> Source:
    """Find a dataset by built-in name, by path, or by its folder's name under `data_dir`, in that order.

    `demo` and `grocery` are generated, and a BundleRec domain downloaded, on first use.
    """
    if name_or_path == DEMO:
        return Source(DEMO, "folder", demo_folder(cache_dir), built_in=True)
    if name_or_path == GROCERY:
        return Source(GROCERY, "folder", grocery_folder(cache_dir), built_in=True)
    if name_or_path in BUNDLEREC:
        folder = bundlerec_folder(name_or_path, data_dir)
        if _missing_files(folder):
            from bench.data.fetch.domain import fetch_domain

            fetch_domain(name_or_path, data_dir)
        return Source(name_or_path, "bundlerec", folder, built_in=True)
    path = Path(name_or_path).expanduser()
    folders = [folder for folder in (path, data_dir / path) if name_or_path and folder.is_dir()]
    if folders:
        folder = next((folder for folder in folders if _layout(folder)), folders[0])
        # A link goes by its own name, not by its target's.
        return Source(Path(os.path.abspath(folder)).name, _layout(folder) or "folder", folder.resolve())  # noqa: PTH100
    if path.is_file():
        raise DataError(f"{path} is a file, and a dataset is a folder. `bench data import` makes one from orders.")
    if len(path.parts) > 1:
        raise DataError(f"There is no folder {path}. Check the path.")
    raise unknown("dataset", name_or_path, (name for name, _ in available(data_dir)))


def available(data_dir: Path) -> list[tuple[str, str]]:
    """Each dataset that can be asked for by name, with a few words on its state."""
    found = [
        (DEMO, "a small synthetic shop, generated on first use"),
        (GROCERY, "a grocer's orders (the Complete Journey), imported on first use"),
    ]
    for domain in BUNDLEREC:
        folder = bundlerec_folder(domain, data_dir)
        state = "with fetched images" if (folder / published.FETCHED_ITEMS).is_file() else "text only"
        found.append((domain, f"BundleRec, {'downloaded on first use' if _missing_files(folder) else state}"))
    for folder in sorted(data_dir.glob("[!.]*/")):
        if folder.name not in (DEMO, GROCERY, *BUNDLEREC) and os.access(folder, os.R_OK | os.X_OK) and _layout(folder):
            found.append((folder.name, "a folder in the data directory"))
    return found


def _missing_files(folder: Path) -> bool:
    return not all((folder / name).is_file() for name in published.FILES)


def _layout(folder: Path) -> Literal["bundlerec", "folder"] | None:
    if any(table_files(folder, table) for table in TABLES):
        return "folder"
    return "bundlerec" if any((folder / name).is_file() for name in published.FILES) else None
