"""The six relation-only models: time to the same validation quality on food."""

import contextlib
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from bench.runs.experiment import model_of
from methods import Embeddings, Input, Validation
from perf.comparison import Comparison, warm_trial
from perf.stock_recbole import NAMES, StockRecBole

BASELINE_SECONDS = 30
CHECK_SECONDS = 1.5
TARGETS = {"mfbpr": 10, "sgl": 10}
NOTE = (
    f"the baseline trains for {BASELINE_SECONDS} s with our model size, batch size and learning rate. Both are timed "
    "to the best validation N@20 that both reach; building the data and scoring are left out on both sides."
)

Curve = list[tuple[float, float]]


def compare(data_dir: Path) -> list[Comparison]:
    found = []
    validation = warm_trial("food", data_dir).validator(frozenset({Input.RELATIONS}))
    assert validation is not None
    for method in NAMES:
        model = model_of(method, "food", data_dir=data_dir)
        ours = _our_curve(model.method, model.context, validation)
        stock = _stock_curve(method, model.method.config, validation)
        found.append(_race(f"`{method}`", "RecBole's loader and trainer", ours, stock, TARGETS.get(method, 5)))
        if method == "mfbpr":
            found.append(_race("`mfbpr`", "implicit's BPR, at its defaults", ours, _implicit_curve(validation), None))
    return found


def _curve(train: Callable[[], Any], score: Callable[[], float], rounds: int, seconds: float) -> Curve:
    curve: Curve = []
    spent = 0.0
    while len(curve) < rounds and spent < seconds:
        began = time.perf_counter()
        train()
        spent += time.perf_counter() - began
        curve.append((spent, score()))
    return curve


def _our_curve(method: Any, context: Any, validation: Validation) -> Curve:
    learner = method.learner(validation.train, context)

    def score() -> float:
        return validation.score(method.apply(learner.state(), validation.items))

    return _curve(learner.train_epoch, score, method.config.max_epochs, np.inf)


def _stock_curve(method: str, config: Any, validation: Validation) -> Curve:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), warnings.catch_warnings(action="ignore"):
        arguments, sys.argv[1:] = sys.argv[1:], []  # RecBole's Config reads them
        stock = StockRecBole(method, validation.train, config)
        sys.argv[1:] = arguments
        ((first_step, _),) = _curve(partial(stock.train, 1), lambda: 0, 1, np.inf)
        train = partial(stock.train, max(round(CHECK_SECONDS / first_step), 2))
        return _curve(train, lambda: validation.score(stock.embed(validation.items)), 1000, BASELINE_SECONDS)


def _implicit_curve(validation: Validation) -> Curve:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    log = validation.train.interactions
    shape = (log.users[-1] + 1, len(validation.train))
    bought = sparse.csr_matrix((np.ones(len(log), np.float32), (log.users, log.items)), shape)
    model = BayesianPersonalizedRanking(factors=64, iterations=25, random_state=np.random.default_rng(0))

    def score() -> float:
        return validation.score(Embeddings(model.item_factors[validation.items.ids]))

    with threadpool_limits(1, "blas"):  # as its docs advise
        return _curve(partial(model.fit, bought, show_progress=False), score, 1000, BASELINE_SECONDS)


def _race(work: str, baseline: str, ours: Curve, theirs: Curve, target: float | None) -> Comparison:
    best = [max(score for _, score in curve) for curve in (ours, theirs)]
    our_seconds, their_seconds = (next(at for at, score in curve if score >= min(best)) for curve in (ours, theirs))
    quality = f"N@20 {min(best):.4f}; at best ours {best[0]:.4f}, theirs {best[1]:.4f}"
    return Comparison(work, baseline, our_seconds, their_seconds, target, quality, NOTE)
