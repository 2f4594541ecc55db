"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from typing import Self

LOG_SECONDS = 20


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Display:
    """The stages of one piece of work. The process that does the work draws them."""

    def __init__(self, label: str) -> None:
        from rich import progress  # a command that answers from the cache draws nothing
        from rich.console import Console

        console, text = Console(stderr=True), progress.TextColumn("{task.description}", markup=False)
        columns = text, progress.BarColumn(), progress.TaskProgressColumn()
        times = progress.TimeElapsedColumn(), progress.TimeRemainingColumn()
        self._bars = progress.Progress(
            *columns, *times, console=console, transient=True, disable=not console.is_terminal
        )
        self._stage = self._bars.add_task(label, total=None)
        self._label, self._description = label, ""
        self._began = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
            self._bars.console.show_cursor()  # a worker that is killed could not show it again
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def report(self, description: str, done: int, total: int) -> None:
        now = time.monotonic()
        if description != self._description or not done:
            self._description, self._began, self._logged = description, now, now
            self._bars.reset(self._stage, description=f"{self._label}: {description}", total=total)
        self._bars.update(self._stage, completed=done)
        if self._bars.disable and 0 < done < total and now - self._logged > LOG_SECONDS:
            self._logged = now
            left = (now - self._began) * (total - done) / done
            say(f"  {self._label}: {description} {done}/{total}, about {left:.0f} s left")
