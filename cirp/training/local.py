"""Trains an encoder in this process, alone or as one of many."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch
from torch import nn

from cirp.encoder import Encoder
from cirp.head import Head
from cirp.settings import ALL_LAYERS, BlipSettings, TrainSettings
from cirp.training import processes
from cirp.training.checkpoint import run_key
from cirp.training.data import Batches, TrainingSet
from cirp.training.loop import Report, run_loop
from cirp.training.networks import HeadShift, TopLayers
from cirp.training.objective import Objective


def train_head(
    start: Head,
    encoder: Encoder,
    data: TrainingSet,
    settings: TrainSettings,
    seed: int,
    folder: Path | None,
    report: Report,
) -> Head:
    with _on_its_device(encoder):
        shift, batches = (
            HeadShift(start).to(encoder.device),
            Batches(data, None, settings, seed, processes.rank(), processes.count()),
        )
        run_loop(Objective(shift, data, settings), batches, folder, run_key(encoder, data, settings, seed), report)
    return shift.head()


def train_layers(
    encoder: Encoder, data: TrainingSet, settings: TrainSettings, seed: int, folder: Path | None, report: Report
) -> None:
    try:
        with _on_its_device(encoder):
            objective = layers_objective(encoder, data, settings, seed)
            batches = Batches(data, encoder.backbone.transform, settings, seed, processes.rank(), processes.count())
            run_loop(objective, batches, folder, run_key(encoder, data, settings, seed), report)
    finally:
        encoder.backbone.requires_grad_(False).eval()


def layers_objective(encoder: Encoder, data: TrainingSet, settings: TrainSettings, seed: int) -> Objective:
    backbone = encoder.backbone.requires_grad_(settings.layers == ALL_LAYERS)
    if settings.layers != ALL_LAYERS:
        backbone.unlock(settings.layers)
    network = TopLayers(backbone, encoder.heads)
    if isinstance(settings, BlipSettings):
        from cirp.training.matching import BlipObjective

        objective: Objective = BlipObjective(network, data, settings, seed)
    else:
        objective = Objective(network, data, settings)
    # The statistics of a batch would depend on how processes share it, so they stay the pretrained ones.
    for module in objective.train(settings.dropout).modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()
    return objective


@contextmanager
def _on_its_device(encoder: Encoder) -> Iterator[None]:
    """Pinned memory goes to the current GPU. The loop seeds dropout, which must not reach the caller's generator."""
    device = encoder.to(processes.join(encoder.device)).device
    gpus = [device] if device.type == "cuda" else []
    with torch.cuda.device(device) if gpus else nullcontext(), torch.random.fork_rng(gpus):
        yield
