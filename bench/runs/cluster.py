"""Tasks on a Ray cluster. All machines must see the data, plugins and cache under the same paths."""

import logging
import os
import secrets
import site
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from bench.runs.prepare import forget_datasets
from bench.runs.progress import Display
from bench.runs.records import Outcome
from bench.runs.task import Task, execute, unscored

RETRIES = 2
TOKEN = secrets.token_hex(32)
"""Ray reads its token once in a process, so each cluster that we start must have the same."""
_last_run = ""


class RayExecutor:
    """Joins the cluster that the caller has joined or that `RAY_ADDRESS` names, or else starts a private one."""

    def __init__(self, devices: int) -> None:
        self._cleanup, self._run = ExitStack(), uuid.uuid4().hex
        own_cluster = not os.environ.get("RAY_ADDRESS")
        with patch.dict(os.environ, self._private_environment() if own_cluster else {}):
            import ray

            if not ray.is_initialized():
                local = {"address": "local", "include_dashboard": False} if own_cluster else {}
                ray.init(logging_level=logging.ERROR, **local)
                self._cleanup.callback(ray.shutdown)
        resources = ray.cluster_resources()
        gpus = devices if resources.get("GPU") else 0
        cpus = float(os.environ.get("BENCH_TASK_CPUS", devices))
        self.slots = max(int(resources["GPU"] // gpus if gpus else resources.get("CPU", 1) // cpus), 1)
        self._remote = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES)(_execute)

    def run(self, tasks: Sequence[Task], display: Display) -> Iterator[tuple[int, Outcome]]:
        import ray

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
        self._cleanup.close()

    def _private_environment(self) -> dict[str, str]:
        """Keeps a cluster that we start on loopback, and off the network.

        Even with usage statistics off, Ray asks cloud metadata services where it runs, unless the home folder holds
        a cluster config. So it starts in a home of its own, and tasks get the real one back.
        """
        home = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        return {
            "HOME": home,
            "BENCH_REAL_HOME": str(Path.home()),
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", TOKEN),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this means loopback on every system
        }


def _execute(task: Task, run: str) -> Outcome:
    global _last_run
    if real_home := os.environ.get("BENCH_REAL_HOME"):
        os.environ["HOME"] = real_home
    if run != _last_run:  # a worker may outlive a run, and the files may have changed since
        forget_datasets()
        _last_run = run
    return execute(task, lambda *_: None)
