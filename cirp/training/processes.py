"""This process's place among those that torchrun started. Without torchrun, it is alone."""

import os

import torch
from torch import Tensor, distributed


def under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ


def join(device: torch.device) -> torch.device:
    """Join the other processes. Gives the device to train on: under torchrun, plain `cuda` means this process's GPU."""
    if under_torchrun():
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) if device.index is None else device.index)
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    return device


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def gather(rows: Tensor) -> Tensor:
    """The rows of all processes, in the order of their ranks. Each may have any number of them."""
    if count() == 1:
        return rows
    parts = [rows] * count()
    distributed.all_gather_object(parts, rows.cpu())
    return torch.cat(parts).to(rows.device)
