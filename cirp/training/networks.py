"""The two things that can be trained. Each gives unit vectors for a modality's inputs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cirp.backbones.backbone import Backbone
from cirp.head import Head
from cirp.vectors import Modality


class TopLayers(nn.Module):
    """A backbone with some trainable layers. Heads that earlier training put on it stay as they are."""

    def __init__(self, backbone: Backbone, heads: Sequence[Head]) -> None:
        super().__init__()
        self.backbone, self.heads = backbone, heads
        with torch.no_grad():
            self.width = self("text", ["a title"]).shape[1]

    def forward(self, modality: Modality, inputs: Any) -> Tensor:
        return self.finish(modality, self.backbone(modality, inputs))

    def finish(self, modality: Modality, features: Tensor) -> Tensor:
        """The losses see what follows the projection, unless a head was trained on what comes before it."""
        if self.backbone.projected or not self.heads:
            features = self.backbone.project(modality, features)
        vectors = _unit(features)
        for head in self.heads:
            if modality in head.means:
                mean, matrix = (vectors.new_tensor(part[modality]) for part in (head.means, head.matrices))
                vectors = _unit((vectors - mean) @ matrix)
        return vectors


class HeadShift(nn.Module):
    """What training adds to a new head. Its inputs are that head's vectors, and at first it changes nothing."""

    def __init__(self, start: Head) -> None:
        super().__init__()
        self.start, self.width = start, len(next(iter(start.means.values())))
        self.shifts = nn.ParameterDict({modality: torch.zeros(self.width, self.width) for modality in start.means})

    def forward(self, modality: Modality, vectors: Tensor) -> Tensor:
        vectors = vectors.to(self.shifts[modality])
        return _unit(vectors + vectors @ self.shifts[modality])

    def head(self) -> Head:
        """Both maps are linear, so they fold into one matrix."""
        start = self.start.matrices
        return Head(self.start.means, {m: start[m] + start[m] @ self.shifts[m].numpy(force=True) for m in start})


def _unit(vectors: Tensor) -> Tensor:
    """In fp32 at least: in bf16, cosines near 1 are 0.004 apart, which a low temperature turns into noise."""
    return functional.normalize(vectors.to(torch.promote_types(vectors.dtype, torch.float32)))
