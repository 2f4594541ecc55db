"""One of torchrun's processes. The first is told the job's folder, and tells those on other machines."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from accelerate.utils import broadcast_object_list

from cirp.encoder import Encoder
from cirp.training.data import TrainingSet
from cirp.training.launch import FAILURE, PROGRESS, SETTINGS
from cirp.training.loop import make_accelerator, run_loop


def main(arguments: list[str]) -> None:
    job = _read(Path(arguments[0])) if arguments else {"device": "cuda" if torch.cuda.is_available() else "cpu"}
    accelerator = make_accelerator(cpu=job["device"] == "cpu")
    (told,) = broadcast_object_list([arguments])
    if not told or not Path(told[0]).is_dir():
        sys.exit("The job's folder is not here. Make the launching machine node 0, and mount its folders at one path.")
    folder = Path(told[0])
    job = _read(folder)
    settings = SETTINGS[job["kind"]](**job["settings"])
    states = {modality: np.load(folder / f"{modality}.npy", mmap_mode="r") for modality in job["states"]}
    data = TrainingSet(job["contents"], np.load(folder / "examples.npy"), states)
    encoder = Encoder.load(folder / "start", accelerator.device)
    encoder.prepare(settings.layers, settings.max_tokens)

    def report(description: str, done: int, total: int) -> None:
        # Once the launcher is gone this fails, which ends the run.
        if accelerator.is_main_process:
            print(PROGRESS + json.dumps([description, done, total]), flush=True)

    run_loop(encoder, data, settings, job["seed"], folder.parent, report)
    if accelerator.is_main_process:
        encoder.save(folder / "trained")
    accelerator.end_training()


def _read(folder: Path) -> dict:
    return json.loads((folder / "job.json").read_text("utf-8"))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Exception as error:
        print(FAILURE + json.dumps([type(error).__name__, str(error)]), flush=True)
        raise
