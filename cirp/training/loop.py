"""The training loop. It is the same on one device and as one of many processes."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader

from cirp.encoder import Encoder
from cirp.errors import CirpError
from cirp.inference import keep_freed_memory
from cirp.settings import TrainSettings
from cirp.training.checkpoint import Checkpoint, run_key
from cirp.training.data import Batches, TrainingSet
from cirp.training.objective import Objective

Report: TypeAlias = Callable[[str, int, int], None]
"""Hears a stage's description, the steps done and the steps in all."""

SOFT_RAMP_EPOCHS = 2
LOG_EVERY = 10


def make_accelerator(cpu: bool, folder: Path | None = None) -> Accelerator:
    # A batch may lack a modality, and so leave a whole tower unused.
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(cpu=cpu, kwargs_handlers=[ddp], log_with="tensorboard" if folder else None, project_dir=folder)


def run_loop(
    encoder: Encoder, data: TrainingSet, settings: TrainSettings, seed: int, folder: Path, report: Report
) -> None:
    """Train a prepared encoder in place. `folder` gets the loss curves, and a checkpoint while the run lasts."""
    keep_freed_memory()
    accelerator = make_accelerator(encoder.device.type == "cpu", folder)
    objective = Objective(encoder.to(accelerator.device), data, settings, seed, accelerator)
    model = accelerator.prepare(objective)
    trainable = [weight for weight in objective.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trainable, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    key = run_key(encoder, data, settings, seed)
    checkpoint = Checkpoint(folder / "checkpoint.safetensors", key, objective.state(), optimizer)
    encoder.mark_tuned(trainable)
    first_step, saved_at = checkpoint.restore(), time.monotonic()

    readers = {modality: tower.reader for modality, tower in encoder.towers.items()}
    batches = Batches(data, readers, settings, seed, accelerator.process_index, accelerator.num_processes)
    schedule = batches.schedule
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=range(first_step, schedule.steps),
        # Kept states are only copied, which is quicker than passing them between processes.
        num_workers=0 if data.states.keys() >= objective.towers.keys() else settings.workers,
        pin_memory=accelerator.device.type == "cuda",
    )
    accelerator.init_trackers("tensorboard")
    report("training", first_step, schedule.steps)
    for batch in loader:
        step, done = batch.step, batch.step + 1
        update_start = step - step % settings.accumulation
        update_end = min(update_start + settings.accumulation, schedule.steps)
        soft_weight = settings.soft_weight * min(1, step / (SOFT_RAMP_EPOCHS * schedule.epoch_steps))
        rate = settings.learning_rate * settings.rate_decay ** (step // schedule.epoch_steps)

        with nullcontext() if done == update_end else accelerator.no_sync(model):
            losses = model(send_to_device(batch, accelerator.device, non_blocking=True), soft_weight)
            # DDP takes the mean over processes, while their shares add up.
            accelerator.backward(sum(losses.values()) * accelerator.num_processes / (update_end - update_start))

        if step % LOG_EVERY == 0 or done == schedule.steps:
            values = accelerator.reduce(torch.stack(list(losses.values())).detach(), "sum")
            if not values.isfinite().all():
                raise CirpError(f"The loss is not finite at step {done}. Lower learning_rate.")
            curves = {f"loss/{name}": value for name, value in zip(losses, values.tolist(), strict=True)}
            accelerator.log(curves | {"temperature": objective.temperature.item(), "learning_rate": rate}, done)

        if done == update_end:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
            objective.after_update()
            if accelerator.is_main_process and time.monotonic() - saved_at >= settings.checkpoint_seconds:
                checkpoint.save(done)
                saved_at = time.monotonic()
        report("training", done, schedule.steps)

    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        accelerator.get_tracker("tensorboard").finish()
        checkpoint.path.unlink(missing_ok=True)
