"""From image files to a model's inputs."""

import io
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cirp.backbones.backbone import Transform
from cirp.errors import CirpError
from cirp.images import BadImage, open_image

WIDEST_ASPECT = 20


def read_pixels(
    transform: Transform, paths: Sequence[str], seeds: Sequence[Sequence[int]] | None = None
) -> list[Tensor | None]:
    """None stands for a damaged image. With `seeds`, each image gets a random crop and flip."""

    def read(path: str, seed: Sequence[int] | None) -> Tensor | None:
        try:
            image = open_image(io.BytesIO(Path(path).read_bytes()))
        except OSError as error:  # unlike damage, this may pass, so nothing may be computed without the image
            raise CirpError(f"The image {path} cannot be read ({error.strerror}). Restore it, and try again.") from None
        except BadImage:
            return None
        return transform(_without_long_ends(_augmented(image, seed) if seed else image))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(read, paths, seeds or [None] * len(paths)))


def _without_long_ends(image: Image.Image) -> Image.Image:
    """Scaling a thin strip up would take gigabytes, nearly all of them cropped away."""
    width, height = (min(side, WIDEST_ASPECT * min(image.size)) for side in image.size)
    if (width, height) == image.size:
        return image
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


def _augmented(image: Image.Image, seed: Sequence[int]) -> Image.Image:
    random = np.random.default_rng(seed)
    share = math.sqrt(random.uniform(0.5, 1))
    width, height = (math.ceil(share * side) for side in image.size)
    left, top = int(random.integers(image.width - width + 1)), int(random.integers(image.height - height + 1))
    image = image.crop((left, top, left + width, top + height))
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image
