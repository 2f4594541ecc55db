"""Centring and whitening, which keep a few broad directions from drowning an encoder's fine ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Whitening:
    """The affine map `(vectors - mean) @ matrix`. The matrix is symmetric, so the vectors keep their axes."""

    mean: Vectors
    matrix: Vectors

    @classmethod
    def fit(cls, vectors: Vectors, power: float = 0.25, floor: float = 0.1) -> Whitening:
        """Scale each principal direction by (its variance + `floor` x the mean variance) to the power `-power`.

        A power of 0 only centres, and 0.5 with no floor gives all directions the same variance.
        """
        mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = vectors - mean
        variances, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(vectors))
        # Rounding leaves some variances below zero, and vectors that are all alike have none at all.
        floored = (variances + floor * variances.mean()).clip(min=1e-12)
        return cls(mean, ((directions * floored**-power) @ directions.T).astype(np.float32))

    def apply(self, vectors: Vectors) -> Vectors:
        return (vectors - self.mean) @ self.matrix
