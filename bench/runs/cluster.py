"""Jobs on a Ray cluster. All machines must see the data, plugins and cache under the same paths."""

import logging
import os
import secrets
import site
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.runs.environment import calm_torch
from bench.runs.jobs import Job, Runner, Stopped
from bench.runs.worker import Worker
from methods.cache import Busy
from methods.errors import UserError

RETRIES = 2
BUSY_SECONDS = 3
TOKEN = secrets.token_hex(32)
"""Ray reads its token once in a process, so each cluster that we start must have the same."""


def joins_cluster() -> bool:
    """Whether `RAY_ADDRESS` names a cluster, or the caller has joined one. If not, a private one is started."""
    return bool(os.environ.get("RAY_ADDRESS") or ("ray" in sys.modules and sys.modules["ray"].is_initialized()))


class Cluster(Runner):
    def __init__(self, cpus: int = 1, time_limit: float | None = None) -> None:
        from unittest.mock import patch  # slow to import, and most commands use no cluster

        if find_spec("ray") is None:
            raise UserError("The Ray executor needs Ray. Install it with `pip install ray`.")
        self._cleanup, private = ExitStack(), not joins_cluster()
        self._cpus, self._time_limit = float(os.environ.get("BENCH_TASK_CPUS", cpus)), time_limit
        with patch.dict(os.environ, self._private_environment() if private else {}):
            import ray

            if not ray.is_initialized():
                local = {"address": "local", "include_dashboard": False} if private else {}
                ray.init(logging_level=logging.ERROR, **local)
                self._cleanup.callback(ray.shutdown)
        self._nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]

    @property
    def has_gpus(self) -> bool:
        return any(node.get("GPU") for node in self._nodes)

    def slots(self, gpus: int) -> int:
        request = {kind: amount for kind, amount in (("CPU", self._cpus), ("GPU", gpus)) if amount}
        slots = sum(int(min(node.get(kind, 0) // amount for kind, amount in request.items())) for node in self._nodes)
        if not slots:  # Ray would wait for ever
            raise UserError(
                f"A task needs {self._cpus:g} CPUs and {gpus} GPUs, and no node of the cluster has that many. "
                "Lower --devices or BENCH_TASK_CPUS, or start a larger node first."
            )
        return slots

    def map[T](self, jobs: Sequence[Job[T]]) -> Iterator[tuple[int, T | Stopped]]:
        import ray

        for gpus in {job.gpus for job in jobs}:
            self.slots(gpus)
        # With one call for each process, no task meets the datasets or the plugin code that an earlier one loaded.
        remote = ray.remote(num_cpus=self._cpus, max_retries=RETRIES, max_calls=1)(_attempt)
        waiting, running = list(range(len(jobs))), dict[Any, int]()
        while waiting or running:
            for position in waiting:
                job = jobs[position]
                running[remote.options(num_gpus=job.gpus).remote(job, self._time_limit)] = position
            waiting = []
            (finished,), _ = ray.wait(list(running))
            try:
                answer = ray.get(finished)
            except ray.exceptions.RayError as error:
                answer = UserError(f"its Ray task could not finish ({type(error).__name__})")
            if isinstance(answer, OSError):
                raise answer
            if isinstance(answer, Busy):  # it has given its GPU back, and queues again
                waiting.append(running.pop(finished))
                time.sleep(BUSY_SECONDS)
            else:
                yield running.pop(finished), answer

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


def _attempt[T](job: Job[T], time_limit: float | None) -> T | Stopped | Busy | OSError:
    if real_home := os.environ.get("BENCH_REAL_HOME"):
        os.environ["HOME"] = real_home
    calm_torch()
    try:
        if time_limit is None:
            return job.attempt()
        with closing(Worker(time_limit)) as worker:  # only another process can be stopped at any moment
            ((_, answer),) = worker.map([job])
            return answer
    except (Busy, OSError) as error:
        return error
