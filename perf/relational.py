"""The six relation-only models: the training time to one validation score, without set-up and scoring.

The baseline is the same method with `quick` off, so RecBole's loader and `calculate_loss` train the same model.
It gets the quickest of several settings.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import inf
from statistics import median
from typing import Any

import numpy as np

from bench.runs.setup import Setup
from methods import Embeddings, Input, Validation
from methods.learning.pairwise import step
from methods.relational.models import SEQUENTIAL
from perf.comparison import REPEATS, Comparison, now, seconds_of, warm_model

METHODS = ("mfbpr", "lightgcn", "sgl", "caser", "gru4rec", "sasrec")
DATASET = "retail"
BASELINES: list[dict[str, Any]] = [
    {"batch_size": 8192, "negatives": 1},
    {"batch_size": 2048, "negatives": 1, "learning_rate": 0.01},
    {"batch_size": 32_768, "negatives": 4},
    {"batch_size": 2048, "negatives": 1, "learning_rate": 0.001, "weight_decay": 0},  # RecBole's defaults
]
"""The baseline's choices. Other settings are the method's own."""
SEQUENTIAL_BASELINES = [{"loss": "softmax", "batch_size": size} for size in (2048, 512)]
SEQUENTIAL_BASELINES += [{"loss": "pairwise", **settings} for settings in BASELINES]
"""A sequential model may also take RecBole's default loss, over all items."""
LEVEL = 0.9
"""The share of our best validation N@20 that both sides must reach."""
GIVE_UP = 6
"""The baseline is stopped at this many times our seconds."""
CHECKS = 25
"""How often both sides are scored, in the time of our longest training."""


@dataclass(frozen=True)
class Run:
    """A learner at its start."""

    method: Any
    learner: Any
    validation: Validation

    @classmethod
    def start(cls, method: str, setup: Setup, seed: int, **settings: Any) -> Run:
        model = warm_model(method, DATASET, setup, seed, **settings)
        validation = model.context.validation(Input.RELATIONS)
        learner = model.method.learner(validation.train, model.context)
        learner.batches()  # builds the loader
        return cls(model.method, learner, validation)

    def curve(self, interval: float) -> Iterator[tuple[float, float]]:
        """The seconds of training so far and the score then, after every `interval` seconds of it."""
        batches, seconds = (batch for _ in count() for batch in self.learner.batches()), 0.0
        while True:
            began = now()
            while time.perf_counter() < began + interval:
                step(self.learner.optimiser, self.learner.loss(next(batches)))
            seconds += now() - began
            yield seconds, self.score()

    def score(self) -> float:
        return self.validation.score(self.method.apply(self.learner.state(), self.validation.items))

    def seconds_to(self, level: float, interval: float, limit: float) -> float:
        """Infinite if the level is not reached within `limit`."""
        for seconds, score in self.curve(interval):
            if score >= level or seconds >= limit:
                break
        return seconds if score >= level else inf


def compare(setup: Setup) -> Iterator[Comparison]:
    return (_compare(method, setup) for method in METHODS)


def _compare(method: str, setup: Setup) -> Comparison:
    start = partial(Run.start, method, setup)
    start(0).learner.train_epoch()  # loads the libraries and their kernels
    first, scores, whole = start(0), [], 0.0
    for _ in range(first.method.config.max_epochs):
        whole += seconds_of(first.learner.train_epoch)
        scores.append(first.score())
    level, interval = LEVEL * max(scores), whole / CHECKS
    ours = [start(seed).seconds_to(level, interval, 2 * whole) for seed in range(REPEATS)]

    limit = GIVE_UP * min(median(ours), 2 * whole)
    best, theirs = None, [limit]
    for settings in SEQUENTIAL_BASELINES if first.method.model in SEQUENTIAL else BASELINES:
        if (seconds := start(0, quick=False, **settings).seconds_to(level, interval, theirs[0])) < theirs[0]:
            best, theirs = settings, [seconds]
    chosen = "no setting got there"
    if best:
        chosen = ", ".join(f"`{name}={value}`" for name, value in best.items())
        for seed in range(1, REPEATS):
            theirs.append(start(seed, quick=False, **best).seconds_to(level, interval, 2 * limit))
    quality = f"N@20 {level:.3f}; `popularity` has {_popularity(first.validation):.3f}"
    return Comparison(
        f"training `{method}` on {DATASET}", f"RecBole; {chosen}", ours, theirs, quality, gave_up=not best
    )


def _popularity(validation: Validation) -> float:
    purchases = np.bincount(validation.train.interactions.items, minlength=len(validation.train))
    column = purchases[validation.items.ids, None]
    return validation.score(Embeddings(column, queries=np.ones_like(column), similarity="dot"))
