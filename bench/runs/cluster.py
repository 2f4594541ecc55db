"""Tasks on a Ray cluster. All machines must see the data, plugins and cache under the same paths."""

import logging
import os
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import ray

from bench.runs.prepare import forget_datasets
from bench.runs.progress import Display
from bench.runs.records import Outcome
from bench.runs.task import Task, execute, unscored

RETRIES = 2
_last_run = ""


class RayExecutor:
    """Joins the cluster that `RAY_ADDRESS` names, or else starts one on this machine."""

    def __init__(self, devices: int) -> None:
        self._started = not ray.is_initialized()
        if self._started:
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            local = {} if os.environ.get("RAY_ADDRESS") else {"include_dashboard": False}
            ray.init(logging_level=logging.ERROR, **local)
        resources = ray.cluster_resources()
        gpus = devices if resources.get("GPU") else 0
        cpus = float(os.environ.get("BENCH_TASK_CPUS", devices))
        self.slots = max(int(resources["GPU"] // gpus if gpus else resources.get("CPU", 1) // cpus), 1)
        self._remote = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES)(_execute)
        self._run = uuid.uuid4().hex

    def run(self, tasks: Sequence[Task], display: Display) -> Iterator[tuple[int, Outcome]]:
        waiting = dict(enumerate(tasks))
        running: dict[Any, int] = {}
        while waiting or running:
            unfinished = {(tasks[at].spec, tasks[at].seed, tasks[at].method) for at in (*waiting, *running.values())}
            for position, task in list(waiting.items()):
                if not any((task.spec, task.seed, method) in unfinished for method in task.after):
                    running[self._remote.remote(waiting.pop(position), self._run)] = position
            display.start(f"{len(running)} tasks on the cluster")
            (finished,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(finished)
            except ray.exceptions.RayError as error:
                outcome = unscored("failed", f"its Ray task could not finish ({type(error).__name__})")
            yield running.pop(finished), outcome

    def close(self) -> None:
        if self._started:
            ray.shutdown()


def _execute(task: Task, run: str) -> Outcome:
    global _last_run
    if run != _last_run:  # a worker may outlive a run, and the files may have changed since
        forget_datasets()
        _last_run = run
    return execute(task, lambda *_: None)
