"""blend's dense form: factors of its scores among some landmark items, extended to all other items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from methods import Context, Embeddings, Items
from methods.corpus import CONTENT, Array
from methods.embeddings import Matrix, positions, scale_rows
from methods.fused.blend.factors import ROUNDS, BestPairs, Factors, Solver, factorise, inverse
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
        with context.progress("compressing", ROUNDS) as advance:
            return cls(landmarks, weights, factorise(parts, depths, width, context.seed, advance))


def embed_densely(blend: BlendModel, items: Items, width: int, context: Context) -> Embeddings:
    fitted = fitted_record(context, "compression", Compression, lambda: Compression.fit(blend, width, context))
    places, missing = positions(fitted.landmarks, items.ids), blend.missing(items)
    scales = (~missing / fitted.weights[places]).astype(np.float32)[:, None]
    seeds, candidates = fitted.factors.seeds[places], fitted.factors.candidates[places]
    seeds *= scales
    candidates *= scales
    if len(others := np.flatnonzero((places < 0) & ~missing)):
        factors, landmarks = fitted.factors, _parts(blend, context.corpus.items[fitted.landmarks], fitted.weights)
        as_seeds = FoldIn([part.candidates for part in landmarks], factors.candidates, factors.strengths)
        as_candidates = FoldIn([part.seeds for part in landmarks], factors.seeds, factors.strengths)
        for rows, parts in blend.weighted_parts(items[others]):
            seeds[others[rows]] = as_seeds([part.seeds for part in parts])
            candidates[others[rows]] = as_candidates([part.candidates for part in parts])
    return Embeddings(candidates, missing, seeds, similarity="dot")


class FoldIn:
    """Gives items that are no landmarks the vectors that best rebuild their scores with the landmarks."""

    def __init__(self, landmarks: Sequence[Matrix], factor: Array, strengths: Array) -> None:
        self._scales = inverse(np.sqrt(strengths))
        self._best_pairs, self._solver = BestPairs(landmarks), Solver(landmarks, factor * self._scales)

    def __call__(self, items: Sequence[Matrix]) -> Array:
        best = self._best_pairs(items, np.full(items[0].shape[0], LEAST_DEPTH))
        return self._solver(items, best) * self._scales


def _parts(blend: BlendModel, landmarks: Items, weights: Array) -> list[Part]:
    purchases = blend.signals.purchases
    parts = blend.weights.applied(blend.signals.parts(landmarks, purchases), purchases.sold(landmarks.ids))
    return [Part(scale_rows(part.seeds, weights), scale_rows(part.candidates, weights)) for part in parts]
