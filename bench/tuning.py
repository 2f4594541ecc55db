"""Choosing a method's settings on validation queries from the log."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from bench.results.records import Tuning
from bench.results.store import write_file
from bench.runs.boards import board_of
from bench.runs.experiment import Experiment
from bench.runs.overrides import TUNING_TABLE, config_text
from bench.runs.progress import say
from bench.runs.scoring import outcome_of, score_validation
from bench.runs.setup import Options
from methods.cache import Cache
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
    outcome = Experiment.warm(method, dataset, seed, **options).do(partial(score_validation, unlogged=unlogged))
    return {**outcome.ranks.means(), "queries": len(outcome.ranks.above), "seconds": outcome.seconds}


def tune(
    method: str,
    dataset: str | Path,
    *,
    trials: int = 20,
    to: str | Path = "tuned.toml",
    seed: int = 0,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Search the method's space until `trials` have finished, counting earlier calls. Write and return the best.

    The first trial has the profile's settings, and settings given in `overrides` stay fixed.
    """
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
    from optuna.trial import TrialState

    experiment, to = Experiment.warm(method, dataset, seed, **options), Path(to)
    setup, plan, dataset_name = experiment.setup, experiment.plan, experiment.task.source.name
    method, fixed = plan.name, setup.overrides.get(plan.name, {})
    space = {name: values for name, values in plan.method.search_space.items() if name not in fixed}
    if not space:
        raise UserError(f"'{method}' has no settings left to tune. A method declares them in its `search_space`.")
    if trials < 1:
        raise UserError(f"The number of trials is {trials}. Give 1 or more.")
    kept = _existing_config(to)
    search = digest(plan.key, board_of(setup, experiment.task).key, seed, list(space))
    journal = Cache(setup.cache_dir).folder("tuning", f"{method}-{search}") / "trials.log"
    if setup.rerun_since:
        journal.unlink(missing_ok=True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal))))
    study = optuna.create_study(storage=storage, study_name=method, direction="maximize", load_if_exists=True)
    # A resumed search must not draw its first points again.
    study.sampler = optuna.samplers.TPESampler(seed=(seed + len(study.trials)) % 2**32)

    def finished() -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.FAIL))

    reason = "earlier trials failed"
    with setup.runner() as runner:
        while (left := trials - len(finished())) > 0:
            batch = [study.ask() for _ in range(min(left, runner.slots(experiment.gpus)))]
            jobs = []
            for trial in batch:
                chosen = _suggest(trial, space) if finished() or trial is not batch[0] else {}
                trial.set_user_attr("settings", chosen)
                jobs.append(replace(experiment, setup=setup.with_settings(method, **chosen)).job(score_validation))
            for position, answer in runner.map(jobs):
                trial, outcome = batch[position], outcome_of(answer)
                reason = outcome.reason
                if outcome.status == "skipped":
                    raise UserError(f"'{method}' cannot be tuned on {dataset_name}: {reason}.")
                trial.set_user_attr("seconds", outcome.seconds)
                score = outcome.ranks.means()[OBJECTIVE] if outcome.status == "ok" else None
                study.tell(trial, score, TrialState.FAIL if score is None else TrialState.COMPLETE)
                verdict = f"failed: {reason}" if score is None else f"validation N@20 {score:.4f}"
                say(f"trial {len(finished())} of {trials}: {verdict} with {trial.user_attrs['settings'] or 'defaults'}")
    if not any(trial.state is TrialState.COMPLETE for trial in finished()):
        raise UserError(f"Every trial of '{method}' failed: {reason}")

    best = {**fixed, **study.best_trial.user_attrs["settings"]}
    seconds = round(sum(trial.user_attrs["seconds"] for trial in finished()), 1)
    budget = Tuning(dataset=dataset_name, trials=len(finished()), seconds=seconds, validation_ndcg=study.best_value)
    budgets = {**kept.get(TUNING_TABLE, {}), method: budget.model_dump()}
    write_file(to, config_text({**kept, **setup.overrides, method: best, TUNING_TABLE: budgets}))
    return best


def _existing_config(path: Path) -> dict[str, Any]:
    """Other methods' tables in the target file are kept."""
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        return {name: dict(table) for name, table in tables.items()}
    except ValueError, TypeError:
        raise UserError(f"{path} exists and is not a config file. Choose another name with --to.") from None


def _suggest(trial: optuna.Trial, space: SearchSpace) -> Mapping[str, Any]:
    for name, values in space.items():
        if not isinstance(values, Range):
            trial.suggest_categorical(name, list(values))
        elif isinstance(values.low, int) and isinstance(values.high, int):
            trial.suggest_int(name, values.low, values.high, log=values.log)
        else:
            trial.suggest_float(name, values.low, values.high, log=values.log)
    return trial.params
