"""Fills a store with the results of methods x tasks x seeds, doing only what is missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.report.standings import label_of
from bench.results.records import EXTERNAL, Board, Outcome, Result
from bench.results.store import Store, Table, current
from bench.runs.experiment import Experiment
from bench.runs.jobs import Job, Stopped
from bench.runs.progress import say
from bench.runs.scoring import Promise, outcome_of, score, score_file
from bench.runs.setup import Setup
from bench.runs.task import Task, forget_datasets
from bench.vectors import read_vectors
from cirp.files import digest_path
from methods.corpus import Input
from methods.errors import Skip, UserError, explain

NOT_RUN = Outcome(status="failed")


@dataclass
class Cell:
    """A place in the grid: the result to fill in, and the job that gives its outcome or the reason why none can."""

    label: str
    board: Board
    result: Result
    job: Job[Outcome] | Stopped


def method_cell(experiment: Experiment, board: Board) -> Cell:
    setup, method = experiment.setup, experiment.method
    result = Result(method=method, family=EXTERNAL, seed=experiment.seed, key="", outcome=NOT_RUN)
    try:
        plan, offered = experiment.plan, frozenset(map(Input, board.inputs))
        described: dict[str, Any] = {
            "family": plan.entry.family.value,
            "key": plan.key,
            "code": plan.code,
            "config": plan.config,
        }
        described |= {"depends_on": plan.depends_on, "changes": plan.changes, "tuning": setup.tunings.get(method)}
    except (Exception, SystemExit) as error:  # a plugin's own code runs here
        return Cell(experiment.label, board, result, UserError(explain(error)))
    if board.conditions.setting == "cold" and not plan.entry.cold:
        reason = "needs an item's own purchases, which cold items lack"
    else:
        reason = plan.entry.lacks(offered) or plan.unavailable(offered)
    job = Skip(reason) if reason else experiment.job(partial(score, promised=Promise(board.key, plan.depends_on)))
    result = result.model_copy(update=described)
    return Cell(experiment.label + label_of(result).removeprefix(method), board, result, job)


def vector_cell(setup: Setup, task: Task, board: Board, name: str, path: Path) -> Cell:
    if not path.is_file():
        raise UserError(f"There is no vector file '{path}'. Check the path.")
    content, label = digest_path(path)[:12], f"{task.label} {name}"
    about = {"config": {"sha256": content}, "depends_on": {"the file": content}}
    result = Result(method=name, family=EXTERNAL, seed=0, key=content, outcome=NOT_RUN).model_copy(update=about)
    if task.conditions.setting != "warm":
        return Cell(label, board, result, Skip("vectors made elsewhere may have been trained on what is held out"))
    # A bad file is the user's mistake, to be told before anything is run or stored.
    file, catalogue = read_vectors(path), task.trial.catalogue
    file.select(catalogue.item_ids[task.trial.embedded])
    if objection := file.seen.objection(catalogue):
        raise UserError(
            f"{path.name} comes from a model that {objection}, so its score on '{task.source.name}' "
            "would mean nothing. Export it from this dataset with --as-tested."
        )
    work = partial(score_file, task, path.resolve(), Promise(board.key, result.depends_on))
    return Cell(label, board, result, Job(label, work, setup.cache_dir))


def fill(setup: Setup, store: Store, tables: Sequence[Table], cells: Sequence[Cell]) -> None:
    """Give each cell its outcome, and store each as soon as it is known. `tables` are the stored ones."""
    forget_datasets()  # the worker has its own copy
    scores = {_place(each.board, old): old for each in tables for old in each.results if old.outcome.status == "ok"}
    shown = {_place(each.board, old): old for each in current(tables) for old in each.latest()}
    pending: list[tuple[Cell, Job[Outcome]]] = []
    for cell in cells:
        place = _place(cell.board, cell.result)
        if place in scores and not setup.rerun_since and _still_holds(scores[place], cell):
            cell.result = scores[place].model_copy(update={"ks": cell.result.ks})
        elif isinstance(cell.job, Job):
            pending.append((cell, cell.job))
            continue
        else:
            cell.result.outcome = outcome_of(cell.job)
            if isinstance(cell.job, UserError):
                say(f"{cell.label}: failed: {cell.job}")
        if place not in shown or _content(shown[place]) != _content(cell.result):
            cell.result = store.save(cell.board, cell.result)
    _announce(setup, cells, [cell for cell, _ in pending], scores)
    if not pending:
        return
    compared = moved = 0
    with setup.runner() as runner:
        answers = runner.map([job for _, job in pending])
        for done, (position, answer) in enumerate(answers, 1):
            cell, outcome = pending[position][0], outcome_of(answer)
            cell.result = store.save(cell.board, cell.result.model_copy(update={"outcome": outcome}))
            line = f"{outcome.status}: {answer}"
            if outcome.status == "ok":
                line = f"R@20 {_recall(cell.result):.4f} in {outcome.seconds:.1f} s"
                if old := scores.get(_place(cell.board, cell.result)):
                    change = _recall(cell.result) - _recall(old)
                    compared, moved = compared + 1, moved + bool(change)
                    line += f" ({change:+.4f} from the stored score)" if change else " (as stored)"
            say(f"[{done}/{len(pending)}] {cell.label}: {line}")
    if compared:
        say(f"R@20 differs from the stored score in {moved} of {compared} results that were made again.")


def _place(board: Board, result: Result) -> tuple[str | int, ...]:
    return board.dataset, board.key, result.method, result.variant, result.seed


def _content(result: Result) -> str:
    return result.model_dump_json(exclude={"asked_at"})


def _recall(result: Result) -> float:
    return float(result.outcome.ranks.recall(20).mean())


def _still_holds(old: Result, cell: Cell) -> bool:
    """Where weights cannot be had just now, their revision is unknown, and all else must be the same."""
    if isinstance(cell.job, Skip):
        return cell.result.depends_on.items() <= old.depends_on.items()
    return old.key == cell.result.key


def _announce(
    setup: Setup, cells: Sequence[Cell], pending: Sequence[Cell], scores: dict[tuple[str | int, ...], Result]
) -> None:
    """Say how much there is to do, and why any stored result is made again."""
    reused = sum(cell.result.outcome.status == "ok" for cell in cells)
    if reused and not pending:
        say(f"Every result is stored already ({reused}), so nothing is computed. Give --rerun to make them again.")
    elif reused:
        say(f"Results: {reused} stored already, {len(pending)} to run.")
    reasons = []
    for cell in pending:
        if (old := scores.get(_place(cell.board, cell.result))) and not setup.rerun_since:
            was, now = old.depends_on, cell.result.depends_on
            changed = [part for part in now | was if was.get(part) != now.get(part)]
            reasons.append(f"{cell.result.method} runs again, because of a change in {' and '.join(changed)}.")
    for reason in dict.fromkeys(reasons):
        say(reason)
