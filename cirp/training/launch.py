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
from cirp.training.loop import Report

TORCHRUN_VARIABLE = "CIRP_TORCHRUN"
"""torchrun's options for a run across machines. Without them, the processes stay on this one."""
ONE_MACHINE = "--standalone --local-addr 127.0.0.1"
SETTINGS = (BlipSettings, FinetuneSettings, PretrainSettings)
PROGRESS, FAILURE = "cirp-progress ", "cirp-failure "
"""How the lines begin in which the processes speak to their launcher."""


def needs_launch(devices: int) -> bool:
    """Under a launcher of the user's own, this process already is one of many."""
    return (devices > 1 or bool(os.environ.get(TORCHRUN_VARIABLE))) and "LOCAL_RANK" not in os.environ


def launch(
    encoder: Encoder, data: TrainingSet, settings: TrainSettings, seed: int, folder: Path, report: Report, devices: int
) -> None:
    device = encoder.device
    if device.type == "cuda" and devices > (found := torch.cuda.device_count()):
        raise CirpError(f"{devices} devices were asked for, but there are {found} GPUs. Ask for {found} at most.")
    with TemporaryDirectory(prefix="job-", dir=folder) as scratch:
        job = Path(scratch).resolve()
        encoder.to("cpu").save(job / "start")
        torch.cuda.empty_cache()
        for name, array in [("examples", data.examples), *data.states.items()]:
            np.save(job / f"{name}.npy", array)
        kind = next(kind for kind in SETTINGS if isinstance(settings, kind))
        described = {"kind": SETTINGS.index(kind), "settings": settings.model_dump(include=set(kind.model_fields))}
        described |= {"seed": seed}
        described |= {"device": device.type, "contents": data.contents, "states": list(data.states)}
        (job / "job.json").write_text(json.dumps(described), "utf-8")
        _torchrun(job, devices, report)
        encoder.to(device).load_tuned(job / "trained")


def _torchrun(job: Path, devices: int, report: Report) -> None:
    options = shlex.split(os.environ.get(TORCHRUN_VARIABLE) or ONE_MACHINE)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(devices), *options]
    command += ["-m", "cirp.training.worker", str(job)]
    environment = os.environ | {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // devices))}
    log = job.parent / "torchrun.log"
    with (
        log.open("w", encoding="utf-8") as file,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=file, text=True) as process,
    ):
        assert process.stdout is not None
        try:
            for line in process.stdout:
                if line.startswith(PROGRESS):
                    report(*json.loads(line.removeprefix(PROGRESS)))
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
