"""What every benchmark returns, and the data that it runs on."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.protocol.trial import Trial
from bench.runs.setup import make_setup
from bench.runs.task import make_tasks
from methods import Corpus

REPEATS = 3


@dataclass(frozen=True)
class Comparison:
    work: str
    baseline: str
    our_seconds: list[float]
    baseline_seconds: list[float]
    quality: str
    alike: bool = True
    """Whether both sides reach the same quality. If not, no ratio is given."""
    gave_up: bool = False
    """The baseline ran out of time, so the ratio is a lower bound."""

    @property
    def ratio(self) -> float:
        return median(self.baseline_seconds) / median(self.our_seconds)


def warm_trial(name: str, data_dir: Path) -> Trial:
    return make_tasks(make_setup(data_dir=data_dir), name)[0].trial


def load_corpus(name: str, data_dir: Path) -> Corpus:
    return warm_trial(name, data_dir).corpus


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def race(ours: Callable[[], object], baseline: Callable[[], object]) -> tuple[list[float], list[float]]:
    """Each side's seconds. They take turns, so that a change in the machine's load falls on both."""
    rounds = [(seconds_of(ours), seconds_of(baseline)) for _ in range(REPEATS)]
    return [first for first, _ in rounds], [second for _, second in rounds]
