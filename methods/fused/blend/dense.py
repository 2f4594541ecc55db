"""blend's dense form: factors of its scores among some landmark items, extended to all other items."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from methods import Context, Embeddings, Items
from methods.corpus import CONTENT, Array
from methods.embeddings import positions, scale_rows
from methods.fused.blend.factors import STEPS, Factors, LinearMap, factorise, inverse
from methods.fused.blend.model import BlendModel
from methods.fused.blend.parts import Part
from methods.records import fitted_record

FEWEST_LANDMARKS, MOST_LANDMARKS = 5_000, 40_000
LEAST_DEPTH, MOST_DEPTH = 30, 200
"""How many of a seed's best candidates are kept in place. Best-sellers, which are seeds more often, get more."""


@dataclass(frozen=True)
class Compression:
    landmarks: Array
    """Rows of the corpus: those with content if it has any, the best-sellers first."""
    weights: Array
    """A landmark's row and column of the table are multiplied by this, so that best-sellers are fitted better."""
    factors: Factors

    @classmethod
    def fit(cls, blend: BlendModel, width: int, context: Context) -> Compression:
        described, sales = context.corpus.has(*CONTENT), blend.signals.purchases.sales
        count = np.clip(described.sum() or len(sales), FEWEST_LANDMARKS, MOST_LANDMARKS)
        landmarks = np.sort(np.lexsort((-sales, ~described))[:count])
        weights = ((1 + sales[landmarks]) ** 0.25).astype(np.float32)
        depths = (LEAST_DEPTH * (1 + sales[landmarks]) ** 0.35).clip(max=MOST_DEPTH).astype(int)
        parts = _parts(blend, context.corpus.items[landmarks], weights)
        with context.progress("compressing", len(STEPS)) as advance:
            return cls(landmarks, weights, factorise(parts, depths, width, context.seed, advance))


def embed_densely(blend: BlendModel, items: Items, width: int, context: Context) -> Embeddings:
    fitted = fitted_record(context, "compression", Compression, lambda: Compression.fit(blend, width, context))
    places, missing = positions(fitted.landmarks, items.ids), blend.missing(items)
    scales = (~missing / fitted.weights[places]).astype(np.float32)[:, None]
    seeds, candidates = fitted.factors.seeds[places], fitted.factors.candidates[places]
    seeds *= scales
    candidates *= scales
    if len(others := np.flatnonzero((places < 0) & ~missing)):
        # Nyström's method: any other item gets the vectors that best rebuild its scores with the landmarks.
        factors, landmarks = fitted.factors, _parts(blend, context.corpus.items[fitted.landmarks], fitted.weights)
        for_seeds = [LinearMap.of(part.candidates, factors.candidates) for part in landmarks]
        for_candidates = [LinearMap.of(part.seeds, factors.seeds) for part in landmarks]
        shrink = inverse(factors.strengths)
        for rows, parts in blend.weighted_parts(items[others]):
            seeds[others[rows]] = shrink * sum(to(part.seeds) for to, part in zip(for_seeds, parts, strict=True))
            mapped = (to(part.candidates) for to, part in zip(for_candidates, parts, strict=True))
            candidates[others[rows]] = shrink * sum(mapped)
    return Embeddings(candidates, missing, seeds, similarity="dot")


def _parts(blend: BlendModel, landmarks: Items, weights: Array) -> list[Part]:
    purchases = blend.signals.purchases
    parts = blend.weights.applied(blend.signals.parts(landmarks, purchases), purchases.sold(landmarks.ids))
    return [Part(scale_rows(part.seeds, weights), scale_rows(part.candidates, weights)) for part in parts]
