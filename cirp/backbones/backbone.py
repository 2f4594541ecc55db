"""What the rest of the package asks of a pretrained model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from cirp.vectors import Modality

type Transform = Callable[[Image.Image], Tensor]
"""From an image to a model's input. It holds no weights, so that loader processes can have copies."""

LONGEST_TITLE = 2_000
"""Characters. No backbone reads further, and tokenisers are slow on one endless word."""
USUAL_TOKENS = 64


class Backbone(nn.Module):
    """A library's model, with its tokeniser and image transform. It runs by the library's own forward pass."""

    model: Any
    transform: Transform | None = None
    """None where the model takes no images."""
    max_tokens: int | None = None
    """Cuts titles shorter than the model itself would, where its architecture allows that."""
    projected: bool = True
    """Whether items are embedded after `project`."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, modality: Modality, inputs: Any) -> Tensor:
        """The features of a list of titles, or of a tensor of transformed images."""
        if modality == "text":
            return self.encode_titles([title[:LONGEST_TITLE] for title in inputs])
        return self.encode_images(inputs.to(self.device, non_blocking=True))

    def encode_titles(self, titles: list[str]) -> Tensor:
        raise NotImplementedError

    def encode_images(self, pixels: Tensor) -> Tensor:
        raise NotImplementedError

    def project(self, modality: Modality, features: Tensor) -> Tensor:
        """From features to the space that titles and images share. Most models' features are there already."""
        return features

    def token_counts(self, titles: list[str]) -> list[int]:
        """Titles with equal counts need no padding in one batch. This default suits a model of fixed length."""
        return [USUAL_TOKENS] * len(titles)

    def unlock(self, layers: int) -> None:
        """Make the top layers of each tower trainable, with all that follows them."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Write a folder that the model's own library loads."""
        raise NotImplementedError

    def token_limit(self, longest: int) -> int:
        return min(self.max_tokens or longest, longest)
