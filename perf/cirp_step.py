"""A CIRP training step on real photos, against the authors' recipe on the same CLIP and trainable layers."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from cirp.encoder import Encoder
from cirp.settings import PAPER_CIRP, PretrainSettings
from cirp.sources import Source
from cirp.train import Run, pretrain
from cirp.vectors import Array
from methods import Input, Items
from perf.comparison import REPEATS, Comparison, load_corpus, seconds_of
from perf.encoders import PRECISION, stock_clip
from perf.plain_cirp import PlainCirp

STEPS = REPEATS + 1
"""The first warms up."""
# Our queue starts empty and the baseline's full. One step fills a queue of this size.
SETTINGS = PretrainSettings.model_validate(
    PAPER_CIRP | {"epochs": 1, "workers": 0, "precision": PRECISION, "queue_size": 32}
)


def compare(data_dir: Path) -> Iterator[Comparison]:
    corpus = load_corpus("outfits", data_dir)
    pairs = corpus.relations.pairs
    pairs = pairs[(corpus.has(Input.TEXT) & corpus.has(Input.IMAGE))[pairs].all(axis=1)]
    pairs = np.random.default_rng(0).permutation(pairs)[: STEPS * SETTINGS.batch_size]
    yield Comparison(
        work=f"a CIRP step of {SETTINGS.batch_size} pairs, CLIP's top {SETTINGS.layers} layers in {PRECISION}",
        baseline=f"the authors' recipe, which encodes each item twice, in {PRECISION}",
        our_seconds=_our_steps(corpus.items, pairs)[-REPEATS:],
        baseline_seconds=_plain_steps(corpus.items, pairs)[-REPEATS:],
        quality=f"the same losses and optimiser, and a full queue of {SETTINGS.queue_size}",
    )


def _our_steps(items: Items, pairs: Array) -> list[float]:
    moments: dict[int, float] = {}

    def report(_description: str, done: int, _total: int) -> None:
        moments.setdefault(done, time.perf_counter())

    pretrain(Encoder(Source()), items.titles.tolist(), items.images.tolist(), pairs, SETTINGS, Run(report=report))
    return np.diff(list(moments.values())).tolist()


def _plain_steps(items: Items, pairs: Array) -> list[float]:
    model, transform, tokenizer = stock_clip()
    plain = PlainCirp(model, SETTINGS)

    def step(batch: Array) -> None:
        pixels = [torch.stack([transform(Image.open(path)) for path in items.images[side]]) for side in batch.T]
        plain.step(pixels, [tokenizer(items.titles[side].tolist(), SETTINGS.max_tokens) for side in batch.T])

    return [seconds_of(partial(step, batch)) for batch in np.split(pairs, STEPS)]
