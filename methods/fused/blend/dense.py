"""blend's dense form: the best low-rank fit to its scores among some landmark items, extended to all items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from methods import Context, Embeddings, Items
from methods.corpus import CONTENT, Array
from methods.embeddings import Matrix, pick_columns
from methods.fused.blend.model import BlendModel
from methods.fused.blend.parts import Part
from methods.records import fitted_record

LANDMARKS = 5000


@dataclass(frozen=True)
class Compression:
    """Nyström's method: an item's vector is a linear map of its scores against the landmarks."""

    landmarks: Array
    for_seeds: Array
    """Maps a seed's scores for the landmarks to its query vector."""
    for_candidates: Array
    """Maps the landmarks' scores for a candidate to its vector."""

    @classmethod
    def fit(cls, blend: BlendModel, width: int, context: Context) -> Compression:
        corpus, sales = context.corpus, blend.signals.purchases.sales
        landmarks = np.sort(np.lexsort((-sales, ~corpus.has(*CONTENT)))[:LANDMARKS])
        everyone = np.arange(len(landmarks))
        scores = sum(part.scores(everyone, everyone) for part in _parts(blend, corpus.items[landmarks]))
        left, strengths, right = randomized_svd(scores, width, n_iter=1, random_state=context.seed)
        scales = np.divide(1, np.sqrt(strengths), out=np.zeros_like(strengths), where=strengths > 1e-5 * strengths[0])
        return cls(landmarks, right.T * scales, left * scales)


def embed_densely(blend: BlendModel, items: Items, width: int, context: Context) -> Embeddings:
    fitted = fitted_record(context, "compression", Compression, lambda: Compression.fit(blend, width, context))
    landmarks, missing = _parts(blend, context.corpus.items[fitted.landmarks]), blend.missing(items)
    seeds, candidates = np.zeros((2, len(items), fitted.for_seeds.shape[1]), np.float32)
    for rows, parts in blend.weighted_parts(items):
        for part, landmark in zip(parts, landmarks, strict=True):
            seeds[rows] += _through(part.seeds, landmark.candidates, fitted.for_seeds)
            candidates[rows] += _through(part.candidates, landmark.seeds, fitted.for_candidates)
    seeds[missing] = candidates[missing] = 0
    return Embeddings(candidates, missing, seeds, similarity="dot")


def _parts(blend: BlendModel, landmarks: Items) -> list[Part]:
    purchases = blend.signals.purchases
    return blend.weights.applied(blend.signals.parts(landmarks, purchases), purchases.sold(landmarks.ids))


def _through(rows: Matrix, landmarks: Matrix, mapping: Array) -> Array:
    """`rows @ landmarks.T @ mapping`, without the table of scores in between."""
    if sparse.issparse(rows):
        shared = np.intersect1d(rows.indices, landmarks.indices)
        rows, landmarks = pick_columns(rows, shared), pick_columns(landmarks, shared)
    return rows @ (landmarks.T @ mapping)
