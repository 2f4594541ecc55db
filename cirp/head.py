"""A head: a linear map on an encoder's vectors. It starts as their whitening, and is all that a CPU run trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cirp.vectors import Array, Modality
from cirp.whitening import Whitening

FITTED_ITEMS = 20_000
"""Enough for a covariance."""


def even_sample(rows: Array) -> Array:
    """From all parts, since a joint corpus holds one dataset after another."""
    return rows[:: len(rows) // (FITTED_ITEMS + 1) + 1]


@dataclass(frozen=True)
class Head:
    """A vector becomes `(vector - mean) @ matrix`, at unit length. A modality that it has not seen passes unchanged."""

    means: dict[Modality, Array] = field(default_factory=dict)
    matrices: dict[Modality, Array] = field(default_factory=dict)

    @classmethod
    def untrained(cls, vectors: Mapping[Modality, Array], earlier: Sequence[Head]) -> Head:
        """It whitens these vectors, unless an earlier head has: then it changes nothing."""
        head = cls()
        for modality, rows in vectors.items():
            rows, width = rows[rows.any(axis=1)], rows.shape[1]
            varied = (rows != rows[:1]).any()  # a single vector would be centred to nothing
            if varied and not any(modality in other.means for other in earlier):
                start = Whitening.fit(rows)
            else:
                start = Whitening(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))
            head.means[modality], head.matrices[modality] = start.mean, start.matrix
        return head

    def __call__(self, modality: Modality, vectors: Array) -> Array:
        """Zeros, which stand for a damaged image, stay zeros."""
        if modality not in self.means:
            return vectors
        mapped = (vectors - self.means[modality]) @ self.matrices[modality] * vectors.any(axis=1, keepdims=True)
        return mapped / np.linalg.norm(mapped, axis=1, keepdims=True).clip(min=1e-12)

    def towards(self, trained: Head, share: float) -> Head:
        """This head, moved by a share of the way to what training made of it."""
        return Head(
            self.means, {m: start + share * (trained.matrices[m] - start) for m, start in self.matrices.items()}
        )
