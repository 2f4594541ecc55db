"""Times the trainer's steps on real photos and titles, with full queues, as in the middle of a long run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from bench.runs.setup import Setup
from cirp.devices import floating
from cirp.encoder import Encoder, content_columns
from cirp.settings import PretrainSettings, TrainSettings
from cirp.sources import Source
from cirp.training.data import Batches, TrainingSet
from cirp.training.local import layers_objective
from cirp.training.loop import Run, run_loop
from cirp.training.losses import Keys
from cirp.vectors import Array
from methods import Input, Items
from perf.comparison import REPEATS, load_corpus, now

ROUND_STEPS = {"cpu": 1, "cuda": 20}


@dataclass(frozen=True)
class Workload:
    """One round of steps warms up, and each of the others is timed."""

    device: str
    settings: TrainSettings
    items: Items
    examples: Array
    """Rows of a pair of items, or of one item."""

    @classmethod
    def of(cls, settings: TrainSettings, setup: Setup) -> Workload:
        device, corpus = setup.device.kind, load_corpus("outfits", setup)
        steps = (REPEATS + 1) * ROUND_STEPS[device]
        changes = {"epochs": 1, "precision": floating(setup.device.precision)}
        settings = settings.model_copy(update=changes | ({"workers": 0} if device == "cpu" else {}))
        pairs = corpus.relations.pairs
        pairs = pairs[(corpus.has(Input.TEXT) & corpus.has(Input.IMAGE))[pairs].all(axis=1)]
        pairs = np.random.default_rng(0).choice(pairs, steps * settings.batch_size)
        return cls(device, settings, corpus.items, pairs if isinstance(settings, PretrainSettings) else pairs[:, :1])

    def step_seconds(self, train: Callable[[Callable[[int], None]], None]) -> list[float]:
        """The mean of each round. `train` reports the number of steps done after each."""
        moments, steps = [], ROUND_STEPS[self.device]
        train(lambda done: moments.append(now()) if done and done % steps == 0 else None)
        return (np.diff(moments) / steps).tolist()

    def our_step_seconds(self, source: Source) -> list[float]:
        encoder, settings = Encoder(source, self.device), self.settings
        encoder.backbone.max_tokens = settings.max_tokens
        data = TrainingSet.of(content_columns(self.items.titles.tolist(), self.items.images.tolist()), self.examples)
        objective, batches = (
            layers_objective(encoder, data, settings, 0),
            Batches(data, encoder.backbone.transform, settings, 0),
        )
        for queue in objective.queues:
            strangers = torch.full_like(queue.numbers, sum(map(len, data.contents.values())))
            queue.push(Keys(strangers, functional.normalize(torch.randn_like(queue.vectors))))
        return self.step_seconds(
            lambda tell: run_loop(objective, batches, Run(report=lambda _, done, __: tell(done)), run_key="")
        )
