"""The orders as evidence that products go together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from methods.baskets import marks
from methods.corpus import Array, Interactions
from methods.embeddings import scale_rows

CUSTOMERS, FEW = 3, 10
"""A pair that fewer than 3 customers bought may be a coincidence. But where the seed has at most 10 orders, any of
those with at most 10 items counts."""
ABOVE_CHANCE = 1.4
BLOCK = 1_000


@dataclass(frozen=True)
class Support:
    """What the orders say of each of some bundles."""

    orders: Array
    """How many hold all of it."""
    customers: Array
    lift: Array
    """Its share of the orders, over the product of its members' shares. NaN if one of them has never sold."""
    expected: Array
    """How many orders would hold it if its least attached member were added by chance, as large orders allow."""

    @property
    def surprise(self) -> Array:
        """How far the orders exceed chance, as a Poisson log-likelihood ratio. One customer's habit counts for nothing.

        Since the weakest member decides, a strong pair gains nothing from a best-seller that is in every basket.
        """
        ratio = np.maximum(
            self.orders / (self.expected + 1), 1
        )  # the 1 keeps a few orders of rare products from winning
        return (self.customers - 1).clip(0) * (np.log(ratio) - 1 + 1 / ratio)


@dataclass(frozen=True)
class Orders:
    contents: sparse.csr_array
    """Orders by products."""
    sizes: Array
    customers: Array

    @classmethod
    def of(cls, log: Interactions, products: Array) -> Orders:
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
        held = (seeds @ self.holding).tocoo()
        # A row for each query and each of its customers, so that a customer's habit counts once.
        _, first, rows = np.unique(
            held.row.astype(np.int64) * len(self) + self.customers[held.col], return_index=True, return_inverse=True
        )
        by_customer = (marks(rows, held.col, len(self)) @ self.contents).sign()
        of_query = sparse.csr_array(
            (np.ones(len(first), np.float32), (held.row[first], np.arange(len(first)))), (seeds.shape[0], len(first))
        )
        return (of_query @ by_customer >= CUSTOMERS) + (seeds @ self._telling @ self.contents > 0)

    def only_by_chance(self, seeds: sparse.csr_array, products: Array) -> Array:
        """Marks the products that come with a row of seeds about as often as with anything, as bananas do.

        `products` has a row for each row of seeds. Where chance would give less than one order, nothing is marked.
        """
        held = seeds @ self.holding
        other_lines = held.sign() @ self.sizes - held.sum(axis=1)
        expected = other_lines[:, None] * self.sales[products] / max(self.sizes.sum(), 1)
        query, place = np.nonzero((expected >= 1) & (products >= 0))
        marked = np.zeros(products.shape, dtype=bool)
        if len(query):
            together = (held.sign() @ self.contents).sorted_indices()[query, products[query, place]]
            marked[query, place] = together < ABOVE_CHANCE * expected[query, place]
        return marked

    def overlaps(self, bundles: Array) -> sparse.csr_array:
        """Bundles by orders: bit i is set if the order holds member i. `bundles` has a row of products for each."""
        count, size = bundles.shape
        bits = np.tile(2 ** np.arange(size, dtype=np.float32), count)
        members = sparse.csr_array((bits, bundles.ravel(), size * np.arange(count + 1)), (count, len(self.sales)))
        return members @ self.holding

    def support(self, bundles: Array) -> Support:
        blocks = [self._counts(block) for block in np.split(bundles, range(BLOCK, len(bundles), BLOCK))]
        orders, customers, expected = map(np.concatenate, zip(*blocks, strict=True))
        independent = len(self) * (self.sales[bundles] / max(len(self), 1)).prod(axis=1)
        return Support(orders, customers, orders / np.where(independent > 0, independent, np.nan), expected)

    def _counts(self, bundles: Array) -> tuple[Array, Array, Array]:
        (count, size), overlaps = bundles.shape, self.overlaps(bundles).tocoo()
        lacking = 2**size - 1 - overlaps.data.astype(np.int64)
        nearly = np.bitwise_count(lacking) <= 1
        bundle, order, lacking = overlaps.row[nearly], overlaps.col[nearly], lacking[nearly]
        shares, expected = self.sales[bundles] / max(self.sizes.sum(), 1), np.zeros(count)
        for member in range(size):
            has_others = (lacking == 0) | (lacking == 2**member)
            draws = self.sizes[order[has_others]] - (size - 1)
            chances = 1 - (1 - shares[bundle[has_others], member]) ** draws
            expected = np.maximum(expected, np.bincount(bundle[has_others], chances, count))
        whole = lacking == 0
        buyers = np.unique(np.column_stack([bundle[whole], self.customers[order[whole]]]), axis=0)
        return np.bincount(bundle[whole], minlength=count), np.bincount(buyers[:, 0], minlength=count), expected

    @cached_property
    def _telling(self) -> sparse.csr_array:
        small = sparse.diags_array((self.sizes <= FEW).astype(np.float32))
        return scale_rows(self.holding, self.sales <= FEW) @ small
