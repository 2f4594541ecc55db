"""TF-IDF in which words that the corpus lacks still count."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from methods.corpus import Array
from methods.embeddings import Matrix, positions, unit_rows

HASH_WIDTH = 2**24


def term_counts(texts: Array, **analysis: Any) -> Matrix:
    """Terms are hashed, so no vocabulary is needed. `analysis` takes the options of scikit-learn's vectorisers."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(n_features=HASH_WIDTH, alternate_sign=False, norm=None, dtype=np.float32, **analysis)
    return csr_array(hasher.transform(texts) if len(texts) else (0, HASH_WIDTH))


def document_frequencies(counts: Matrix) -> dict[str, Any]:
    terms, frequencies = np.unique(counts.indices, return_counts=True)
    return {"terms": terms, "frequencies": frequencies, "documents": counts.shape[0]}


def weigh(counts: Matrix, fitted: Mapping[str, Array]) -> Matrix:
    """scikit-learn's sublinear, smoothed and normalised TF-IDF. An unseen term has a document frequency of 0."""
    frequencies = np.append(fitted["frequencies"], 0)[positions(fitted["terms"], counts.indices)]
    weights = counts.copy()
    weights.data = (1 + np.log(counts.data)) * (1 + np.log((1 + fitted["documents"]) / (1 + frequencies)))
    return unit_rows(weights)
