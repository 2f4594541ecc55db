"""The slow copy of the encoder that makes the keys, and the queue of its earlier keys."""

import copy

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from cirp.training.losses import Keys


class MomentumEncoder:
    """Only trainable weights are copied and averaged. Frozen ones are the online encoder's own."""

    def __init__(self, online: nn.Module, momentum: float) -> None:
        frozen = {id(weight): weight for weight in online.parameters() if not weight.requires_grad}
        self.network = copy.deepcopy(online, memo=frozen).eval()
        self.online = [weight for weight in online.parameters() if weight.requires_grad]
        self.weights = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
        self.network.requires_grad_(False)
        self.average = get_ema_multi_avg_fn(momentum)

    def update(self) -> None:
        self.average(list(self.weights.values()), self.online, None)


class Queue:
    """A ring of the latest keys. Any number can be pushed, and slots that were never filled are never negatives."""

    def __init__(self, size: int, width: int, like: Tensor) -> None:
        self.numbers = torch.zeros(size, dtype=torch.long, device=like.device)
        self.vectors = like.new_zeros(size, width)
        self.pushed = torch.zeros((), dtype=torch.long)

    def after(self, fresh: Keys) -> Keys:
        """The fresh keys, and then the queued ones."""
        numbers, vectors = self.numbers[: int(self.pushed)], self.vectors[: int(self.pushed)]
        return Keys(torch.cat([fresh.numbers, numbers]), torch.cat([fresh.vectors, vectors]))

    def push(self, keys: Keys) -> None:
        if size := len(self.numbers):
            numbers, vectors = keys.numbers[-size:], keys.vectors[-size:]
            slots = (int(self.pushed) + torch.arange(len(numbers), device=numbers.device)) % size
            self.numbers[slots], self.vectors[slots] = numbers, vectors
            self.pushed += len(slots)
