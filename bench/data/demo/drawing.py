"""Product pictures: an outline, filled with a colour and a pattern."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from bench.data.demo.products import COLOURS, Kind

_CANVAS = 192
_SHRINK = 2
"""Drawing large and shrinking smooths the edges."""


def draw_product(kind: Kind, colour: str, pattern: str, rng: np.random.Generator) -> Image.Image:
    """No two pictures are the same: shade, size, tilt and side vary."""
    mask = _silhouette(kind, scale=rng.uniform(0.85, 1.0)).rotate(rng.uniform(-8, 8))
    if rng.random() < 0.5:
        mask = ImageOps.mirror(mask)
    shade = tuple(int(channel) for channel in np.clip(COLOURS[colour] + rng.integers(-15, 16, 3), 0, 255))
    picture = Image.new("RGB", mask.size, "white")
    picture.paste(_fabric(shade, pattern), mask=mask)
    return picture.reduce(_SHRINK)


def _silhouette(kind: Kind, scale: float) -> Image.Image:
    mask = Image.new("L", (_CANVAS, _CANVAS))
    pen = ImageDraw.Draw(mask)
    for shape, *numbers in map(str.split, kind.outline.split(";")):
        points = [((int(number) - 50) * scale + 50) * _CANVAS / 100 for number in numbers]
        (pen.polygon if shape == "P" else pen.ellipse)(points, fill=0 if shape == "H" else 255)
    return mask


def _fabric(shade: tuple[int, ...], pattern: str) -> Image.Image:
    fabric = Image.new("RGB", (_CANVAS, _CANVAS), shade)
    pen = ImageDraw.Draw(fabric)
    pale = tuple((channel + 3 * 255) // 4 for channel in shade)
    for row, top in enumerate(range(0, _CANVAS, 22)):
        if pattern == "striped":
            pen.rectangle((0, top, _CANVAS, top + 8), fill=pale)
        elif pattern == "dotted":
            for left in range(11 * (row % 2), _CANVAS, 22):
                pen.ellipse((left, top, left + 10, top + 10), fill=pale)
    return fabric
