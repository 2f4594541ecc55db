"""The results folder: one JSON file for each board, result and study."""

import json
import re
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import ValidationError

from bench.errors import StoreError
from bench.results.records import FORMAT_VERSION, Board, Record, Result, Study
from cirp.files import atomic_path
from methods.storage import digest

BOARD_FILE = "_board.json"


@dataclass(frozen=True)
class Table:
    """A board with its results, oldest first."""

    board: Board
    results: list[Result]

    def latest(self) -> list[Result]:
        """One result for each variant of a method and each seed, of those that the latest code made."""
        keys = {(result.method, result.variant): result.key for result in self.results}
        by_seed = {(result.method, result.variant, result.seed): result for result in self.results}
        return [result for result in by_seed.values() if result.key == keys[result.method, result.variant]]


def slug(name: str) -> str:
    """A dataset's name as a safe file name that no other name shares, even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:60]
    return safe if safe == name and safe != "readme" else f"{safe or 'dataset'}-{digest(name)[:6]}"


def current(tables: Iterable[Table]) -> list[Table]:
    """For each dataset, setting and kind of candidates, the table asked for last. `tables` must be oldest first."""
    return list({table.board.place: table for table in tables}.values())


def write_file(path: Path, content: str | bytes) -> None:
    """Write atomically, and leave the file alone if it has this content already."""
    data = content.encode() if isinstance(content, str) else content
    if not path.is_file() or path.read_bytes() != data:
        with atomic_path(path) as scratch:
            scratch.write_bytes(data)


def read_record[R: Record](path: Path, kind: type[R]) -> R:
    cure = "It was left as it is. Restore it, or move it away to have it made again."
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise StoreError(
                f"{path} has format version {version}, from a newer release. Upgrade, or use another --out."
            )
        return kind.model_validate(fields)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise StoreError(f"{path} is damaged ({type(error).__name__}). {cure}") from error


class Store:
    def __init__(self, out: Path) -> None:
        self.out, self.root = out, out / "results"

    def lock(self) -> AbstractContextManager[Any]:
        return FileLock(self.root / ".store.lock")

    def tables(self) -> list[Table]:
        """All that is stored, with the table that was asked for last at the end."""
        tables = []
        for folder in sorted({path.parent for path in self.root.glob("*/*/[!.]*.json")}):
            if not (folder / BOARD_FILE).is_file():
                raise StoreError(f"{folder / BOARD_FILE} is missing. Restore it, or move its folder away.")
            board = read_record(folder / BOARD_FILE, Board)
            results = [self._read_result(path, board) for path in sorted(folder.glob("[!._]*.json"))]
            if results:
                tables.append(Table(board, sorted(results, key=lambda result: result.asked_at)))
        return sorted(tables, key=lambda table: table.results[-1].asked_at)

    def studies(self) -> list[Study]:
        return [read_record(path, Study) for path in sorted(self.root.glob("*/study-*.json"))]

    def study_path(self, dataset: str, name: str) -> Path:
        return self.root / slug(dataset) / f"study-{name}.json"

    def save_study(self, study: Study) -> None:
        self._write(self.study_path(study.dataset, study.name), study)

    def save(self, board: Board, result: Result) -> Result:
        """Store a result as the latest of its kind. A skip or a failure never replaces a score's file."""
        result = result.model_copy(update={"asked_at": time.time(), "format_version": FORMAT_VERSION})
        stem = ".".join(filter(None, [result.method, result.variant, f"seed{result.seed}"]))
        scored, unscored = self._folder(board) / f"{stem}.json", self._folder(board) / f"{stem}.unscored.json"
        with self.lock():
            self._write(self._folder(board) / BOARD_FILE, board)
            self._write(scored if result.outcome.status == "ok" else unscored, result)
            if result.outcome.status == "ok":
                unscored.unlink(missing_ok=True)
        return result

    def _folder(self, board: Board) -> Path:
        return self.root / slug(board.dataset) / f"{board.conditions.setting}-{board.key[:10]}"

    def _write(self, path: Path, record: Record) -> None:
        if path.exists():
            read_record(path, type(record))  # never overwrite what cannot be read
        write_file(path, record.model_dump_json(indent=1) + "\n")

    def _read_result(self, path: Path, board: Board) -> Result:
        result = read_record(path, Result)
        outcome = result.outcome
        lengths = {len(values) if values is not None else -1 for values in (outcome.above, outcome.tied)}
        if outcome.status == "ok" and lengths != {len(board.clusters)}:
            raise StoreError(
                f"{path} is damaged: its ranks do not fit its table's queries. Restore it, or move it away."
            )
        return result
