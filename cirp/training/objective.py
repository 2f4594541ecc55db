"""The losses of one batch. Each distinct title and image is encoded once, and its frozen layers run once at most."""

from collections.abc import Callable
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from cirp.devices import native_precision
from cirp.encoder import Encoder
from cirp.layered.readers import Padded
from cirp.settings import BlipSettings, PretrainSettings, TrainSettings
from cirp.training.contrast import Keyed, contrast, terms_of
from cirp.training.data import ABSENT, Batch, TrainingSet
from cirp.training.momentum import MomentumTowers, Queue
from cirp.vectors import MODALITIES

TEMPERATURE_RANGE = (0.001, 0.5)
CHECKPOINT_ROWS = 4


class Objective(nn.Module):
    """Gives this process's share of each loss: the shares of all processes add up to the joined batch's mean."""

    def __init__(
        self, encoder: Encoder, data: TrainingSet, settings: TrainSettings, seed: int, accelerator: Accelerator
    ) -> None:
        super().__init__()
        self.data, self.settings, self.accelerator = data, settings, accelerator
        self.itc, self.cic = (settings.itc, settings.cic) if isinstance(settings, PretrainSettings) else (True, False)
        asked = settings.precision
        self.bf16 = (native_precision(encoder.device.type) if asked == "auto" else asked) == "bf16"
        self.towers: Any = nn.ModuleDict({m: encoder.towers[m] for m in MODALITIES if data.numbers(m)})
        self.temperature = nn.Parameter(next(self.towers.parameters()).new_tensor(settings.temperature))
        self.momentum = MomentumTowers(self.towers, settings.momentum)
        self.width = encoder.contrast_width
        self.queues = {
            m: Queue(settings.queue_size, self.width, self.temperature) for m in MODALITIES if m in self.towers
        }
        self.matching = None
        if isinstance(settings, BlipSettings):
            from cirp.training.matching import Matching

            self.matching = Matching(encoder, settings, seed, self.in_pieces)

    def forward(self, batch: Batch, soft_weight: float) -> dict[str, Tensor]:
        autocast = torch.autocast(self.temperature.device.type, torch.bfloat16, enabled=self.bf16)
        with autocast:
            online, momentum, patches = self._encode(batch)
        # In bf16, cosines near 1 are 0.004 apart, which a low temperature turns into noise.
        fresh = self._gather(Keyed(batch.numbers, momentum))
        losses = self._contrast(batch, Keyed(batch.numbers, online), momentum, fresh, soft_weight)
        if self.matching is not None:
            with autocast:
                losses |= self.matching(batch, patches, fresh, self.temperature.detach())
        return losses

    @torch.no_grad()
    def after_update(self) -> None:
        self.temperature.clamp_(*TEMPERATURE_RANGE)
        self.momentum.update()

    def state(self) -> dict[str, Tensor]:
        """Everything that training changes. The tensors are the live ones."""
        state: dict[str, Tensor] = {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
        state |= {f"momentum.{name}": weight for name, weight in self.momentum.weights.items()}
        for modality, queue in self.queues.items():
            state |= {f"queue.{modality}.{name}": tensor for name, tensor in vars(queue).items()}
        return state

    def in_pieces(self, function: Callable[..., Tensor], *columns: Tensor) -> Tensor:
        """`function` of the rows. Under gradient checkpointing, only a few rows' activations exist at a time."""
        if not self.settings.gradient_checkpointing:
            return function(*columns)
        pieces = zip(*(column.split(CHECKPOINT_ROWS) for column in columns), strict=True)
        return torch.cat([checkpoint(function, *piece, use_reentrant=False) for piece in pieces])

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | None]:
        """The online and momentum vectors of the batch's contents, and for matching, its images' patches."""
        nothing = self.temperature.new_zeros(0, self.width)
        online, momentum, patches = [nothing], [nothing], None
        for modality, inputs in batch.inputs.items():
            tower, slow = self.towers[modality], self.momentum.towers[modality]
            with torch.no_grad():
                if modality in self.data.states:
                    states = Padded(inputs.values.to(torch.bfloat16 if self.bf16 else nothing.dtype), inputs.lengths)
                else:
                    states = tower.lower(inputs)
                momentum.append(slow.projection(slow.upper(states)).to(nothing.dtype))
            if modality == "image" and self.matching is not None:
                patches = self._run(tower.sequence, states)
                pooled = patches[:, 0]
            else:
                pooled = self._run(tower.upper, states)
            online.append(tower.projection(pooled).to(nothing.dtype))
        return functional.normalize(torch.cat(online)), functional.normalize(torch.cat(momentum)), patches

    def _run(self, part: Callable[[Padded], Tensor], states: Padded) -> Tensor:
        return self.in_pieces(lambda values, lengths: part(Padded(values, lengths)), *states)

    def _gather(self, keys: Keyed) -> Keyed:
        """The distinct keys of all processes, in the order that one process would have them in."""
        if self.accelerator.num_processes == 1:
            return keys
        numbers = self.accelerator.gather(self.accelerator.pad_across_processes(keys.numbers, pad_index=ABSENT))
        vectors = self.accelerator.gather(self.accelerator.pad_across_processes(keys.vectors))
        numbers, order = numbers.sort(stable=True)
        first = numbers != torch.cat([numbers.new_full((1,), ABSENT), numbers[:-1]])
        return Keyed(numbers[first], vectors[order[first]])

    def _contrast(
        self, batch: Batch, online: Keyed, momentum: Tensor, fresh: Keyed, soft_weight: float
    ) -> dict[str, Tensor]:
        terms = terms_of(batch.examples, self.itc, self.cic)
        # Tied to a weight, so that a process with nothing to score still joins the backward pass.
        itc = cic = 0 * self.temperature
        for modality, queue in self.queues.items():
            span = self.data.numbers(modality)
            keys, seeking = fresh.among(span), terms.take((terms.targets >= span.start) & (terms.targets < span.stop))
            if len(seeking.weights):
                losses = contrast(seeking, online, momentum, keys, queue.keys, self.temperature, soft_weight)
                losses = losses * seeking.weights / len(batch.joined)
                itc, cic = itc + losses[~seeking.cross_item].sum(), cic + losses[seeking.cross_item].sum()
            queue.push(keys)
        return {name: loss for name, loss, wanted in (("itc", itc, self.itc), ("cic", cic, self.cic)) if wanted}
