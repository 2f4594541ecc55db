"""A piece of work for another process, and what may come back from it."""

import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.runs.progress import Display
from cirp.files import NO_ROOM, atomic_path
from methods.cache import Cache
from methods.context import Report
from methods.errors import Skip, UserError, explain
from methods.storage import digest

Stopped = Skip | UserError
LOCAL_PATH = re.compile(r"(?<![\w.:/])(?:[A-Za-z]:\\|/)(?:[^\s/\\'\":]+[/\\])+")


@dataclass(frozen=True)
class Job[T]:
    label: str
    work: Callable[[Report], T]
    cache_dir: Path
    gpus: int = 0

    def attempt(self) -> T | Stopped:
        """The work's answer, or why there is none. Only a full disk is raised, since it would stop every job."""
        try:
            with Display(self.label) as display:
                return self.work(display.report)
        except (Skip, UserError) as error:
            return error
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise OSError(error.errno, error.strerror, error.filename or str(self.cache_dir)) from None
            return UserError(explain(error) + self._logged())

    def _logged(self) -> str:
        with suppress(OSError):
            path = Cache(self.cache_dir).folder("failures", digest(self.label)) / "traceback.txt"
            with atomic_path(path) as scratch:
                scratch.write_text(traceback.format_exc(), "utf-8")
            return f"\n  The traceback is in {path}"
        return ""


class Runner(ABC):
    """Runs jobs in other processes, so that a crash costs only the job at hand."""

    @abstractmethod
    def map[T](self, jobs: Sequence[Job[T]]) -> Iterator[tuple[int, T | Stopped]]:
        """Each job's position and answer, as they finish."""

    @abstractmethod
    def close(self) -> None: ...

    def slots(self, gpus: int) -> int:
        """How many jobs can run at once, if each takes this many GPUs."""
        return 1

    def call[T](self, job: Job[T]) -> T:
        ((_, answer),) = self.map([job])
        if isinstance(answer, Skip):
            raise UserError(f"{job.label} cannot run: {answer}")
        if isinstance(answer, UserError):
            raise answer
        return answer


def without_paths(text: str) -> str:
    """Stored results are shared, so a local path keeps only its last part."""
    return LOCAL_PATH.sub("", text)
