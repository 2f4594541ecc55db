"""A CIRP training step on real photos, against the authors' recipe on the same CLIP and trainable layers."""

import time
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
from perf.comparison import Comparison, best_of, load_corpus
from perf.encoders import PRECISION, stock_clip
from perf.plain_cirp import PlainCirp

STEPS = 4
SETTINGS = PretrainSettings.model_validate(PAPER_CIRP | {"epochs": 1, "workers": 0, "precision": PRECISION})


def compare(data_dir: Path) -> list[Comparison]:
    corpus = load_corpus("outfits", data_dir)
    pairs = corpus.relations.pairs
    pairs = pairs[(corpus.has(Input.TEXT) & corpus.has(Input.IMAGE))[pairs].all(axis=1)]
    pairs = np.random.default_rng(0).permutation(pairs)[: STEPS * SETTINGS.batch_size]
    ours = _our_step(corpus.items, pairs)
    baseline = _plain_step(corpus.items, pairs[: SETTINGS.batch_size])
    speeds = f"{SETTINGS.batch_size / ours:.1f} against {SETTINGS.batch_size / baseline:.1f} pairs a second"
    return [
        Comparison(
            work=f"a CIRP step: {SETTINGS.batch_size} pairs, CLIP's top {SETTINGS.layers} layers",
            baseline="the authors' recipe in plain PyTorch",
            ours_seconds=ours,
            baseline_seconds=baseline,
            target=3,
            quality="the same two losses, queue and optimiser",
            note=f"{speeds}; the best of a few steps; both in {PRECISION}",
        )
    ]


def _our_step(items: Items, pairs: Array) -> float:
    moments: list[float] = []
    run = Run(report=lambda *_: moments.append(time.perf_counter()))
    pretrain(Encoder(Source()), items.titles.tolist(), items.images.tolist(), pairs, SETTINGS, run)
    return float(np.diff(moments).min())


def _plain_step(items: Items, pairs: Array) -> float:
    model, transform, tokenizer = stock_clip()
    plain = PlainCirp(model, SETTINGS)

    def step() -> None:
        pixels = [torch.stack([transform(Image.open(path)) for path in items.images[side]]) for side in pairs.T]
        plain.step(pixels, [tokenizer(items.titles[side].tolist(), SETTINGS.max_tokens) for side in pairs.T])

    return best_of(2, step)[1]
