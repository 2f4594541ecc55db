"""An item's vector from those of its title and its image (Eq. 8)."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Modality = Literal["text", "image"]
MODALITIES: tuple[Modality, Modality] = ("text", "image")


def item_vectors(count: int, parts: Iterable[tuple[Array, Array]]) -> Array:
    """The mean of each item's unit vectors. A part is some items' rows and their vectors; zeros stand for none."""
    parts = list(parts)
    total = np.zeros((count, parts[0][1].shape[1] if parts else 1), dtype=np.float32)
    found = np.zeros(count, dtype=np.float32)
    for rows, vectors in parts:
        total[rows] += vectors
        found[rows] += vectors.any(axis=1)
    total /= np.maximum(found, 1)[:, None]
    return total
