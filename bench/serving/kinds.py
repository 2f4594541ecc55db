"""Whether two products are of one kind, so that one would replace the other and not go with it."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from methods.baskets import marks
from methods.corpus import Array, Items
from methods.embeddings import pick_columns
from methods.lexical import Frequencies, term_counts

SIMILAR_TITLES = 0.4
"""The least cosine of the titles' TF-IDF: about half of their telling words are the same."""


class Kinds:
    """Products are given as rows of `items`, and pairs as two arrays of one length."""

    def __init__(self, items: Items) -> None:
        self._titles = items.titles
        # A category is a whole path, and a product may have several.
        self._listing, listings = pd.factorize(items.categories)
        paths = pd.Series(listings).str.split(" | ", regex=False).explode()
        numbers, distinct = pd.factorize(paths)
        self._paths = marks(paths.index.to_numpy(), numbers, len(distinct))
        self._has_category = items.categories != ""
        self._has_several = (self._paths.sum(axis=1) > 1)[self._listing]

    def same(self, left: Array, right: Array) -> Array:
        """They share a category or, where either has none, their titles are similar."""
        same = self._listing[left] == self._listing[right]
        if (several := self._has_several[left] | self._has_several[right]).any():
            same[several] = _products(self._paths, self._listing[left[several]], self._listing[right[several]]) > 0
        if (unknown := ~(self._has_category[left] & self._has_category[right])).any():
            same[unknown] = self.similar_titles(left[unknown], right[unknown])
        return same

    def similar_titles(self, left: Array, right: Array) -> Array:
        return (left == right) | (_products(self._words, left, right) >= SIMILAR_TITLES)

    @cached_property
    def _words(self) -> sparse.csr_array:
        counts = term_counts(self._titles)
        frequencies = Frequencies.of(counts)
        return pick_columns(frequencies.weigh(counts), frequencies.terms)


def _products(matrix: sparse.csr_array, left: Array, right: Array) -> Array:
    return np.asarray((matrix[left] * matrix[right]).sum(axis=1))
