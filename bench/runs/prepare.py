"""From a dataset's files to its trials and boards."""

import json
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench.data.load import load
from bench.data.source import Source
from bench.errors import StoreError
from bench.protocol.corpus import Catalogue
from bench.protocol.facts import Facts, facts_of
from bench.protocol.trial import Trial, make_trial
from bench.runs.records import Board, Footing
from bench.runs.store import read_record, write_file
from cirp.files import digest_path
from methods.corpus import describe
from methods.fingerprint import code_digest
from methods.storage import digest, load_arrays, save_arrays


@dataclass(frozen=True)
class TrialSpec:
    """All that a process needs to build a trial."""

    source: Source
    footing: Footing
    partners: tuple[Source, ...] = ()
    """All datasets of a joint pre-training."""

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.partners or (self.source,)


def forget_datasets() -> None:
    """Drop what this process has loaded. Each command starts so, since files may have changed."""
    for remembered in (_catalogue, _facts, load_trial):
        remembered.cache_clear()


@lru_cache(maxsize=8)
def _catalogue(source: Source) -> Catalogue:
    return Catalogue(load(source))


@lru_cache(maxsize=2)
def load_trial(spec: TrialSpec) -> Trial:
    whole = spec.footing.candidates == "catalogue"
    catalogues = {source: _catalogue(source) for source in spec.sources}
    return make_trial(catalogues[spec.source], spec.footing.cold_fraction, whole, list(catalogues.values()))


def board_of(spec: TrialSpec, cache_dir: Path) -> Board:
    """The trial's board, after the leak audit. It is remembered, so that a repeated run need not load the data."""
    tables = [
        [source.name, str(source.folder), [(path.name, digest_path(path)) for path in source.tables()]]
        for source in spec.sources
    ]
    stem = cache_dir / "boards" / digest(spec.source.name, tables, spec.footing.model_dump(), code_digest(__name__))
    board_file, images_file = stem.with_suffix(".json"), stem.with_suffix(".npz")
    images = load_arrays(images_file)
    if images and board_file.is_file() and images["state"] == _state(json.loads(images["paths"].tobytes())):
        try:
            board = read_record(board_file, Board)
            if board.key == images["key"]:
                return board
        except StoreError:
            pass
    paths = [path for source in spec.sources for path in _watched(source)]
    state, board = _state(paths), _make_board(spec)
    write_file(board_file, board.model_dump_json())
    listed = np.frombuffer(json.dumps(paths).encode(), np.uint8)
    save_arrays(images_file, {"paths": listed, "state": state, "key": board.key})
    return board


def _watched(source: Source) -> list[str]:
    """The images, and the folders where an absent one would appear."""
    images = [path for path in _catalogue(source).dataset.items["image"].tolist() if path]
    folders = {folder for folder, _, _ in os.walk(source.folder)} | set(map(os.path.dirname, images))
    return images + sorted(folders)


def _state(paths: list[str]) -> str:
    """Changes whenever a file is written: unlike the modification time, the change time cannot be set back."""

    def stamp(path: str) -> tuple[int, ...]:
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return ()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino

    return digest([stamp(path) for path in paths])


def _make_board(spec: TrialSpec) -> Board:
    facts = {source: _facts(source) for source in spec.sources}[spec.source]
    trial = load_trial(spec)
    catalogue, queries = trial.catalogue, trial.queries
    users = catalogue.bundles.groupby("bundle")["user"].max().loc[queries.groups].to_numpy()
    clusters = np.where(users >= 0, users, -1 - queries.groups)
    # Numbered by first appearance, so that the loader's numbering of users leaves no trace.
    _, first, inverse = np.unique(clusters, return_index=True, return_inverse=True)
    frequencies = np.bincount(catalogue.interactions.items, minlength=len(catalogue.items))
    return Board(
        key=digest(trial.key, spec.footing.model_dump()),
        dataset=spec.source.name,
        footing=spec.footing,
        facts=facts,
        inputs=describe(trial.corpus.inputs | trial.items(trial.embedded).inputs),
        corpus_items=len(trial.corpus),
        relations=len(trial.corpus.relations),
        candidates=len(trial.candidates),
        cluster_unit="users" if (users >= 0).any() else "bundles",
        clusters=np.argsort(np.argsort(first))[inverse],
        bundle_sizes=queries.sizes + 1,
        target_frequencies=frequencies[trial.embedded[queries.targets]],
    )


@lru_cache(maxsize=8)
def _facts(source: Source) -> Facts:
    return facts_of(_catalogue(source), source.layout == "bundlerec")
