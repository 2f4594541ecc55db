"""What every benchmark returns, and the data that it runs on."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bench.protocol.trial import Trial
from bench.runs.setup import make_setup
from bench.runs.task import make_tasks
from methods import Corpus

T = TypeVar("T")


@dataclass(frozen=True)
class Comparison:
    work: str
    baseline: str
    ours_seconds: float
    baseline_seconds: float
    target: float | None
    quality: str
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.baseline_seconds / self.ours_seconds


def warm_trial(name: str, data_dir: Path) -> Trial:
    return make_tasks(make_setup(data_dir=data_dir), name)[0].trial


def load_corpus(name: str, data_dir: Path) -> Corpus:
    return warm_trial(name, data_dir).corpus


def best_of(repeats: int, work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds of the quickest repeat."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds)
