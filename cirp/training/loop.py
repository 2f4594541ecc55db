"""The training loop. It is the same on one device and as one of many processes."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from cirp.errors import CirpError
from cirp.inference import keep_freed_memory
from cirp.loaders import loaded
from cirp.training import processes
from cirp.training.checkpoint import Checkpoint
from cirp.training.data import Batches
from cirp.training.objective import Objective
from cirp.vectors import Array, Modality

type Encode = Callable[[Modality, list[str]], Array]

SOFT_RAMP_EPOCHS = 2
LOG_EVERY = 10


@dataclass(frozen=True)
class Run:
    """Where and how a training runs."""

    folder: str | Path | None = None
    """Gets the loss curves and the checkpoint. A run that was cut short goes on from there."""
    seed: int = 0
    devices: int = 1
    """Processes on this machine: one per GPU, or CPU processes if the encoder is on the CPU. A head needs only one."""
    report: Callable[[str, int, int], None] = lambda *_: None
    """Hears a stage's description, the steps done and the steps in all."""
    encode: Encode | None = None
    """Stands in for `Encoder.encode` where a head is trained, for a cache that outlives the run."""


def run_loop(objective: Objective, batches: Batches, run: Run, run_key: str) -> None:
    """Train the objective's network in place."""
    keep_freed_memory()
    settings, schedule, folder = batches.settings, batches.schedule, None if run.folder is None else Path(run.folder)
    model: Any = objective
    if processes.count() > 1:  # A batch may lack a modality, and so leave a whole tower unused.
        model = DistributedDataParallel(objective, find_unused_parameters=True, broadcast_buffers=False)
    trainable = [weight for weight in objective.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trainable, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    checkpoint = folder and Checkpoint(folder / "checkpoint.safetensors", run_key, objective.state(), optimizer)
    first_step, saved_at = checkpoint.restore() if checkpoint else 0, time.monotonic()
    writes = processes.rank() == 0
    curves = _curves(folder) if folder and writes else None
    workers = settings.workers if settings.layers else 0  # a head's inputs are only copied

    run.report("training", first_step, schedule.steps)
    for batch in loaded(batches.of_step, range(first_step, schedule.steps), workers, objective.temperature.is_cuda):
        step, done = batch.step, batch.step + 1
        update_start = step - step % settings.accumulation
        update_end = min(update_start + settings.accumulation, schedule.steps)
        soft_weight = settings.soft_weight * min(1, step / (SOFT_RAMP_EPOCHS * schedule.epoch_steps))
        rate = settings.learning_rate * settings.rate_decay ** (step // schedule.epoch_steps)
        # Dropout follows the step, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(np.random.SeedSequence([batches.seed, step, batches.rank]).generate_state(1)[0])

        with nullcontext() if done == update_end or model is objective else model.no_sync():
            losses = model(batch, soft_weight)
            total: Any = sum(losses.values())
            # DDP takes the mean over processes, while their shares add up.
            (total * processes.count() / (update_end - update_start)).backward()

        if step % LOG_EVERY == 0 or done == schedule.steps:
            values = processes.gather(torch.stack(list(losses.values())).detach()[None]).sum(0)
            if not values.isfinite().all():
                raise CirpError(f"The loss is not finite at step {done}. Lower learning_rate.")
            if curves:
                logged = {f"loss/{name}": value for name, value in zip(losses, values.tolist(), strict=True)}
                for name, value in (
                    logged | {"temperature": objective.temperature.item(), "learning_rate": rate}
                ).items():
                    curves.add_scalar(name, value, done)

        if done == update_end:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
            objective.after_update()
            if checkpoint and writes and time.monotonic() - saved_at >= settings.checkpoint_seconds:
                checkpoint.save(done)
                saved_at = time.monotonic()
        run.report("training", done, schedule.steps)

    if checkpoint and curves:
        curves.close()
        checkpoint.path.unlink(missing_ok=True)


def _curves(folder: Path) -> Any:
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(folder / "tensorboard")
