"""Association rules with one item on each side: Agrawal, Imieliński and Swami (1993)."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from methods import Corpus, Family, Input, Range, register
from methods.baseline.choosing import BasketConfig, PairModel
from methods.embeddings import scale_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@register("rules", family=Family.BASELINE, needs={Input.INTERACTIONS})
class Rules(PairModel):
    """Association rules: the share of a seed's baskets that hold the candidate."""

    class Config(BasketConfig):
        min_support: int | None = Field(None, ge=1)
        """The fewest baskets that a pair must be in. By default, validation queries choose."""
        shrinkage: float | None = Field(None, gt=0)
        """Added to the seed's count, so that a rare seed's rules count less. Chosen likewise."""

    choices: ClassVar = {
        "damping": (0.5, 0.35),
        "min_support": (1, 2),
        "shrinkage": (1.0, 0.2, 5.0),
        "recency": (0.0, 2.0),
    }
    search_space: ClassVar = {
        "min_support": Range(1, 20, log=True),
        "shrinkage": Range(0.01, 100.0, log=True),
        "damping": Range(0.0, 1.0),
        "recency": Range(0.0, 8.0),
    }

    @staticmethod
    def fit(corpus: Corpus, damping: float, recency: float, min_support: int, shrinkage: float) -> csr_array:
        from methods.baskets import basket_matrix, item_counts, pair_counts

        baskets = basket_matrix(corpus, damping, recency)
        confidence = scale_rows(pair_counts(baskets), 1 / (item_counts(baskets) + shrinkage))
        if min_support == 1:
            return confidence
        support = pair_counts(basket_matrix(corpus, damping=0))
        # Rounded up, since two purchases in a run are a fraction of a basket.
        return confidence * (support > min_support - 0.99)
