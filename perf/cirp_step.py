"""A CIRP training step, against the authors' recipe on the same CLIP and trainable layers."""

from collections.abc import Callable, Iterator

import torch
from PIL import Image
from torch import Tensor

from bench.runs.setup import Setup
from cirp.loaders import loaded
from cirp.settings import PAPER_CIRP, PretrainSettings
from cirp.sources import Source
from cirp.vectors import Array
from perf.comparison import Comparison
from perf.plain_cirp import PlainCirp
from perf.steps import Workload
from perf.stock_encoders import stock_clip


def compare(setup: Setup) -> Iterator[Comparison]:
    workload = Workload.of(PretrainSettings.model_validate(PAPER_CIRP), setup)
    settings = workload.settings
    yield Comparison(
        work=f"a CIRP step of {settings.batch_size} pairs, CLIP's top {settings.layers} layers in {settings.precision}",
        baseline=f"the authors' recipe, which encodes each item twice, in {settings.precision}",
        our_seconds=workload.our_step_seconds(Source()),
        baseline_seconds=_plain_step_seconds(workload),
        quality=f"the same losses and optimiser, and a full queue of {settings.queue_size:,}",
    )


def _plain_step_seconds(workload: Workload) -> list[float]:
    model, transform, tokenizer = stock_clip()
    items, settings, device = workload.items, workload.settings, workload.device
    plain = PlainCirp(model.to(device), settings)

    def read(pairs: Array) -> tuple[Tensor, Tensor]:
        pixels = [torch.stack([transform(Image.open(path)) for path in items.images[side]]) for side in pairs.T]
        tokens = [tokenizer(items.titles[side].tolist(), settings.max_tokens) for side in pairs.T]
        return torch.stack(pixels), torch.stack(tokens)

    def train(tell: Callable[[int], None]) -> None:
        batches = workload.examples.reshape(-1, settings.batch_size, 2)
        for done, (pixels, tokens) in enumerate(loaded(read, list(batches), settings.workers, device == "cuda"), 1):
            plain.step(pixels.to(device, non_blocking=True), tokens.to(device, non_blocking=True))
            tell(done)

    return workload.step_seconds(train)
