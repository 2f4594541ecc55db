"""The objective of one batch (Eq. 6)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cirp.settings import PretrainSettings, TrainSettings
from cirp.training import processes
from cirp.training.data import Batch, TrainingSet
from cirp.training.losses import Item, Keys, Losses, View
from cirp.training.momentum import MomentumEncoder, Queue

TEMPERATURE_RANGE = (0.001, 0.5)
CHECKPOINT_ROWS = 4


class Objective(nn.Module):
    """Gives this process's share of each loss: the shares of all processes add up to the whole batch's mean."""

    def __init__(self, network: Any, data: TrainingSet, settings: TrainSettings) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        self.temperature = nn.Parameter(next(network.parameters()).new_tensor(settings.temperature))
        self.momentum = MomentumEncoder(network, settings.momentum)
        self.queues = [Queue(settings.queue_size, network.width, self.temperature) for _ in data.contents]

    def forward(self, batch: Batch, soft_weight: float) -> dict[str, Tensor]:
        return self.contrast(batch, self._encode(self.network, batch), soft_weight)[0]

    def contrast(self, batch: Batch, online: Tensor, soft_weight: float) -> tuple[dict[str, Tensor], Keys]:
        """The losses, from a vector for each of the batch's contents; and the keys of all processes."""
        items, keys = self._items(batch, online)
        losses, settings, terms = Losses(self.temperature, soft_weight), self.settings, {}
        if isinstance(settings, PretrainSettings):
            i, j = items
            if settings.itc and (settings.layers or i.v is not i.t):
                terms["itc"] = settings.itc_weight * (losses.itc(i) + losses.itc(j))
            if settings.cic:
                terms["cic"] = losses.cic_of_items(i, j) if settings.cic_of_items else losses.cic(i, j)
            if settings.itc and settings.layers == 0:
                terms["hold"] = settings.hold * _drift(batch, online)
        else:
            terms["itc"] = losses.itc(*items)
        return {name: term.sum() / batch.size for name, term in terms.items()}, keys

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.temperature.device.type, torch.bfloat16, enabled=self.settings.precision == "bf16")

    def in_pieces(self, function: Callable[..., Tensor], *columns: Any) -> Tensor:
        """`function` of the rows. Under gradient checkpointing, only a few rows' activations exist at a time."""
        if not (self.settings.gradient_checkpointing and self.settings.layers and torch.is_grad_enabled()):
            return function(*columns)
        starts = range(0, len(columns[0]), CHECKPOINT_ROWS)
        pieces = [[column[start : start + CHECKPOINT_ROWS] for column in columns] for start in starts]
        return torch.cat([checkpoint(function, *piece, use_reentrant=False) for piece in pieces])

    @torch.no_grad()
    def after_update(self) -> None:
        # A head's temperature stays fixed: a learned one did worse on validation queries.
        self.temperature.clamp_(*(TEMPERATURE_RANGE if self.settings.layers else [self.settings.temperature] * 2))
        self.momentum.update()

    def state(self) -> dict[str, Tensor]:
        """Everything that training changes. The tensors are the live ones."""
        state: dict[str, Tensor] = {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
        state |= {f"momentum.{name}": weight for name, weight in self.momentum.weights.items()}
        for slot, queue in enumerate(self.queues):
            state |= {f"queue.{slot}.{name}": tensor for name, tensor in vars(queue).items()}
        return state

    def _encode(self, network: Any, batch: Batch) -> Tensor:
        """Each distinct title and image once, however many pairs and losses use it."""
        with self.autocast():
            vectors = [self.in_pieces(partial(network, modality), inputs) for modality, inputs in batch.inputs.items()]
        return torch.cat(vectors) if vectors else self.temperature.new_zeros(0, network.width)

    def _items(self, batch: Batch, online: Tensor) -> tuple[list[Item], Keys]:
        """Each side of the pairs, as the losses take it. The batch's keys then join the queues."""
        with torch.no_grad():
            momentum = self._encode(self.momentum.network, batch)
        shown, rows = batch.shown.to(online.device), batch.rows.to(online.device)
        keys = Keys(processes.gather(shown), processes.gather(momentum[rows]))

        def view(side: int, slot: int) -> View:
            mine, fresh = rows[:, side, slot], Keys(keys.numbers[:, side, slot], keys.vectors[:, side, slot])
            among = self.queues[slot].after(fresh)
            return View(shown[:, side, slot], online.index_select(0, mine), momentum[mine], among)

        sides = [[view(side, slot) for slot in range(shown.shape[2])] for side in range(shown.shape[1])]
        for slot, queue in enumerate(self.queues):
            queue.push(Keys(keys.numbers[:, :, slot].flatten(), keys.vectors[:, :, slot].flatten(0, 1)))
        return [Item(t=views[0], v=views[-1]) for views in sides], keys


def _drift(batch: Batch, online: Tensor) -> Tensor:
    """How far a head has moved the items that have one modality alone, and so no image-text contrast to hold them."""
    start = torch.cat(list(batch.inputs.values())).to(online) if batch.inputs else online
    first, last = batch.rows[..., 0], batch.rows[..., -1]
    return (1 - (online * start).sum(1)).index_select(0, first[first == last].to(online.device))
