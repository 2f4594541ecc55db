"""Deshpande and Karypis, "Item-based top-N recommendation algorithms" (2004), with an asymmetric cosine."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from methods import Corpus, Family, Input, Range, register
from methods.baseline.choosing import BasketConfig, PairModel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@register("itemknn", family=Family.BASELINE, needs={Input.INTERACTIONS})
class ItemKnn(PairModel):
    """The shrunk cosine of co-purchase counts, in which large baskets count less."""

    class Config(BasketConfig):
        shrinkage: float | None = Field(None, gt=0)
        """Added to each item's count, so that rare items seem less alike. By default, validation queries choose."""
        balance: float | None = Field(None, ge=0, le=1)
        """The power of the candidate's count: 0.5 is the cosine, and less favours best-sellers. Chosen likewise."""

    choices: ClassVar = {
        "damping": (0.5, 0.35),
        "shrinkage": (1.0, 0.2, 5.0),
        "balance": (0.5, 0.3, 0.1),
        "recency": (0.0, 2.0),
    }
    search_space: ClassVar = {
        "shrinkage": Range(0.01, 100.0, log=True),
        "balance": Range(0.0, 1.0),
        "damping": Range(0.0, 1.0),
        "recency": Range(0.0, 8.0),
    }

    @staticmethod
    def fit(corpus: Corpus, damping: float, recency: float, shrinkage: float, balance: float) -> csr_array:
        from methods.baskets import basket_matrix, cosines

        baskets = basket_matrix(corpus, damping, recency)
        return cosines(baskets, shrinkage, balance)
