"""One file with all that a run needs to go on. The batches need no state, since each follows from its number."""

import hashlib
import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from cirp.encoder import Encoder
from cirp.errors import CirpError
from cirp.files import atomic_path
from cirp.settings import INCIDENTAL, TrainSettings
from cirp.training.data import TrainingSet


class Checkpoint:
    def __init__(self, path: Path, run_key: str, state: dict[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
        self.path, self.run_key, self.state, self.optimizer = path, run_key, state, optimizer

    def save(self, steps_done: int) -> None:
        tensors = dict(self.state)
        for place, slots in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{place}.{name}": tensor for name, tensor in slots.items()}
        with atomic_path(self.path) as scratch:
            copies = {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}
            save_file(copies, scratch, {"run": self.run_key, "steps": str(steps_done)})

    @torch.no_grad()
    def restore(self) -> int:
        """The steps already made: 0 where the file is absent or unreadable."""
        try:
            with safe_open(self.path, "pt") as file:
                about = file.metadata()
        except FileNotFoundError, SafetensorError:
            return 0
        if about["run"] != self.run_key:
            raise CirpError(f"'{self.path}' is from a run with other data or settings. Delete it, or use a new folder.")
        slots: dict[int, dict[str, Tensor]] = {}
        for name, tensor in load_file(self.path).items():
            if name.startswith("optimizer."):
                _, place, slot = name.split(".")
                slots.setdefault(int(place), {})[slot] = tensor.clone()
            else:
                self.state[name].copy_(tensor)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": slots})
        return int(about["steps"])


def run_key(encoder: Encoder, data: TrainingSet, settings: TrainSettings, seed: int) -> str:
    """What a checkpoint must share with the run that takes it up. Images count by name, so that data may move."""
    names = [Path(path).name for path in data.contents.get("image", [])]
    lasting = settings.model_dump(exclude=set(INCIDENTAL))
    described = [encoder.source.label, lasting, seed, data.contents.get("text"), names]
    arrays = b"".join(array.tobytes() for array in (data.examples, data.weights) if array is not None)
    return hashlib.sha256(json.dumps(described).encode() + arrays).hexdigest()
