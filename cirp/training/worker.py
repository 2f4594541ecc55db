"""One of torchrun's processes. The first is told the job's folder, and tells those on other machines."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from cirp.encoder import Encoder
from cirp.training import processes
from cirp.training.data import TrainingSet
from cirp.training.launch import FAILURE, PROGRESS, SETTINGS
from cirp.training.local import train_here
from cirp.training.loop import Run


def main(arguments: list[str]) -> None:
    processes.join(torch.device("cpu"))
    told = [arguments]
    distributed.broadcast_object_list(told, src=0)
    if not told[0] or not (folder := Path(told[0][0])).is_dir():
        sys.exit("The job's folder is not here. Make the launching machine node 0, and mount its folders at one path.")
    job = json.loads((folder / "job.json").read_text("utf-8"))
    gpu = job["first_gpu"] + int(os.environ["LOCAL_RANK"])
    encoder = Encoder.load(folder / "start", f"cuda:{gpu}" if job["device"] == "cuda" else "cpu")
    data = TrainingSet(job["contents"], **np.load(folder / "data.npz"))

    def report(description: str, done: int, total: int) -> None:
        # Once the launcher is gone this fails, which ends the run.
        if processes.rank() == 0:
            print(PROGRESS + json.dumps([description, done, total]), flush=True)

    run = Run(job["folder"], job["seed"], report=report)
    train_here(encoder, data, SETTINGS[job["kind"]](**job["settings"]), run, head=None)
    if processes.rank() == 0:
        encoder.save(folder / "trained")
    distributed.destroy_process_group()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Exception as error:
        print(FAILURE + json.dumps([type(error).__name__, str(error)]), flush=True)
        raise
