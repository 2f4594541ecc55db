"""`dataset.toml`: a folder's credit and notes, and the options for reading its tables."""

import tomllib
from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from bench.data.layout import MANIFEST
from bench.data.options import DateOrder, ReadOptions, TimeUnit
from bench.errors import DataError


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    encoding: str = "utf-8"
    sheet: str | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    credit: str = ""
    notes: list[str] = []
    synthetic: bool = False
    curated: bool = True
    """False where the bundles are the shop's latest orders."""
    candidates: Literal["bundles", "catalogue"] = "bundles"
    items: TableOptions = TableOptions()
    bundles: TableOptions = TableOptions()
    interactions: TableOptions = TableOptions()

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST
        if not path.is_file():
            return cls()
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise DataError(f"{path}: {key}: {problem['msg']}. docs/data.md lists the keys.") from error
        except (OSError, ValueError) as error:
            raise DataError(f"{path} is not a readable TOML file in UTF-8: {error}") from error

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(tomli_w.dumps(self.model_dump(exclude_defaults=True)), encoding="utf-8")

    def options(self, table: str) -> ReadOptions:
        given: TableOptions = getattr(self, table)
        sheets = () if given.sheet is None else (given.sheet,)
        return ReadOptions(given.encoding, sheets, given.date_order, given.time_unit, section=table)
