"""The six relation-only models: time to the same validation quality.

The baseline is the same method with `quick` off, so RecBole's loader and `calculate_loss` train the same model on the
same data, with the same optimiser. It is tried with several batch sizes, and its quickest counts.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from bench.runs.experiment import model_of
from methods import Embeddings, Input, Validation
from methods.learning.pairwise import step
from perf.comparison import Comparison

DATASETS = {
    "mfbpr": "food",
    "lightgcn": "grocery",
    "sgl": "grocery",
    "caser": "food",
    "gru4rec": "food",
    "sasrec": "food",
}
"""Where each method scores well above `popularity`."""
BASELINE_BATCHES = {"sgl": (1024, 4096)}
"""SGL's contrast holds a batch-by-items matrix several times over, so it cannot have the others' batches."""
USUAL_BATCHES = (4096, 32_768)
BASELINE_SECONDS, CHECK_SECONDS = 30, 0.5
LEVEL = 0.9
NOTE = (
    f"the time to {LEVEL:.0%} of our best validation N@20, without set-up and scoring. The baseline has the better of "
    f"two batch sizes. If it is not there after {BASELINE_SECONDS} s, the ratio is a lower bound."
)

Curve = Iterator[tuple[float, float]]
"""The seconds of training so far, and the score then."""


def compare(data_dir: Path) -> list[Comparison]:
    return [_race(method, data_dir) for method in DATASETS]


def _race(method: str, data_dir: Path) -> Comparison:
    model: Any = model_of(method, DATASETS[method], data_dir=data_dir)
    validation = model.context.validation(Input.RELATIONS)
    assert validation is not None
    learner = model.method.learner(validation.train, model.context)
    learner.batches()  # sets up what the first epoch would
    curve = _curve(learner.train_epoch, partial(_score, model.method, learner, validation))
    ours = list(islice(curve, model.method.config.max_epochs))
    level = LEVEL * max(score for _, score in ours)
    our_seconds = next(seconds for seconds, score in ours if score >= level)
    tries = [
        _stock_run(method, size, validation, level, data_dir) for size in BASELINE_BATCHES.get(method, USUAL_BATCHES)
    ]
    their_seconds, their_score = min(tries, key=lambda run: (-min(run[1], level), run[0]))
    quality = f"N@20 {level:.4f}, where popularity has {_popularity(validation):.4f}"
    if their_score < level:
        quality += f"; the baseline reached only {their_score:.4f}"
    return Comparison(
        f"`{method}` on {DATASETS[method]}", "RecBole's loader and loss", our_seconds, their_seconds, 5, quality, NOTE
    )


def _stock_run(method: str, size: int, validation: Validation, level: float, data_dir: Path) -> tuple[float, float]:
    """The seconds until RecBole's training reaches `level` or runs out of time, and its best score."""
    overrides = {method: {"quick": False, "negatives": 1, "batch_size": size}}
    model: Any = model_of(method, DATASETS[method], data_dir=data_dir, overrides=overrides)
    learner = model.method.learner(validation.train, model.context)
    learner.loader  # noqa: B018  (built now, since set-up is not timed)
    batches = (batch for _ in count() for batch in learner.batches())

    def train() -> None:
        until = time.perf_counter() + CHECK_SECONDS
        while time.perf_counter() < until:
            step(learner.optimiser, learner.loss(next(batches)))

    best = 0.0
    for seconds, score in _curve(train, partial(_score, model.method, learner, validation)):
        best = max(best, score)
        if best >= level or seconds >= BASELINE_SECONDS:
            break
    return seconds, best


def _curve(train: Callable[[], None], score: Callable[[], float]) -> Curve:
    seconds = 0.0
    while True:
        began = time.perf_counter()
        train()
        seconds += time.perf_counter() - began
        yield seconds, score()


def _score(method: Any, learner: Any, validation: Validation) -> float:
    return validation.score(method.apply(learner.state(), validation.items))


def _popularity(validation: Validation) -> float:
    purchases = np.bincount(validation.train.interactions.items, minlength=len(validation.train))
    column = purchases[validation.items.ids, None]
    return validation.score(Embeddings(column, queries=np.ones_like(column), similarity="dot"))
