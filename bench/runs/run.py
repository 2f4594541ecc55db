"""The main job."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

import pandas as pd

from bench.evaluate.metrics import DEFAULT_KS
from bench.report.frame import results_frame
from bench.report.site import write_pages
from bench.runs.grid import fill, method_cells, vector_cell
from bench.runs.progress import Display
from bench.runs.setup import Options, choice, make_setup, numbers, words
from bench.runs.store import Store
from methods.errors import UserError
from methods.registry import NAME

DATASET_PLACEHOLDER = "{dataset}"


def run(
    methods: str | Iterable[str] | None = None,
    datasets: str | Path | Iterable[str | Path] = "demo",
    *,
    settings: str | Iterable[str] = "warm,cold",
    cold_fraction: float | None = None,
    candidates: str = "bundles",
    seeds: int | str | Iterable[int] = 0,
    k: int | str | Iterable[int] = DEFAULT_KS,
    pretrain: str | None = None,
    vectors: Mapping[str, str | Path] | None = None,
    executor: str = "local",
    out: str | Path = "leaderboard",
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Score methods on datasets, store the results, write the pages, and return this run's rows of results.csv."""
    setup, store = make_setup(**options), Store(Path(out))
    registry, vectors = setup.registry(), vectors or {}
    names = registry.select(words(methods))
    if not names and not vectors:
        raise UserError("Nothing to run. Give --methods (names, families or all) or --vectors NAME=FILE.")
    if not words(settings):
        raise UserError("No setting was given. Give warm, cold or both.")
    seed_list, ks = numbers("seeds", seeds, 0), tuple(sorted({*DEFAULT_KS, *numbers("cut-offs", k, 1)}))
    executor = choice("executor", executor, ("local", "ray"))
    specs = setup.specs(words(datasets), words(settings), cold_fraction, candidates, pretrain)
    for name, file in vectors.items():
        if not NAME.fullmatch(name) or name in registry.entries:
            raise UserError(
                f"'{name}' cannot name vectors. Use lower-case letters, digits and '-', and no method's name."
            )
        if len({spec.source for spec in specs}) > 1 and DATASET_PLACEHOLDER not in str(file):
            raise UserError(f"Item ids differ between datasets. Run one, or put {DATASET_PLACEHOLDER} in '{file}'.")

    with Display() as display:
        boards = {}
        for spec in specs:
            display.start(f"reading {spec.source.name}")
            boards[spec] = setup.board(spec)
        for hint in dict.fromkeys(board.facts.incomplete for board in boards.values() if board.facts.incomplete):
            display.say(hint)
        for name in registry.broken.keys() - set(names):
            display.say(f"The plugin '{name}' {registry.broken[name]}")
    cells = method_cells(setup, boards, names, seed_list)
    for name, file in vectors.items():
        for spec, board in boards.items():
            path = Path(str(file).replace(DATASET_PLACEHOLDER, spec.source.name)).expanduser()
            cells.append(vector_cell(setup, spec, board, name, path))
    for cell in cells:
        cell.result.ks = ks

    fill(store, cells, executor)
    write_pages(store)
    return results_frame([(cell.board, cell.result) for cell in cells])
