"""Steck, "Embarrassingly shallow autoencoders for sparse data" (2019)."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from methods import Corpus, Family, Input, Range, register
from methods.baseline.choosing import BasketConfig, PairModel
from methods.corpus import Array
from methods.embeddings import scale_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@register("ease", family=Family.BASELINE, needs={Input.INTERACTIONS})
class Ease(PairModel):
    """EASE: a ridge regression of each item on the rest of its baskets."""

    class Config(BasketConfig):
        damping: float | None = Field(None, ge=0, le=2)
        """A basket's row is divided by its size to this power. It trades off against `l2`, so both are chosen."""
        l2: float | None = Field(None, ge=0.01)
        """The ridge penalty. By default, validation queries choose."""
        best_sellers: int = Field(3000, ge=1, le=12_000)
        """How many items are solved for exactly. Time grows with the cube of this, and memory with the square."""

    choices: ClassVar = {"damping": (0.5, 0.35), "l2": (6.0, 2.0, 30.0), "recency": (0.0, 2.0)}
    search_space: ClassVar = {
        "l2": Range(0.1, 1000.0, log=True),
        "damping": Range(0.0, 1.0),
        "recency": Range(0.0, 8.0),
    }

    @staticmethod
    def fit(corpus: Corpus, damping: float, recency: float, l2: float, best_sellers: int) -> csr_array:
        from scipy import sparse

        from methods.baskets import basket_matrix, item_counts, pair_counts, strongest

        baskets = basket_matrix(corpus, damping, recency)
        counts = item_counts(baskets)
        best = np.sort(np.argsort(-counts, kind="stable")[: min(best_sellers, np.count_nonzero(counts))])
        chosen = sparse.eye_array(len(corpus), dtype=np.float32, format="csr")[best]
        among_best = baskets[:, best]
        exact = strongest(sparse.csr_array(regression((among_best.T @ among_best).toarray(), l2)))
        # A pair with a rarer item gets the regression on that seed alone, which needs no inverse.
        alone = scale_rows(pair_counts(baskets), 1 / (counts + l2))
        return (alone + chosen.T @ (exact - alone[best][:, best]) @ chosen).tocsr()


def regression(gram: Array, l2: float) -> Array:
    """The paper's closed form: the weights that best rebuild each column from the others."""
    from scipy.linalg import inv

    precision = inv(gram + l2 * np.eye(len(gram), dtype=np.float32), overwrite_a=True)
    weights = precision / -precision.diagonal()
    np.fill_diagonal(weights, 0)
    return weights
