"""Steck, "Embarrassingly shallow autoencoders for sparse data" (2019)."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from methods import Corpus, Family, Input, Range, UserError, register
from methods.baseline.choosing import BasketConfig, PairModel
from methods.corpus import Array
from methods.embeddings import scale_rows
from methods.threads import in_threads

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

        from methods.baskets import basket_matrix, item_counts, pair_counts, strongest_of_dense
        from methods.products import add_product

        baskets = basket_matrix(corpus, damping, recency)
        counts = item_counts(baskets)
        best = np.sort(np.argsort(-counts, kind="stable")[: min(best_sellers, np.count_nonzero(counts))])
        if not len(best):
            return sparse.csr_array((len(corpus), len(corpus)), dtype=np.float32)
        chosen = sparse.eye_array(len(corpus), dtype=np.float32, format="csr")[best]
        among_best, gram = baskets[:, best], np.zeros((len(best), len(best)), np.float32)
        add_product(gram, among_best.T.tocsr(), among_best)
        weights = strongest_of_dense(regression(gram, l2))
        # The same entries under the corpus's item numbers. All other items' rows are empty.
        bounds = weights.indptr[best.searchsorted(np.arange(len(corpus) + 1))]
        exact = sparse.csr_array((weights.data, chosen.indices[weights.indices], bounds), (len(corpus), len(corpus)))
        # A pair with a rarer item gets the regression on that seed alone, which needs no inverse.
        common = among_best @ chosen
        rare = baskets - common
        with_rare = pair_counts(rare, partners=baskets) + pair_counts(common, partners=rare)
        return exact + scale_rows(with_rare, 1 / (counts + l2))


def regression(gram: Array, l2: float) -> Array:
    """The paper's closed form: the weights that best rebuild each column from the others. It overwrites `gram`."""
    from scipy.linalg import lapack

    from methods.baskets import DENSE_ROWS

    np.fill_diagonal(gram, gram.diagonal() + l2)
    # Cholesky's way takes half the work of a general inverse, and fills one triangle. LAPACK wants columns.
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
    if failed:
        raise UserError(f"ease.l2 is {l2:g}, which is lost in the rounding of this log's counts. Give a larger one.")
    triangle, _ = lapack.spotri(factor, overwrite_c=True)
    weights, divisors = np.empty(triangle.shape, triangle.dtype), -triangle.diagonal()

    def fill(start: int) -> None:
        rows = slice(start, start + DENSE_ROWS)
        np.divide(triangle.T[rows] + np.ascontiguousarray(triangle[rows]), divisors, out=weights[rows])

    in_threads(fill, range(0, len(weights), DENSE_ROWS))
    np.fill_diagonal(weights, 0)
    return weights
