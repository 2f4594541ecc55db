"""Opens an image as it looks: upright, in RGB, on white."""

from pathlib import Path
from typing import IO

from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 64_000_000
"""Larger images are refused before they are decoded: this many take about 250 MB."""


class BadImage(ValueError):
    """An image is absent, damaged or too large. The message names no path."""


def open_image(source: str | Path | IO[bytes]) -> Image.Image:
    """The decoded RGB image. Raises `BadImage`."""
    too_large = f"it has more than {MAX_PIXELS:,} pixels; scale it down"
    try:
        with Image.open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                raise BadImage(too_large)
            return _to_rgb(ImageOps.exif_transpose(image))
    except BadImage, MemoryError:
        raise
    except Image.DecompressionBombError:
        raise BadImage(too_large) from None
    except UnidentifiedImageError:
        raise BadImage("it is not in a known image format") from None
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged files.
        raise BadImage(f"it cannot be read ({getattr(error, 'strerror', None) or error})") from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit values at 255, which turns most of a picture white, or 0 to 1 black."""
    import numpy as np

    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        grey = (values >> 8).astype(np.uint8)
    else:
        # Floats and 32-bit integers do not say what is white, so it is the first usual top that about holds them.
        finite = np.nan_to_num(values, posinf=0, neginf=0).clip(min=0)
        white = next((top for top in (1, 255, 65_535) if finite.max() < 1.5 * top), finite.max())
        grey = (finite * (255 / white)).round().clip(max=255).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)
