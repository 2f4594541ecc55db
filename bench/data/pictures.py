"""Product images as a dataset stores them: small, upright JPEG files."""

import hashlib
from pathlib import Path

from PIL import Image

from cirp.files import atomic_path

SHORT_SIDE = 256
"""A little above the 224 pixels that the backbones train on, which leaves room to crop."""
LONG_SIDE = 1024
MAX_IMAGE_BYTES = 32 << 20


def picture_name(source: bytes) -> str:
    """A safe file name whatever the item's id, spread over 256 folders."""
    digest = hashlib.sha256(source).hexdigest()
    return f"{digest[:2]}/{digest[2:24]}.jpg"


def store_picture(image: Image.Image, target: Path) -> None:
    scale = min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
    if scale < 1:
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    with atomic_path(target) as scratch:
        image.save(scratch, "JPEG", quality=92)
