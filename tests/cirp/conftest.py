import numpy as np
import pytest
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 180, 60), "blue": (40, 60, 220), "yellow": (240, 220, 40)}


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    """The titles and image files of 16 items, all different, and 21 related pairs."""
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    titles, images = [], []
    for colour, rgb in COLOURS.items():
        for thing in ("hat", "long scarf", "shoe", "big woollen coat"):
            pixels = random.normal(rgb, 60, size=(random.integers(30, 60), random.integers(30, 60), 3))
            titles.append(f"{colour} {thing}")
            images.append(str(folder / f"{titles[-1]}.png"))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(images[-1])
    return titles, images, np.array([random.choice(16, 2, replace=False) for _ in range(21)])


@pytest.fixture(scope="session")
def damaged(tmp_path_factory):
    (path := tmp_path_factory.mktemp("damaged") / "page.png").write_text("<html>")
    return str(path)
