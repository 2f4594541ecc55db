"""A model that is loaded once and answers many baskets."""

import threading
import weakref
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Self, Unpack

import pandas as pd

from bench.runs.experiment import Experiment
from bench.runs.jobs import Job
from bench.runs.setup import Options
from bench.runs.worker import Worker
from bench.serving.completion import Bundles, Request, answer
from bench.serving.shop import Assortment, Shop, Stock
from bench.serving.suggesting import Suggester
from bench.serving.training import Training
from methods.context import Report
from methods.errors import UserError

_suggester: Suggester
"""Each handle has a worker process of its own, where this is its model."""


class Completer:
    """Keeps a model in a worker process until `close`, or the end of a `with` block. Threads may share it."""

    def __init__(
        self,
        dataset: str | Path,
        method: str,
        *,
        in_stock: Stock | None = None,
        new_items: str | Path | None = None,
        as_tested: bool = False,
        with_bundles: bool = False,
        seed: int = 0,
        **options: Unpack[Options],
    ) -> None:
        training, experiment = Training.of(as_tested, with_bundles), Experiment.warm(method, dataset, seed, **options)
        if experiment.setup.on_ray:
            raise UserError("A Completer keeps its model on this machine. Leave out `executor`.")
        assortment = Assortment.read(experiment, training, in_stock, new_items)
        self._loading = experiment.job(partial(_load, assortment=assortment))
        self._worker = Worker(experiment.setup.time_limit, experiment.setup.worker_environment)
        self._end = weakref.finalize(self, self._worker.close)
        self._lock = threading.Lock()
        self._worker.call(self._loading)
        self._loaded = True

    def complete(
        self,
        items: str | Iterable[str] | None = None,
        *,
        bundles: Bundles | None = None,
        every_item: bool = False,
        k: int = 10,
        complements: bool = False,
    ) -> pd.DataFrame:
        """What `bench.complete` gives."""
        request = Request.read(items, bundles, every_item, k, complements)
        with self._lock:
            if not self._end.alive:
                raise UserError("This Completer is closed. Make a new one.")
            if not self._loaded:
                self._worker.call(self._loading)
            self._loaded = False  # a job that fails ends its worker, and the next call loads the model again
            found = self._worker.call(Job(self._loading.label, partial(_answer, request), self._loading.cache_dir))
            self._loaded = True
        if isinstance(found, str):
            raise UserError(found)
        return found

    def close(self) -> None:
        self._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _load(experiment: Experiment, report: Report, assortment: Assortment) -> None:
    global _suggester
    _suggester = Suggester(Shop.open(experiment, report, assortment))


def _answer(request: Request, report: Report) -> pd.DataFrame | str:
    """A mistake comes back as text, so that an unknown id does not cost the worker."""
    try:
        return answer(_suggester, request, report)
    except UserError as mistake:
        return str(mistake)
