"""TF-IDF in which words that the corpus lacks still count."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from methods.corpus import Array
from methods.embeddings import Matrix, positions, unit_rows

HASH_WIDTH = 2**24
WORD = re.compile(r"\b\w\w+\b")
HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED = re.compile(f"[{HAN}\u3041-\u30fa\u30fc\uff66-\uff9f\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]+")
"""A stretch of Chinese, Japanese, Thai, Lao, Tibetan, Burmese or Khmer, which put no spaces between words."""
IDEOGRAPH = re.compile(f"[{HAN}]")


def words(text: str) -> list[str]:
    """scikit-learn's words. In a script without spaces, each ideograph and each pair of neighbours counts as one."""
    if text.isascii():
        return WORD.findall(text)
    pairs = [run[start : start + 2] for run in UNSPACED.findall(text) for start in range(len(run) - 1)]
    return WORD.findall(UNSPACED.sub(" ", text)) + IDEOGRAPH.findall(text) + pairs


WORDS: dict[str, Any] = {"tokenizer": words, "token_pattern": None}


def term_counts(texts: Array, width: int = HASH_WIDTH, **analysis: Any) -> Matrix:
    """Terms are hashed, so no vocabulary is needed. `analysis` takes the options of scikit-learn's vectorisers."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"n_features": width, "alternate_sign": False, "norm": None, "dtype": np.float32}
    hasher = HashingVectorizer(**options, **(analysis or WORDS))
    places: dict[str, int] = {}
    rows = [places.setdefault(text, len(places)) for text in texts]  # titles and categories repeat
    return csr_array(hasher.transform(list(places)))[rows] if rows else csr_array((0, width), dtype=np.float32)


@dataclass(frozen=True)
class Frequencies:
    """How many of the corpus's texts hold each term."""

    terms: Array
    counts: Array
    documents: int

    @classmethod
    def of(cls, counts: Matrix) -> Frequencies:
        return cls(*np.unique(counts.indices, return_counts=True), counts.shape[0])

    def weigh(self, counts: Matrix) -> Matrix:
        """scikit-learn's sublinear, smoothed and normalised TF-IDF. An unseen term has a document frequency of 0."""
        frequencies = np.append(self.counts, 0)[positions(self.terms, counts.indices)]
        weights = counts.copy()
        weights.data = (1 + np.log(counts.data)) * (1 + np.log((1 + self.documents) / (1 + frequencies)))
        return unit_rows(weights)
