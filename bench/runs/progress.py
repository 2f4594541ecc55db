"""Progress on standard error: bars on a terminal, and an occasional line in a log."""

import time
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

LOG_SECONDS = 20


class Display:
    def __init__(self, total: int = 0) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._overall = self._bars.add_task("", total=total, visible=total > 1)
        self._stage = self._bars.add_task("", total=None, visible=False)
        self._label, self._description = "", ""
        self._began = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._bars.stop()

    def say(self, line: str) -> None:
        self._console.print(line)

    def start(self, label: str) -> None:
        self._label, self._description = label, ""
        self._bars.update(self._overall, description="all tasks")
        self._bars.reset(self._stage, description=label, visible=True)

    def report(self, description: str, done: int, total: int) -> None:
        now = time.monotonic()
        if description != self._description or not done:
            self._description, self._began, self._logged = description, now, now
            self._bars.reset(self._stage, description=f"{self._label}: {description}", total=total, visible=True)
        self._bars.update(self._stage, completed=done)
        if not self._console.is_terminal and 0 < done < total and now - self._logged > LOG_SECONDS:
            self._logged = now
            left = (now - self._began) * (total - done) / done
            self.say(f"  {self._label}: {description} {done}/{total}, about {left:.0f} s left")

    def finish(self, line: str) -> None:
        self._bars.advance(self._overall)
        self.say(line)
