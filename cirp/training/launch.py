"""Hands a run to torchrun through a folder of files, and takes the trained weights back."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from cirp.encoder import Encoder
from cirp.errors import CirpError
from cirp.settings import BlipSettings, FinetuneSettings, PretrainSettings, TrainSettings
from cirp.training.data import TrainingSet
from cirp.training.loop import Run
from cirp.training.processes import under_torchrun

TORCHRUN_VARIABLE = "CIRP_TORCHRUN"
"""torchrun's options for a run across machines. Without them, the processes stay on this one."""
ONE_MACHINE = "--standalone --local-addr 127.0.0.1"
SETTINGS = (BlipSettings, FinetuneSettings, PretrainSettings)
PROGRESS, FAILURE = "cirp-progress ", "cirp-failure "
"""How the lines begin in which the processes speak to their launcher."""


def needs_launch(devices: int) -> bool:
    """Under a launcher of the user's own, this process already is one of many."""
    return (devices > 1 or bool(os.environ.get(TORCHRUN_VARIABLE))) and not under_torchrun()


def launch(encoder: Encoder, data: TrainingSet, settings: TrainSettings, run: Run) -> None:
    """On GPUs, the processes take the encoder's and those that follow it."""
    device, first_gpu = encoder.device, encoder.device.index or 0
    if device.type == "cuda" and run.devices > (found := torch.cuda.device_count() - first_gpu):
        raise CirpError(
            f"{run.devices} devices were asked for, but from {device} on there are {found} GPUs. Ask for fewer."
        )
    with TemporaryDirectory(prefix="job-", dir=run.folder) as scratch:
        job, folder = Path(scratch).resolve(), Path(run.folder or scratch).resolve()
        encoder.to("cpu").save(job / "start")
        torch.cuda.empty_cache()
        arrays = {"examples": data.examples} | ({} if data.weights is None else {"weights": data.weights})
        np.savez(job / "data.npz", allow_pickle=False, **arrays)
        kind = next(kind for kind in SETTINGS if isinstance(settings, kind))
        described = {
            "kind": SETTINGS.index(kind),
            "settings": settings.model_dump(include=set(kind.model_fields)),
            "seed": run.seed,
            "device": device.type,
            "first_gpu": first_gpu,
            "contents": data.contents,
            "folder": str(folder),
        }
        (job / "job.json").write_text(json.dumps(described), "utf-8")
        try:
            _torchrun(job, folder, run)
            encoder.backbone.load_state_dict(Encoder.load(job / "trained").backbone.state_dict())
        finally:
            encoder.to(device)


def _torchrun(job: Path, folder: Path, run: Run) -> None:
    options = shlex.split(os.environ.get(TORCHRUN_VARIABLE) or ONE_MACHINE)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(run.devices), *options]
    command += ["-m", "cirp.training.worker", str(job)]
    environment = os.environ | {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // run.devices))}
    log = folder / "torchrun.log"
    with (
        log.open("w", encoding="utf-8") as file,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=file, text=True) as process,
    ):
        assert process.stdout is not None
        try:
            for line in process.stdout:
                if line.startswith(PROGRESS):
                    run.report(*json.loads(line.removeprefix(PROGRESS)))
                elif line.startswith(FAILURE):
                    kind, message = json.loads(line.removeprefix(FAILURE))
                    if kind == CirpError.__name__:
                        raise CirpError(message)
                    raise RuntimeError(f"A training process failed with {kind}: {message}")
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        raise RuntimeError(f"torchrun ended with status {process.returncode}. See {log.name} in the run's folder.")
