"""Trains an encoder in this process, alone or as one of many."""

from contextlib import nullcontext

import torch
from torch import nn

from cirp.encoder import Encoder
from cirp.head import Head
from cirp.settings import ALL_LAYERS, BlipSettings, TrainSettings
from cirp.training import processes
from cirp.training.checkpoint import run_key
from cirp.training.data import Batches, TrainingSet
from cirp.training.loop import Run, run_loop
from cirp.training.networks import HeadShift, TopLayers
from cirp.training.objective import Objective


def train_here(encoder: Encoder, data: TrainingSet, settings: TrainSettings, run: Run, head: Head | None) -> None:
    """Train the backbone's layers, or else `head`, which then joins the encoder."""
    device = encoder.to(processes.join(encoder.device)).device
    gpus, key = [device] if device.type == "cuda" else [], run_key(encoder, data, settings, run.seed)
    transform = None if head else encoder.backbone.transform
    batches = Batches(data, transform, settings, run.seed, processes.rank(), processes.count())
    # Pinned memory goes to the current GPU. The loop seeds dropout, which must not reach the caller's generator.
    with torch.cuda.device(device) if gpus else nullcontext(), torch.random.fork_rng(gpus):
        if head:
            shift = HeadShift(head, data.vectors).to(device)
            run_loop(Objective(shift, data, settings), batches, run, key)
            encoder.heads.append(shift.head())
        else:
            try:
                run_loop(layers_objective(encoder, data, settings, run.seed), batches, run, key)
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
