"""The main job."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from bench.arguments import numbers, words
from bench.evaluate.metrics import DEFAULT_KS
from bench.report.frame import results_frame
from bench.report.ownership import check_output
from bench.report.site import write_pages
from bench.report.standings import few_candidates_warning
from bench.results.records import Board
from bench.results.store import Store, Table, current
from bench.runs.boards import board_of
from bench.runs.experiment import Experiment
from bench.runs.grid import fill, method_cell, vector_cell
from bench.runs.progress import say
from bench.runs.setup import Options, make_setups
from bench.runs.task import make_tasks, remember_partners
from methods.errors import UserError
from methods.registry import NAME

DATASET_PLACEHOLDER = "{dataset}"


def run(
    methods: str | Iterable[str] | None = None,
    datasets: str | Path | Iterable[str | Path] = "demo",
    *,
    settings: str | Iterable[str] = "warm,cold",
    cold_fraction: float | None = None,
    candidates: str | None = None,
    folds: int = 5,
    seeds: int | str | Iterable[int] = 0,
    k: int | str | Iterable[int] = DEFAULT_KS,
    vectors: Mapping[str, str | Path] | None = None,
    out: str | Path = "leaderboard",
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Score methods on datasets, store the results, write the pages, and return this run's rows of results.csv."""
    setups, store, vectors = make_setups(**options), Store(Path(out)), vectors or {}
    setup, registry = setups[0], setups[0].registry
    names = registry.select(words(methods))
    if not names and not vectors:
        raise UserError("Nothing to run. Give --methods (names, families or all) or --vectors NAME=FILE.")
    seed_list, ks = numbers("seeds", seeds, 0), tuple(sorted({*DEFAULT_KS, *numbers("cut-offs", k, 1)}))
    tasks = make_tasks(setup, datasets, settings, cold_fraction, candidates, folds)
    dataset_names = {task.source.name for task in tasks}
    for name, file in vectors.items():
        if not NAME.fullmatch(name) or name in registry.entries:
            raise UserError(
                f"'{name}' cannot name vectors. Use lower-case letters, digits and '-', and no method's name."
            )
        if len(dataset_names) > 1 and DATASET_PLACEHOLDER not in str(file):
            raise UserError(f"Item ids differ between datasets. Run one, or put {DATASET_PLACEHOLDER} in '{file}'.")
    tables = store.tables()
    check_output(store, dataset_names)

    boards = {task: board_of(setup, task) for task in tasks}
    remarks = [f"The plugin '{name}' {problem}" for name, problem in registry.broken.items() if name not in names]
    remarks += [remark for board in boards.values() for remark in _remarks(board, store, tables)]
    for remark in dict.fromkeys(filter(None, remarks)):
        say(remark)

    cells = {}
    for task, board in boards.items():
        for experiment in (
            Experiment(each, task, name, seed) for name in names for each in setups for seed in seed_list
        ):
            cell = method_cell(experiment, board)
            cells[cell.label] = cell  # a listed setting multiplies only its own methods
    for name, file in vectors.items():
        for task, board in boards.items():
            path = Path(str(file).replace(DATASET_PLACEHOLDER, task.source.name)).expanduser()
            cell = vector_cell(setup, task, board, name, path)
            cells[cell.label] = cell
    for cell in cells.values():
        cell.result.ks = ks
    remember_partners(setup, tasks, names)
    fill(setup, store, tables, list(cells.values()))
    write_pages(store)
    return results_frame([(cell.board, cell.result) for cell in cells.values()])


def _remarks(board: Board, store: Store, tables: Sequence[Table]) -> list[str]:
    """What the user should know before the work starts. Raises if another dataset has this one's name."""
    remarks = [board.facts.incomplete, few_candidates_warning(board)]
    for shown in (table.board for table in current(tables) if table.board.dataset == board.dataset):
        other_data = shown.facts.fingerprint != board.facts.fingerprint
        if other_data and shown.origin not in ("", board.origin):
            raise UserError(
                f"'{store.out}' has results for another dataset called '{board.dataset}', from another folder. "
                "Give another --out, or rename your dataset's folder."
            )
        if shown.place == board.place and shown.key != board.key:
            ours, theirs = board.conditions.model_dump(), shown.conditions.model_dump()
            differences = ["data"] * other_data + [name for name in ours if ours[name] != theirs[name]]
            cause = " and ".join(differences).replace("_", " ").replace("protocol", "protocol code") or "data"
            remarks.append(
                f"{board.dataset} {board.conditions.setting}: the results in '{store.out}' differ from this run in "
                f"their {cause}, so they are not comparable. This run replaces them in the overview, and they move to "
                "the end of the dataset's page. To keep them in place, give another --out."
            )
    return remarks
