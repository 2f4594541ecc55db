"""What every benchmark returns, and the data that it runs on."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

from bench.protocol.trial import Trial
from bench.runs.experiment import Experiment
from bench.runs.setup import Setup
from bench.runs.task import make_tasks
from methods import Corpus

REPEATS = 3
SETTLE_SECONDS = 0.3
"""A library's threads spin for a while after their work, which would slow whatever is timed next."""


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


def warm_trial(name: str, setup: Setup) -> Trial:
    return make_tasks(setup, name)[0].trial


def load_corpus(name: str, setup: Setup) -> Corpus:
    return warm_trial(name, setup).corpus


def warm_model(method: str, dataset: str, setup: Setup, seed: int = 0, **settings: Any) -> Any:
    setup = setup.with_settings(method, **settings)
    return Experiment(setup, make_tasks(setup, dataset)[0], method, seed).model(lambda *_: None)


def now() -> float:
    """The time once a GPU has done all that it was given."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[[], object]) -> float:
    time.sleep(SETTLE_SECONDS)
    began = now()
    work()
    return now() - began


def race(ours: Callable[[], object], baseline: Callable[[], object]) -> tuple[list[float], list[float]]:
    """Each side's seconds. They take turns, so that a change in the machine's load falls on both."""
    rounds = [(seconds_of(ours), seconds_of(baseline)) for _ in range(REPEATS)]
    return [first for first, _ in rounds], [second for _, second in rounds]
