"""The head predicts relations from content, and so gives them to items that have none."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from methods.corpus import Array
from methods.embeddings import unit_rows
from methods.fused.blend.parts import Part
from methods.products import threaded_product

WIDTH = 128
RIDGE = 0.5
"""The share of the mean variance that is added to each, so that faint directions are not blown up."""


@dataclass(frozen=True)
class Head:
    """The directions along which related items correlate most: a regularised canonical correlation."""

    centre: Array
    directions: Array
    signs: Array
    """Along a negative direction, unlike items attract. That is what a complement is."""

    @classmethod
    def fit(cls, features: Array, related: sparse.csr_array) -> Head:
        """`related` is symmetric, and says how strongly each two rows of `features` are related."""
        share = (related.sum(axis=1) / related.sum()).astype(np.float32)
        centre = share @ features
        centred = features - centre
        variances, axes = np.linalg.eigh((centred.T * share) @ centred)
        whitening = axes / np.sqrt(variances.clip(0) + RIDGE * variances.mean() + 1e-9)
        whitened = centred @ whitening
        correlations, directions = np.linalg.eigh(whitened.T @ threaded_product(related, whitened) / related.sum())
        main = np.argsort(-abs(correlations))[:WIDTH]
        strengths = correlations[main]
        return cls(centre, whitening @ directions[:, main] * np.sqrt(abs(strengths)), np.sign(strengths))

    def part(self, features: Array) -> Part:
        vectors = unit_rows((features - self.centre) @ self.directions) * features.any(axis=1, keepdims=True)
        return Part(vectors * self.signs, vectors)
