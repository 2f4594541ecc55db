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
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from torch.nn import CrossEntropyLoss

from bench.runs.experiment import model_of
from methods import Embeddings, Input, Validation
from methods.learning.pairwise import step
from methods.relational.models import SEQUENTIAL
from perf.comparison import REPEATS, Comparison, seconds_of

METHODS = ("mfbpr", "lightgcn", "sgl", "caser", "gru4rec", "sasrec")
DATASET = "retail"
BASELINES: list[dict[str, Any]] = [
    {"batch_size": 8192, "negatives": 1},
    {"batch_size": 2048, "negatives": 1, "learning_rate": 0.01},
    {"batch_size": 32_768, "negatives": 4},
    {"batch_size": 2048, "negatives": 1, "learning_rate": 0.001, "weight_decay": 0},  # RecBole's defaults
]
"""The baseline's choices. Other settings are the method's own."""
CROSS_ENTROPY: list[dict[str, Any]] = [
    {"batch_size": 2048, "loss_type": "CE"},
    {"batch_size": 512, "loss_type": "CE"},
]
"""Further choices for a sequential model: RecBole's default loss, over all items."""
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
    def start(cls, method: str, data_dir: Path, seed: int, loss_type: str = "", **settings: Any) -> "Run":
        model: Any = model_of(method, DATASET, seed=seed, data_dir=data_dir, overrides={method: settings})
        if loss_type:
            changes = model.method.changes() | {"loss_type": loss_type}
            model.method.changes = lambda: changes
        validation = model.context.validation(Input.RELATIONS)
        learner = model.method.learner(validation.train, model.context)
        if loss_type:
            learner.model.loss_fct = CrossEntropyLoss()  # `sasrec` has put in the paper's
        learner.batches()  # builds the loader
        return cls(model.method, learner, validation)

    def curve(self, interval: float) -> Iterator[tuple[float, float]]:
        """The seconds of training so far and the score then, after every `interval` seconds of it."""
        batches, seconds = (batch for _ in count() for batch in self.learner.batches()), 0.0
        while True:
            began = time.perf_counter()
            while time.perf_counter() < began + interval:
                step(self.learner.optimiser, self.learner.loss(next(batches)))
            seconds += time.perf_counter() - began
            yield seconds, self.score()

    def score(self) -> float:
        return self.validation.score(self.method.apply(self.learner.state(), self.validation.items))

    def seconds_to(self, level: float, interval: float, limit: float) -> float:
        """Infinite if the level is not reached within `limit`."""
        for seconds, score in self.curve(interval):
            if score >= level or seconds >= limit:
                break
        return seconds if score >= level else inf


def compare(data_dir: Path) -> Iterator[Comparison]:
    return (_compare(method, data_dir) for method in METHODS)


def _compare(method: str, data_dir: Path) -> Comparison:
    start = partial(Run.start, method, data_dir)
    first, scores, whole = start(0), [], 0.0
    for _ in range(first.method.config.max_epochs):
        whole += seconds_of(first.learner.train_epoch)
        scores.append(first.score())
    level, interval = LEVEL * max(scores), whole / CHECKS
    ours = [start(seed).seconds_to(level, interval, 2 * whole) for seed in range(REPEATS)]

    limit = GIVE_UP * min(median(ours), 2 * whole)
    best, theirs = None, [limit]
    for settings in BASELINES + CROSS_ENTROPY * (first.method.model in SEQUENTIAL):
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
