"""One method on one dataset."""

from pathlib import Path
from typing import Unpack

from bench.runs.setup import Options, make_setup
from bench.runs.task import Task
from methods.model import Model


def model_of(method: str, dataset: str | Path, **options: Unpack[Options]) -> Model:
    """The model that `run` scores in the warm setting, in this process: for tests and benchmarks."""
    setup = make_setup(**options)
    return Task(setup, setup.specs([dataset])[0], method).model(lambda *_: None)
