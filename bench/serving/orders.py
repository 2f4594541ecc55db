"""The orders as evidence that products go together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from methods.baskets import marks
from methods.corpus import Array, Interactions
from methods.embeddings import scale_rows

FEW = 10
"""One shared order is a coincidence, unless it has at most so many items, and the seed at most so many orders."""


@dataclass(frozen=True)
class Orders:
    contents: sparse.csr_array
    """Orders by products."""
    sizes: Array
    customers: Array

    @classmethod
    def of(cls, log: Interactions, products: Array) -> "Orders":
        """`products` are the log's numbers of the items that become the columns."""
        contents = marks(log.baskets, log.items, max(log.items.max(initial=0), products.max()) + 1)
        customers = np.zeros(contents.shape[0], dtype=np.int64)
        customers[log.baskets] = log.users
        return cls(contents[:, products], np.diff(contents.indptr), customers)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def holding(self) -> sparse.csr_array:
        """Products by orders."""
        return self.contents.T.tocsr()

    @cached_property
    def sales(self) -> Array:
        """How many orders hold each product."""
        return np.diff(self.holding.indptr)

    def bought_with(self, seeds: sparse.csr_array) -> sparse.csr_array:
        """For each row of seeds, marks the products that were bought with one of them more than by coincidence."""
        counted_once, counted_again = (seeds @ each > 0 for each in (self.holding, self._telling))
        return (counted_once.astype(np.float32) + counted_again) @ self.contents >= 2

    @cached_property
    def _telling(self) -> sparse.csr_array:
        small = sparse.diags_array((self.sizes <= FEW).astype(np.float32))
        return scale_rows(self.holding, self.sales <= FEW) @ small
