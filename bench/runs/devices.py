"""Finds the device that `--device` and `--devices` ask for, and refuses one that cannot do the work."""

import os
import platform
import re
import shutil
import time
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import psutil
from pydantic import TypeAdapter, ValidationError

from bench.results.store import write_file
from bench.runs.cluster import Cluster
from bench.runs.jobs import Job
from bench.runs.stamps import stamp
from bench.runs.worker import Worker
from cirp.devices import floating, native_precision
from methods.cache import Cache
from methods.context import Report
from methods.device import Device
from methods.errors import UserError
from methods.storage import digest

GPU_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")
"""Of NVIDIA, WSL and AMD. Without a driver there is no need to import torch, which takes seconds."""
REMEMBERED = TypeAdapter(dict[str, Device])
REMEMBERED_SECONDS = 600


def find_device(asked: str, count: int, on_cluster: bool, cache_dir: Path) -> Device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", asked):
        raise UserError(f"Unknown device '{asked}'. Give cpu, cuda, cuda:N or mps.")
    native = native_precision("cpu")
    processor = Device("cpu", count, floating(native) if on_cluster else native)  # other nodes may not run int8
    if asked == "cpu":
        return processor
    job = Job("checking the device", partial(_probe, asked, count), cache_dir, gpus=count)
    if on_cluster:
        with closing(Cluster()) as cluster:
            found = cluster.call(job) if cluster.has_gpus else None
    elif asked != "auto" or shutil.which("nvidia-smi") or any(map(os.path.exists, GPU_DRIVER_FILES)):
        found = _probe_once(job, asked)
    else:
        found = None
    if found is None and asked != "auto":
        raise UserError(f"torch sees no device '{asked}'. Check the GPU's driver and number, or give --device cpu.")
    return found or processor


def visible_gpus(asked: str) -> dict[str, str]:
    """A worker sees the GPUs from `cuda:N` on, so that every library and plugin takes that one as its first."""
    kind, _, index = asked.partition(":")
    if not index:
        return {"CUDA_VISIBLE_DEVICES": ""} if kind in ("cpu", "mps") else {}
    first, listed = int(index), os.environ.get("CUDA_VISIBLE_DEVICES")
    # CUDA reads the list up to the first number that has no GPU.
    numbers = map(str, range(first, first + 16)) if listed is None else listed.split(",")[first:]
    return {"CUDA_VISIBLE_DEVICES": ",".join(numbers)}


def _probe_once(job: Job[Device | None], asked: str) -> Device | None:
    """Starting torch on a GPU takes seconds, so a GPU that works is remembered for this shell's next commands."""
    shell, torch = psutil.Process().parent() or psutil.Process(), find_spec("torch")
    here = platform.node(), shell.pid, shell.create_time(), os.environ.get("CUDA_VISIBLE_DEVICES")
    key = digest(asked, job.gpus, here, stamp(str(torch and torch.origin)))
    file = Cache(job.cache_dir).folder("devices", "last") / "device.json"
    with suppress(FileNotFoundError, ValidationError):
        is_recent = time.time() - file.stat().st_mtime < REMEMBERED_SECONDS
        if is_recent and (found := REMEMBERED.validate_json(file.read_bytes()).get(key)):
            return found
    with closing(Worker(environment=visible_gpus(asked))) as worker:
        if found := worker.call(job):
            with suppress(OSError):  # a full cache must not stop a command that only reads it
                write_file(file, REMEMBERED.dump_json({key: found}))
    return found


def _probe(asked: str, count: int, _: Report) -> Device | None:
    import torch

    if asked == "mps":
        if count > 1:
            raise UserError("mps is one device. Leave --devices out.")
        return Device("mps") if torch.backends.mps.is_available() else None
    if not torch.cuda.is_available():
        return None
    if count > (found := torch.cuda.device_count()):
        raise UserError(f"--devices is {count}, but torch sees {found} GPUs. Give {found} at most.")
    for index in range(count):
        try:
            torch.ones(2, device=f"cuda:{index}").sum().item()
        except RuntimeError as error:
            raise UserError(
                f"torch {torch.__version__} sees the GPU {torch.cuda.get_device_name(index)}, but cannot run on it "
                f"({str(error).splitlines()[0]}). Give --device cpu, or install a build of torch that supports this "
                "GPU: https://pytorch.org/get-started/ lists those for older CUDA versions."
            ) from None
    return Device("cuda", count, native_precision("cuda"))
