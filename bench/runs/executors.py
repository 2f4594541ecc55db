"""Where tasks run: in one local worker process, or on a Ray cluster."""

import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, Protocol

from bench.runs import worker
from bench.runs.cluster import RayExecutor
from bench.runs.progress import Display
from bench.runs.records import Outcome
from bench.runs.setup import choice
from bench.runs.task import Task, unscored
from methods.errors import UserError


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def run(self, tasks: Sequence[Task], display: Display) -> Iterator[tuple[int, Outcome]]:
        """Each task's position and outcome, as they finish."""

    def close(self) -> None: ...


@contextmanager
def open_executor(name: str, devices: int) -> Iterator[Executor]:
    executor: Executor = LocalExecutor()
    if choice("executor", name, ("local", "ray")) == "ray":
        if find_spec("ray") is None:
            raise UserError("The Ray executor needs Ray. Install it with `pip install ray`.")
        executor = RayExecutor(devices)
    try:
        yield executor
    finally:
        executor.close()


class LocalExecutor:
    """One worker serves task after task, so libraries are imported once. A crash costs only the task at hand."""

    slots = 1

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, tasks: Sequence[Task], display: Display) -> Iterator[tuple[int, Outcome]]:
        for position, task in enumerate(tasks):
            display.start(task.label)
            outcome = self._ask(task, display)
            if outcome.status == "failed":
                self.close()  # it may have left the process in any state
            yield position, outcome

    def close(self) -> None:
        if process := self._process:
            self._process = None
            for pipe in (process.stdin, process.stdout):
                with suppress(OSError):
                    pipe.close()  # type: ignore[union-attr]
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            process.kill()
            process.wait()

    def _ask(self, task: Task, display: Display) -> Outcome:
        messages: list[Any] = [task]
        if self._process is None:
            # -P keeps this file's folder, with its setup.py and the like, off the module path.
            command = [sys.executable, "-P", worker.__file__]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            messages.insert(0, sys.path)
        process = self._process
        assert process.stdin and process.stdout
        try:
            process.stdin.write(b"".join(map(pickle.dumps, messages)))
            process.stdin.flush()
            while not isinstance(answer := pickle.load(process.stdout), Outcome):
                display.report(*answer)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return unscored("failed", _death(process.wait()))
        return answer


def _death(code: int) -> str:
    if code >= 0:
        return f"its process exited with code {code}"
    hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
    return f"its process was ended by {signal.Signals(-code).name}{hint}"
