"""The two things that can be trained. Each gives unit vectors for a modality's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cirp.backbones.backbone import Backbone
from cirp.head import Head, even_sample
from cirp.vectors import MODALITIES, Array, Modality
from cirp.whitening import Whitening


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

    def __init__(self, start: Head, vectors: Mapping[Modality, Array]) -> None:
        super().__init__()
        self.start, self.width = start, len(next(iter(start.means.values())))
        self.shifts = nn.ParameterDict({modality: torch.zeros(self.width, self.width) for modality in vectors})
        for modality, rows in vectors.items():
            self.register_buffer(modality, _equalising(even_sample(rows)))

    def forward(self, modality: Modality, vectors: Tensor) -> Tensor:
        vectors = vectors.to(self.shifts[modality])
        return _unit(vectors + vectors @ self.get_buffer(modality) @ self.shifts[modality])

    def head(self) -> Head:
        """All the maps are linear, so they fold into one matrix."""
        matrices = dict(self.start.matrices)
        for modality in MODALITIES:
            if modality in self.shifts:
                shift = (self.get_buffer(modality) @ self.shifts[modality]).numpy(force=True)
                matrices[modality] = matrices[modality] + matrices[modality] @ shift
        return Head(self.start.means, matrices)


def _equalising(vectors: Array) -> Tensor:
    """Gives all directions the same variance, so that the shift learns from fine ones as fast as from broad ones."""
    matrix = Whitening.fit(vectors, power=0.5).matrix
    return torch.from_numpy(matrix / (np.linalg.norm(vectors @ matrix, axis=1).mean() or 1))


def _unit(vectors: Tensor) -> Tensor:
    """In fp32 at least: in bf16, cosines near 1 are 0.004 apart, which a low temperature turns into noise."""
    return functional.normalize(vectors.to(torch.promote_types(vectors.dtype, torch.float32)))
