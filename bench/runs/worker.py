"""Jobs in one worker process on this machine."""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from bench.runs.environment import calm_torch
from bench.runs.jobs import Job, Runner, Stopped
from methods.errors import UserError

WATCH_SECONDS = 0.2


class Worker(Runner):
    """One process serves job after job, so that libraries are imported once. It starts with the first job."""

    def __init__(self, time_limit: float | None = None, environment: Mapping[str, str] | None = None) -> None:
        self._time_limit = time_limit
        self._environment = {
            # loky replaces a worker that has grown by 300 MB, which importing torch alone does.
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
            "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),  # fewer page faults
            # After a product, NumPy's threads spin for 2 to this power cycles. The usual 28 slows the next step.
            "OPENBLAS_THREAD_TIMEOUT": os.environ.get("OPENBLAS_THREAD_TIMEOUT", "16"),
            **(environment or {}),
        }
        self._pool: ProcessPoolExecutor | None = None

    def map[T](self, jobs: Sequence[Job[T]]) -> Iterator[tuple[int, T | Stopped]]:
        for position, job in enumerate(jobs):
            answer = self._attempt(job)
            if isinstance(answer, UserError):
                self.close()  # the job may have left the process in any state
            yield position, answer

    def close(self) -> None:
        """End the worker, and all that it has started."""
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _attempt[T](self, job: Job[T]) -> T | Stopped:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, initializer=_settle_in, initargs=(os.getpid(),), env=self._environment)
        try:
            return self._pool.submit(job.attempt).result(self._time_limit)
        except TimeoutError:
            return UserError(f"it ran past the time limit of {self._time_limit:g} s")
        except BrokenProcessPool as error:
            ending = re.search(r"{(\w+)\((-?\d+)\)}", str(error))  # such as {SIGKILL(-9)} or {EXIT(3)}
            if ending is None:
                return UserError(f"its process could not take the job ({error})")
            hint = ", as happens when memory runs out" * (ending[1] == "SIGKILL")
            how = f"was ended by {ending[1]}{hint}" if int(ending[2]) < 0 else f"exited with code {ending[2]}"
            return UserError(f"its process {how}")


def _settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    os.dup2(2, 1)  # standard output is for the command's answer, whatever a method prints
    sys.stdout = sys.stderr
    # For methods that start processes. Only a forked one has a plugin file's code.
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork", force=True)
        os.register_at_fork(after_in_child=_use_one_torch_thread)
    else:
        multiprocessing.set_start_method(None, force=True)  # the platform's default, and not loky's
    calm_torch()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _use_one_torch_thread() -> None:
    """A forked process lacks the threads that an earlier method started, and torch would wait for them forever."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its worker."""
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(0)
