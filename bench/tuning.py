"""Choosing a method's settings on validation queries from the log."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import tomli_w

from bench.runs.executors import open_executor
from bench.runs.progress import Display
from bench.runs.records import Tuning
from bench.runs.setup import TUNING_TABLE, Options, make_setup
from bench.runs.store import write_file
from bench.runs.task import Task
from methods.errors import UserError
from methods.method import Range, SearchSpace
from methods.storage import digest

if TYPE_CHECKING:
    import optuna

OBJECTIVE = "ndcg@20"


def validate(
    method: str, dataset: str | Path, *, unlogged: float = 0, seed: int = 0, **options: Unpack[Options]
) -> dict[str, float]:
    """A method's metrics on validation queries, and the seconds that it took. No test bundle is scored.

    Every validation target has been bought. To see how new products fare, hide the purchases of the share `unlogged`.
    """
    if not 0 <= unlogged <= 1:
        raise UserError(f"`unlogged` is {unlogged}. Give a share from 0 to 1.")
    setup = make_setup(**options)
    (spec,) = setup.specs([dataset])
    task = Task(setup, spec, setup.registry()[method].name, seed, on_validation=True, unlogged=unlogged)
    with Display() as display, open_executor("local", setup.devices) as executor:
        ((_, outcome),) = executor.run([task], display)
    if outcome.status != "ok":
        raise UserError(f"{task.label}: {outcome.status}: {outcome.reason}")
    return {**outcome.ranks.means(), "queries": len(outcome.ranks.above), "seconds": outcome.seconds}


def tune(
    method: str,
    dataset: str | Path,
    *,
    trials: int = 20,
    to: str | Path = "tuned.toml",
    seed: int = 0,
    executor: str = "local",
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Search the method's space until `trials` have finished, counting earlier calls. Write and return the best.

    The first trial has the profile's settings, and settings given in `overrides` stay fixed.
    """
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
    from optuna.trial import TrialState

    setup, to = make_setup(**options), Path(to)
    plan, fixed = setup.plan(setup.registry(), method), setup.overrides.get(method, {})
    space = {name: values for name, values in plan.method.search_space.items() if name not in fixed}
    if not space:
        raise UserError(f"'{method}' has no settings left to tune. A method declares them in its `search_space`.")
    if trials < 1:
        raise UserError(f"The number of trials is {trials}. Give 1 or more.")
    kept = _existing_config(to)
    (spec,) = setup.specs([dataset])
    journal = setup.cache_dir / "tuning" / f"{method}-{digest(plan.key, setup.board(spec).key, seed, list(space))}.log"
    journal.parent.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal))))
    study = optuna.create_study(storage=storage, study_name=method, direction="maximize", load_if_exists=True)
    # A resumed search must not draw its first points again.
    study.sampler = optuna.samplers.TPESampler(seed=(seed + len(study.trials)) % 2**32)

    def finished() -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.FAIL))

    reason = "earlier trials failed"
    with Display(trials - len(finished())) as display, open_executor(executor, setup.devices) as pool:
        while (left := trials - len(finished())) > 0:
            batch = [study.ask() for _ in range(min(left, pool.slots))]
            tasks = []
            for trial in batch:
                chosen = _suggest(trial, space) if finished() or trial is not batch[0] else {}
                trial.set_user_attr("settings", chosen)
                tried = replace(setup, overrides={**setup.overrides, method: {**fixed, **chosen}})
                tasks.append(Task(tried, spec, method, seed, on_validation=True))
            for position, outcome in pool.run(tasks, display):
                trial, reason = batch[position], outcome.reason
                if outcome.status == "skipped":
                    raise UserError(f"'{method}' cannot be tuned on {spec.source.name}: {reason}.")
                trial.set_user_attr("seconds", outcome.seconds)
                score = outcome.ranks.means()[OBJECTIVE] if outcome.status == "ok" else None
                study.tell(trial, score, TrialState.FAIL if score is None else TrialState.COMPLETE)
                verdict = f"failed: {reason}" if score is None else f"validation N@20 {score:.4f}"
                display.finish(f"trial {len(finished())}: {verdict} with {trial.user_attrs['settings'] or 'defaults'}")
    if not any(trial.state is TrialState.COMPLETE for trial in finished()):
        raise UserError(f"Every trial of '{method}' failed: {reason}")

    best = {**fixed, **study.best_trial.user_attrs["settings"]}
    seconds = round(sum(trial.user_attrs["seconds"] for trial in finished()), 1)
    budget = Tuning(dataset=spec.source.name, trials=len(finished()), seconds=seconds, validation_ndcg=study.best_value)
    budgets = {**kept.get(TUNING_TABLE, {}), method: budget.model_dump()}
    write_file(to, tomli_w.dumps({**kept, **setup.overrides, method: best, TUNING_TABLE: budgets}))
    return best


def _existing_config(path: Path) -> dict[str, Any]:
    """Other methods' tables in the target file are kept."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError:
        raise UserError(f"{path} exists and is not a config file. Choose another name with --to.") from None


def _suggest(trial: "optuna.Trial", space: SearchSpace) -> Mapping[str, Any]:
    for name, values in space.items():
        if not isinstance(values, Range):
            trial.suggest_categorical(name, list(values))
        elif isinstance(values.low, int) and isinstance(values.high, int):
            trial.suggest_int(name, values.low, values.high, log=values.log)
        else:
            trial.suggest_float(name, values.low, values.high, log=values.log)
    return trial.params
