"""What blend reads from an item's title, category and image."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from methods import Items
from methods.corpus import Array
from methods.embeddings import Matrix, pick_columns, unit_rows
from methods.fused.blend.parts import Part, Parts
from methods.lexical import WORDS, Frequencies, term_counts

HASH_WIDTH = 2**20
"""SciPy's sparse products take time in proportion to the width, however few the entries."""
TOPICS, TOPIC_TERMS = 256, 50_000
HEAD_DIRECTIONS = 384
"""How many of each encoder's main directions the head reads."""


@dataclass(frozen=True)
class Description:
    """Some items' content, as numbers."""

    parts: Parts
    features: Array
    """The head's input: the topics of the words and categories, and the encoders' main directions."""


@dataclass(frozen=True)
class Axes:
    """An encoder's principal directions, the strongest first."""

    centre: Array
    directions: Array

    @classmethod
    def fit(cls, vectors: Array, width: int) -> Axes:
        known = vectors[vectors.any(axis=1)]
        centred = known - known.mean(axis=0)
        return cls(known.mean(axis=0), np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :width])

    def project(self, vectors: Array) -> Array:
        return unit_rows((vectors - self.centre) @ self.directions) * vectors.any(axis=1, keepdims=True)


@dataclass(frozen=True)
class Content:
    """All that is fitted on content alone."""

    frequencies: dict[str, Frequencies]
    topic_terms: Array
    topics: Array
    encoders: dict[str, Axes]

    @classmethod
    def fit(cls, items: Items, encoded: Mapping[str, Array], encoder_width: int) -> Content:
        counts = _term_counts(items)
        frequencies = {name: Frequencies.of(rows[rows.sum(axis=1) > 0]) for name, rows in counts.items()}
        terms = _topic_input({name: frequencies[name].weigh(rows) for name, rows in counts.items()})
        used = Frequencies.of(terms)
        most_used = np.argsort(-used.counts, kind="stable")[: min(TOPIC_TERMS, np.count_nonzero(used.counts > 1))]
        topic_terms = np.sort(used.terms[most_used])
        topics = np.zeros((0, 0), np.float32)
        if rank := min(TOPICS, len(items), len(topic_terms)):
            topics = randomized_svd(pick_columns(terms, topic_terms), rank, n_iter=2, random_state=0)[2].T
        encoders = {name: Axes.fit(vectors, encoder_width) for name, vectors in encoded.items() if vectors.any()}
        return cls(frequencies, topic_terms, topics, encoders)

    def describe(self, items: Items, encoded: Mapping[str, Array]) -> Description:
        lexical = {name: self.frequencies[name].weigh(rows) for name, rows in _term_counts(items).items()}
        dense = {
            name: axes.project(encoded.get(name, np.zeros((len(items), len(axes.centre)), np.float32)))
            for name, axes in self.encoders.items()
        }
        topics = unit_rows(pick_columns(_topic_input(lexical), self.topic_terms) @ self.topics)
        features = np.hstack([topics, *(vectors[:, :HEAD_DIRECTIONS] for vectors in dense.values())])
        return Description({name: Part.similarity(vectors) for name, vectors in (lexical | dense).items()}, features)


def _term_counts(items: Items) -> dict[str, Matrix]:
    return {
        "words": term_counts(items.titles, HASH_WIDTH, **WORDS, ngram_range=(1, 2)),
        "characters": term_counts(items.titles, HASH_WIDTH, analyzer="char_wb", ngram_range=(3, 4)),
        "categories": term_counts(items.categories, HASH_WIDTH, analyzer=_branches),
    }


def _branches(category: str) -> list[str]:
    """Every node on the way to each of the item's categories."""
    paths = [path.split(" > ") for path in category.lower().split(" | ") if path]
    return [node for path in paths for node in accumulate(path, "{} > {}".format)]


def _topic_input(lexical: Mapping[str, Matrix]) -> Matrix:
    return sparse.hstack([lexical["words"], lexical["categories"]], format="csr")
