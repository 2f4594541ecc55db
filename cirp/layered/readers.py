"""From titles and image files to tensors. Readers hold no weights, so that loader processes can have copies."""

import io
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cirp.errors import CirpError
from cirp.images import BadImage, open_image

LONGEST_TITLE = 2_000
"""Characters. No backbone reads further, and tokenisers are slow on one endless word."""
WIDEST_ASPECT = 20


class Padded(NamedTuple):
    """Sequences of one batch: token ids, pixels or hidden states."""

    values: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, rows: Sequence[Tensor]) -> "Padded":
        return cls(pad_sequence(list(rows), batch_first=True), torch.tensor([len(row) for row in rows]))

    @property
    def mask(self) -> Tensor:
        return torch.arange(self.values.shape[1], device=self.values.device) < self.lengths[:, None]

    def to(self, device: torch.device, non_blocking: bool = False) -> "Padded":
        return Padded(*(tensor.to(device, non_blocking=non_blocking) for tensor in self))


@dataclass(frozen=True)
class TitleReader:
    """A transformers tokeniser."""

    tokenizer: Any
    max_tokens: int
    fixed_length: ClassVar[bool] = False
    batch_size: ClassVar[int] = 32
    window: ClassVar[int] = 2_048
    """How many inputs to read ahead and sort by length."""

    def read(self, titles: Sequence[str]) -> list[Tensor]:
        return [torch.tensor(ids) for ids in self.tokenize([title[:LONGEST_TITLE] for title in titles])]

    def tokenize(self, titles: list[str]) -> list[list[int]]:
        return self.tokenizer(titles, truncation=True, max_length=self.max_tokens)["input_ids"]


@dataclass(frozen=True)
class ImageReader:
    """Gives bytes of shape (3, size, size). They are normalised on the device, which quarters the traffic to it."""

    size: int
    resample: int = Image.Resampling.BICUBIC
    shortest_side: int | None = None
    """Scale to this and take the centre. Without it, the whole picture is squashed into the square."""
    batch_size: ClassVar[int] = 16
    window: ClassVar[int] = 256

    def read(self, paths: Sequence[str], seeds: Sequence[Sequence[int]] | None = None) -> list[Tensor | None]:
        """None stands for a bad image. With `seeds`, each image gets a random crop and flip."""
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(self._read_one, paths, seeds or [None] * len(paths)))

    def _read_one(self, path: str, seed: Sequence[int] | None) -> Tensor | None:
        try:
            image = open_image(io.BytesIO(Path(path).read_bytes()))
        except OSError as error:  # unlike damage, this may pass, so nothing may be computed without the image
            raise CirpError(f"The image {path} cannot be read ({error.strerror}). Restore it, and try again.") from None
        except BadImage:
            return None
        return torch.from_numpy(np.array(self._square(_augment(image, seed) if seed else image))).permute(2, 0, 1)

    def _square(self, image: Image.Image) -> Image.Image:
        if self.shortest_side is None:
            return image.resize((self.size, self.size), self.resample)
        shortest = min(image.size)
        # Scaling a thin strip up would take gigabytes, nearly all of them cropped away.
        image = _centre(image, *(min(side, WIDEST_ASPECT * shortest) for side in image.size))
        width, height = (int(self.shortest_side * side / shortest) for side in image.size)
        return _centre(image.resize((width, height), self.resample), self.size, self.size)


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    if image.size == (width, height):
        return image
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def _augment(image: Image.Image, seed: Sequence[int]) -> Image.Image:
    random = np.random.default_rng(seed)
    share = math.sqrt(random.uniform(0.5, 1))
    width, height = (math.ceil(share * side) for side in image.size)
    left, top = int(random.integers(image.width - width + 1)), int(random.integers(image.height - height + 1))
    image = image.crop((left, top, left + width, top + height))
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image
