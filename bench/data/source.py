"""Where a dataset is. This module is light, because `bench list` and cached runs use it without loading data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

BUNDLEREC = ("clothing", "electronic", "food")
DEMO = "demo"


@dataclass(frozen=True)
class Source:
    name: str
    layout: Literal["bundlerec", "folder"]
    folder: Path

    def tables(self) -> list[Path]:
        """Every file, images aside, whose bytes decide what `load` returns."""
        return sorted(path for path in self.folder.iterdir() if path.is_file() and not path.name.startswith("."))
