"""Hu, Koren and Volinsky, "Collaborative filtering for implicit feedback datasets" (2008), through `implicit`."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from methods import Context, Corpus, Embeddings, Family, Input, Items, MethodConfig, Profile, Range, register
from methods.baseline.choosing import SelfTuned, Settings
from methods.corpus import Array
from methods.embeddings import look_up


@register("als", family=Family.BASELINE, needs={Input.RELATIONS})
class Als(SelfTuned):
    """Weighted matrix factorisation of the baskets, by alternating least squares."""

    class Config(MethodConfig):
        factors: int = Field(128, ge=1, le=1024)
        """The vectors' width."""
        iterations: int = Field(6, ge=1)
        """Passes over the baskets and the items."""
        confidence: float | None = Field(None, gt=0)
        """The weight of a purchase beside that of an item not bought. By default, validation queries choose."""
        l2: float | None = Field(None, gt=0)
        """The penalty on the factors. Chosen likewise."""

    choices: ClassVar = {"confidence": (40.0, 10.0), "l2": (20.0, 150.0)}
    profiles: ClassVar = {Profile.SMOKE: {"factors": 16, "iterations": 2}}
    search_space: ClassVar = {
        "factors": [32, 64, 128, 256],
        "confidence": Range(1.0, 100.0, log=True),
        "l2": Range(0.01, 300.0, log=True),
    }

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        fitted = context.fitted("factors", lambda: _fit(corpus, context.seed, **self.settings(context)))
        return _embed(items, **fitted)

    def trial(self, corpus: Corpus, items: Items, settings: Settings, context: Context) -> Embeddings:
        return _embed(items, **_fit(corpus, context.seed, **settings))


def _fit(corpus: Corpus, seed: int, factors: int, iterations: int, confidence: float, l2: float) -> dict[str, Array]:
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    from methods.baskets import marks

    log = corpus.interactions
    bought, columns = np.unique(log.items, return_inverse=True)
    baskets = marks(log.baskets, columns, len(bought))
    baskets = baskets[baskets.sum(axis=1) > 1]  # a lone purchase relates nothing
    with threadpool_limits(1, "blas"):  # implicit has threads of its own
        model = AlternatingLeastSquares(factors, l2, confidence, iterations=iterations, random_state=seed)
        model.fit(csr_matrix(baskets), show_progress=False)
    vectors = model.item_factors
    # The factors of a basket that holds one item alone, but for a scale. A query adds up those of its seeds.
    as_seed = vectors @ np.linalg.inv(vectors.T @ vectors + l2 * np.eye(factors, dtype=np.float32))
    return {"bought": bought, "vectors": vectors, "as_seed": as_seed}


def _embed(items: Items, bought: Array, vectors: Array, as_seed: Array) -> Embeddings:
    found = look_up(vectors, bought, items.ids)
    return Embeddings(found.vectors, found.missing, look_up(as_seed, bought, items.ids).vectors, similarity="dot")
