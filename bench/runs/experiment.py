"""An experiment: one method on one task, with one seed. Every command reaches its model through this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Unpack

from bench.protocol.trial import Trial
from bench.runs.jobs import Job
from bench.runs.setup import Options, Setup, make_setup
from bench.runs.task import Task, make_tasks
from methods.cache import Cache
from methods.context import Report
from methods.model import Model, TrainingData
from methods.plan import Plan


@dataclass(frozen=True)
class Experiment:
    setup: Setup
    task: Task
    method: str
    seed: int = 0

    @classmethod
    def warm(cls, method: str, dataset: str | Path, seed: int = 0, **options: Unpack[Options]) -> Experiment:
        """The experiment that `run` scores in the warm setting."""
        setup = make_setup(**options)
        method = setup.registry[method.lower()].name
        return cls(setup, make_tasks(setup, [dataset], as_run_of=method, for_tables=False)[0], method, seed)

    @property
    def plan(self) -> Plan:
        return self.setup.plan(self.method)

    @property
    def label(self) -> str:
        return f"{self.task.label} {self.method}" + f" seed {self.seed}" * bool(self.seed)

    @property
    def gpus(self) -> int:
        if self.setup.device.kind != "cuda":
            return 0
        return min(max(plan.method.max_gpus for plan in self.plan.family_tree), self.setup.device.count)

    def job[T](self, work: Callable[[Experiment, Report], T]) -> Job[T]:
        """`work` on this experiment, for a runner."""
        return Job(self.label, partial(work, self), self.setup.cache_dir, self.gpus)

    def do[T](self, work: Callable[[Experiment, Report], T]) -> T:
        with self.setup.runner() as runner:
            return runner.call(self.job(work))

    def model(self, report: Report, data: TrainingData | None = None) -> Model:
        """The model, trained on the task's data or on `data`. Only a job calls this."""
        setup = self.setup
        device = setup.device if self.gpus or not setup.on_ray else replace(setup.device, kind="cpu")
        # On a cluster, a task that waited for another's work would keep its GPU from everyone.
        cache = Cache(setup.cache_dir, setup.rerun_since, waits=not (setup.on_ray and self.gpus))

        own = lru_cache(lambda: training_data(self.task.trial))

        def data_for(plan: Plan) -> TrainingData:
            """Folds differ in their logs alone, so a method that reads no log is fitted once."""
            if data and (plan.reads_log or not self.task.conditions.folds):
                return data
            return own()

        return Model(self.plan, data_for, self.seed, device, cache, report)


def training_data(trial: Trial) -> TrainingData:
    return TrainingData(trial.corpus, trial.corpus_key, trial.validator)


def model_of(method: str, dataset: str | Path, seed: int = 0, **options: Unpack[Options]) -> Model:
    """The model that `run` scores in the warm setting, in this process: for tests and benchmarks."""
    return Experiment.warm(method, dataset, seed, **options).model(lambda *_: None)
