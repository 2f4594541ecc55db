"""The slow copy of the towers that makes the keys, and the queue of its earlier keys."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from cirp.training.contrast import Keyed
from cirp.training.data import ABSENT


class MomentumTowers:
    """Only trainable weights are copied and averaged. Frozen ones are the online towers' own."""

    def __init__(self, towers: nn.ModuleDict, momentum: float) -> None:
        shared = [*(p for p in towers.parameters() if not p.requires_grad), *(t.reader for t in towers.values())]
        self.towers: Any = copy.deepcopy(towers, memo={id(thing): thing for thing in shared})
        self.online = [weight for weight in towers.parameters() if weight.requires_grad]
        self.weights = {name: weight for name, weight in self.towers.named_parameters() if weight.requires_grad}
        self.towers.zero_grad()
        for weight in self.weights.values():
            weight.requires_grad_(False)
        self.average = get_ema_multi_avg_fn(momentum)

    def update(self) -> None:
        self.average(list(self.weights.values()), self.online, None)


class Queue:
    """A ring of the latest keys. Any number can be pushed, and slots that were never filled are never negatives."""

    def __init__(self, size: int, width: int, like: Tensor) -> None:
        self.numbers = torch.full((size,), ABSENT, device=like.device)
        self.vectors = like.new_zeros(size, width)
        self.pushed = torch.zeros((), dtype=torch.long)

    @property
    def keys(self) -> Keyed:
        return Keyed(self.numbers, self.vectors).take(slice(int(self.pushed)))

    def push(self, keys: Keyed) -> None:
        if size := len(self.numbers):
            keys = keys.take(slice(-size, None))
            slots = (int(self.pushed) + torch.arange(len(keys.numbers), device=self.numbers.device)) % size
            self.numbers[slots], self.vectors[slots] = keys.numbers, keys.vectors
            self.pushed += len(slots)
