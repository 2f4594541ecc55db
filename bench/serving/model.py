"""A method fitted on a dataset, in this process. It shares its cache with `bench run`, so nothing is trained twice."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.protocol.trial import Trial
from bench.runs.prepare import load_trial
from bench.runs.progress import Display
from bench.runs.setup import Setup
from bench.runs.task import Task
from methods.corpus import Items
from methods.embeddings import Embeddings
from methods.errors import Skip, UserError


@dataclass(frozen=True)
class Model:
    task: Task

    @classmethod
    def of(cls, setup: Setup, dataset: str | Path, method: str, seed: int) -> "Model":
        (spec,) = setup.specs([dataset])
        return cls(Task(setup, spec, setup.registry()[method.lower()].name, seed))

    @property
    def trial(self) -> Trial:
        return load_trial(self.task.spec)

    @property
    def catalogue(self) -> Items:
        return self.trial.items(np.arange(len(self.trial.numbers)))

    def embed(self, items: Items) -> Embeddings:
        with Display() as display:
            display.start(self.task.label)
            try:
                return self.task.model(display.report).embed(items)
            except Skip as skip:
                raise UserError(f"'{self.task.method}' cannot run on {self.task.spec.source.name}: {skip}") from None
