"""Fills a store with the results of methods x trials x seeds, doing only what is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.protocol import trial as protocol
from bench.runs.executors import open_executor
from bench.runs.prepare import TrialSpec, forget_datasets, load_trial
from bench.runs.progress import Display
from bench.runs.records import EXTERNAL, Board, Outcome, Result
from bench.runs.setup import Setup
from bench.runs.store import Store, current
from bench.runs.task import Task, unscored
from bench.vectors import read_vectors
from cirp.files import digest_path
from methods.corpus import Input
from methods.errors import UserError
from methods.fingerprint import code_digest
from methods.plan import Plan
from methods.storage import digest

NOT_RUN = Outcome(status="failed")


@dataclass
class Cell:
    """A place in the grid, and the result that fills it."""

    task: Task
    board: Board
    result: Result
    plan: Plan | None = None
    verdict: Outcome | None = None
    """The outcome, where it is known without running anything."""


def method_cells(
    setup: Setup, boards: Mapping[TrialSpec, Board], methods: Sequence[str], seeds: Sequence[int]
) -> list[Cell]:
    registry, protocol_code = setup.registry(), code_digest(protocol.__name__)
    plans = {name: setup.plan(registry, name) for name in methods if name not in registry.broken}
    cells = []
    for spec, board in boards.items():
        for name in sorted(methods, key=lambda name: len(_ancestors(plans[name])) if name in plans else 0):
            for seed in seeds:
                if (plan := plans.get(name)) is None:
                    result = Result(method=name, family=EXTERNAL, seed=seed, key="", outcome=NOT_RUN)
                    verdict = unscored("failed", f"the plugin {registry.broken[name]}")
                    cells.append(Cell(Task(setup, spec, name, seed), board, result, verdict=verdict))
                    continue
                result = Result(
                    method=name,
                    family=plan.entry.family.value,
                    seed=seed,
                    key=digest(plan.key, protocol_code),
                    code=plan.code,
                    config=plan.config,
                    changes=plan.changes,
                    tuning=setup.tunings.get(name),
                    outcome=NOT_RUN,
                )
                task = Task(setup, spec, name, seed, after=_ancestors(plan))
                cells.append(Cell(task, board, result, plan, _why_not(plan, board)))
    return cells


def vector_cell(setup: Setup, spec: TrialSpec, board: Board, name: str, path: Path) -> Cell:
    if not path.is_file():
        raise UserError(f"There is no vector file '{path}'. Check the path.")
    content = digest_path(path)[:12]
    key = digest(content, code_digest(protocol.__name__))
    result = Result(method=name, family=EXTERNAL, seed=0, key=key, config={"sha256": content}, outcome=NOT_RUN)
    cold = unscored("skipped", "vectors made elsewhere may have been trained on the cold items")
    task = Task(setup, spec, name, vectors=path.resolve())
    return Cell(task, board, result, verdict=cold if spec.footing.setting == "cold" else None)


def fill(store: Store, cells: Sequence[Cell], executor_name: str) -> None:
    """Give each cell its result, and store each as soon as it is known."""
    tables = store.tables()
    stored = {_identity(table.board, result): result for table in tables for result in _scores_last(table.results)}
    shown = {_identity(table.board, result) for table in current(tables) for result in table.latest()}
    known, pending = [], []
    for cell in cells:
        old = stored.get(_identity(cell.board, cell.result))
        if old and old.outcome.status == "ok":
            outcome: Outcome | None = old.outcome
        else:
            outcome = cell.verdict
        if outcome is None:
            pending.append(cell)
            _check_vectors(cell.task)
        else:
            cell.result = cell.result.model_copy(update={"outcome": outcome, "asked_at": old.asked_at if old else 0})
            unchanged = old is not None and old.model_dump_json() == cell.result.model_dump_json()
            known.append((cell, unchanged and _identity(cell.board, cell.result) in shown))
    forget_datasets()  # the worker has its own copy

    for board in {(cell.board.dataset, cell.board.key): cell.board for cell in cells}.values():
        store.save_board(board)
    for cell, up_to_date in known:
        if not up_to_date:
            cell.result = store.save(cell.board, cell.result)
    with Display(len(pending)) as display:
        for cell, _ in known:
            if cell.result.outcome.status == "failed":
                display.say(_line(cell))
        if reused := sum(cell.result.outcome.status == "ok" for cell, _ in known):
            display.say(f"{reused} results are stored already; {len(pending)} to run.")
        if pending:
            with open_executor(executor_name, pending[0].task.setup.devices) as executor:
                for position, outcome in executor.run([cell.task for cell in pending], display):
                    cell = pending[position]
                    cell.result = store.save(cell.board, cell.result.model_copy(update={"outcome": outcome}))
                    display.finish(_line(cell))


def _identity(board: Board, result: Result) -> tuple[str | int, ...]:
    return board.dataset, board.key, result.method, result.variant, result.seed, result.key


def _scores_last(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.outcome.status == "ok")


def _ancestors(plan: Plan) -> tuple[str, ...]:
    return tuple(name for other in plan.prerequisites.values() for name in (other.name, *_ancestors(other)))


def _why_not(plan: Plan, board: Board) -> Outcome | None:
    if board.footing.setting == "cold" and not plan.entry.cold:
        return unscored("skipped", "needs an item's own purchases, which cold items lack")
    offered = frozenset(map(Input, board.inputs))
    reason = plan.entry.lacks(offered) or plan.unavailable(offered)
    return unscored("skipped", reason) if reason else None


def _check_vectors(task: Task) -> None:
    """A bad vector file is the user's mistake, to be told before anything is run or stored."""
    if task.vectors:
        trial = load_trial(task.spec)
        read_vectors(task.vectors).select(trial.catalogue.item_ids[trial.embedded])


def _line(cell: Cell) -> str:
    outcome, task = cell.result.outcome, cell.task
    if outcome.status == "ok":
        return f"{task.label}: R@20 {outcome.ranks.recall(20).mean():.4f} in {outcome.seconds:.1f} s"
    trace = f" (details in {task.log_file})" if outcome.status == "failed" and task.log_file.exists() else ""
    return f"{task.label}: {outcome.status}: {outcome.reason}{trace}"
