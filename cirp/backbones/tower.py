"""A tower encodes one modality. It has a frozen lower part, whose output can be kept, and an upper part to train."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from cirp.backbones.block import Block
from cirp.backbones.readers import Padded

ALL_LAYERS = -1
"""Train everything, the embeddings too."""

Pooling: TypeAlias = Literal["first", "last", "head"]


class Tower(nn.Module):
    """`projection(upper(lower(inputs)))` is the vector that the contrastive losses see."""

    def __init__(self, reader: Any, projection: nn.Module) -> None:
        super().__init__()
        self.reader, self.projection = reader, projection

    @property
    def lower_modules(self) -> Sequence[nn.Module]:
        """What `lower` runs. If nothing, there is no output to keep."""
        return ()

    def lower(self, inputs: Padded) -> Padded:
        for module in self.lower_modules:
            inputs = module(inputs)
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
    """A transformer that is run layer by layer. `head` follows the pooled position, or pools all positions itself."""

    def __init__(
        self, reader: Any, stem: Stem, blocks: Iterable[Block], pooling: Pooling, head: nn.Module, projection: nn.Module
    ) -> None:
        super().__init__(reader, projection)
        self.stages = nn.ModuleList([stem, *blocks])
        self.pooling, self.head = pooling, head
        self.border = len(self.stages) - 1

    @property
    def lower_modules(self) -> Sequence[nn.Module]:
        return list(self.stages)[: self.border]

    def upper(self, states: Padded) -> Tensor:
        if self.pooling == "head":
            return self.sequence(states)
        *middle, last = list(self.stages)[self.border :]
        for stage in middle:
            states = stage(states)
        assert isinstance(last, Block)
        positions = states.lengths - 1 if self.pooling == "last" else torch.zeros_like(states.lengths)
        return self.head(last.at(states, positions))

    def sequence(self, states: Padded) -> Tensor:
        """The upper part without the shortcut: `head` applied to every position."""
        for stage in list(self.stages)[self.border :]:
            states = stage(states)
        return self.head(states.values)

    def _split(self, layers: int) -> Iterable[nn.Parameter]:
        self.border = 0 if layers == ALL_LAYERS else max(len(self.stages) - layers, 1)
        return [*self.stages[self.border :].parameters(), *self.head.parameters()]
