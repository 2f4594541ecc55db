"""A tower encodes one modality. It has a frozen lower part, whose output can be kept, and an upper part to train."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from cirp.layered.block import Block
from cirp.layered.readers import Padded

ALL_LAYERS = -1
"""Train everything, the embeddings too."""

Pooling: TypeAlias = Literal["first", "last", "head"]


class Tower(nn.Module):
    """`projection(upper(lower(inputs)))` is the vector that the contrastive losses see."""

    def __init__(self, reader: Any, projection: nn.Module) -> None:
        super().__init__()
        self.reader, self.projection = reader, projection

    @property
    def pooled_below(self) -> bool:
        """Whether `lower` gives one position per input."""
        return False

    def lower_parameters(self) -> list[nn.Parameter]:
        """The weights that `lower` uses. Without any, there is no output to keep."""
        return []

    def lower(self, inputs: Padded) -> Padded:
        return inputs

    def upper(self, states: Padded) -> Tensor:
        raise NotImplementedError

    def train_top(self, layers: int) -> None:
        """Freeze all but the top layers and the projection."""
        self.requires_grad_(layers == ALL_LAYERS)
        self.projection.requires_grad_()
        for parameter in self._split(layers):
            parameter.requires_grad_()

    def _split(self, layers: int) -> Iterable[nn.Parameter]:
        """Move the border between the two parts, and give the parameters above it."""
        raise NotImplementedError


class Stem(nn.Module):
    """A library's embedding layer. For images, it first normalises the bytes."""

    def __init__(self, embed: nn.Module, mean: Sequence[float] = (), std: Sequence[float] = (), **options: Any) -> None:
        super().__init__()
        self.embed, self.options = embed, options
        self.normalise = Normalise(mean, std) if mean else None

    def forward(self, inputs: Padded) -> Padded:
        if self.normalise is None:
            return Padded(self.embed(inputs.values), inputs.lengths)
        states = self.embed(self.normalise(inputs.values), **self.options)
        return Padded(states, torch.full_like(inputs.lengths, states.shape[1]))


class Normalise(nn.Module):
    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(255 * torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.to(self.mean.dtype).sub_(self.mean).div_(self.std)


class LayeredTower(Tower):
    """A transformer that is run layer by layer. `head` follows the pooled position, or pools all positions itself.

    With no layer to train, the border lies after the last attention, where one position is all that is left.
    """

    def __init__(
        self, reader: Any, stem: Stem, blocks: Iterable[Block], pooling: Pooling, head: nn.Module, projection: nn.Module
    ) -> None:
        super().__init__(reader, projection)
        self.stages: Any = nn.ModuleList([stem, *blocks])
        self.pooling, self.head = pooling, head
        self.border = len(self.stages)

    @property
    def pooled_below(self) -> bool:
        return self.border == len(self.stages) and self.pooling != "head"

    def lower_parameters(self) -> list[nn.Parameter]:
        upper = set(map(id, self._upper_parameters()))
        return [weight for weight in self.stages.parameters() if id(weight) not in upper]

    def lower(self, inputs: Padded) -> Padded:
        if self.pooled_below:
            return Padded(self._pool(inputs, 0)[:, None], torch.ones_like(inputs.lengths))
        return self._through(inputs, slice(self.border))

    def upper(self, states: Padded) -> Tensor:
        if self.pooling == "head":
            return self.sequence(states)
        pooled = states.values[:, 0] if self.pooled_below else self._pool(states, self.border)
        return self.head(self.stages[-1].feed(pooled))

    def sequence(self, states: Padded) -> Tensor:
        """The upper part without the shortcut: `head` applied to every position."""
        return self.head(self._through(states, slice(self.border, None)).values)

    def _through(self, states: Padded, stages: slice) -> Padded:
        for stage in list(self.stages)[stages]:
            states = stage(states)
        return states

    def _pool(self, states: Padded, first_stage: int) -> Tensor:
        states = self._through(states, slice(first_stage, -1))
        positions = states.lengths - 1 if self.pooling == "last" else torch.zeros_like(states.lengths)
        return self.stages[-1].attend_at(states, positions)

    def _upper_parameters(self) -> list[nn.Parameter]:
        modules = self.stages[-1].feed_modules if self.pooled_below else self.stages[self.border :]
        return [weight for module in (*modules, self.head) for weight in module.parameters()]

    def _split(self, layers: int) -> Iterable[nn.Parameter]:
        self.border = 0 if layers == ALL_LAYERS else max(len(self.stages) - layers, 1)
        return self._upper_parameters()
