"""What blend reads from an item's title, category and image."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from methods import Context, Items, UserError
from methods.corpus import CONTENT, Array
from methods.embeddings import Matrix, pick_columns, unit_rows
from methods.lexical import Frequencies, term_counts

State: TypeAlias = Mapping[str, Array]

TOPICS, TOPIC_TERMS = 256, 50_000
ENCODER_WIDTH = 192


def _branches(category: str) -> list[str]:
    """Every node on the way to each of the item's categories."""
    paths = [path.split(" > ") for path in category.lower().split(" | ") if path]
    return [node for path in paths for node in accumulate(path, "{} > {}".format)]


LEXICAL: dict[str, tuple[str, dict[str, Any]]] = {
    "words": ("titles", {"ngram_range": (1, 2)}),
    "characters": ("titles", {"analyzer": "char_wb", "ngram_range": (3, 4)}),
    "categories": ("categories", {"analyzer": _branches}),
}


def encoder_vectors(items: Items, names: Iterable[str], context: Context) -> dict[str, Array]:
    """Unit vectors from each encoder that can read some of these items, with zeros for the rest."""
    found = {}
    for name in names:
        encoder = context.of(name)
        if items.has(*encoder.reads & CONTENT).any():
            if sparse.issparse(vectors := encoder.embed(items).vectors):
                raise UserError(f"'{name}' gives sparse vectors. Name only dense encoders in blend.encoders.")
            found[name] = unit_rows(vectors)
            for note in encoder.context.provenance.notes:
                context.record(note=note)
            if (backbone := encoder.context.provenance.backbone) not in context.provenance.backbone:
                context.record(backbone=" + ".join(filter(None, [context.provenance.backbone, backbone])))
    return found


@dataclass(frozen=True)
class Content:
    lexical: dict[str, Matrix]
    encoded: Array
    """The encoders' centred vectors, side by side."""
    features: Array
    """Those and the topics of the words and categories: the input of the head."""


def fit_content(items: Items, encoded: Mapping[str, Array]) -> dict[str, Any]:
    """Term frequencies, the encoders' centres and main directions, and the topics."""
    state: dict[str, Any] = {}
    for part, (column, analysis) in LEXICAL.items():
        texts = getattr(items, column)
        counts = term_counts(texts[texts != ""], **analysis)
        state |= {f"{part}.{name}": np.asarray(value) for name, value in vars(Frequencies.of(counts)).items()}
    state |= {f"centre.{name}": rows[rows.any(axis=1)].mean(axis=0) for name, rows in encoded.items() if rows.any()}

    terms = _topic_terms(_lexical(items, state, ("words", "categories")))
    used, counts = np.unique(terms.indices, return_counts=True)
    shared = np.argsort(-counts, kind="stable")[: min(TOPIC_TERMS, int((counts > 1).sum()))]
    state["topics.terms"] = np.sort(used[shared])
    terms = pick_columns(terms, state["topics.terms"])
    rank = min(TOPICS, *terms.shape)
    state["topics"] = (
        randomized_svd(terms, rank, n_iter=2, random_state=0)[2].T if rank else np.zeros((0, 0), np.float32)
    )

    centred = _centred(encoded, state, len(items))
    strengths, directions = np.linalg.eigh(centred.T @ centred)
    main = np.flatnonzero(strengths > 1e-4 * strengths.max(initial=0))[-ENCODER_WIDTH:]
    # Half-whitened, so that a few broad directions do not drown the fine ones.
    state["encoders.directions"] = directions[:, main] * strengths[main] ** -0.25
    return state


def read_content(items: Items, encoded: Mapping[str, Array], state: State) -> Content:
    lexical, centred = _lexical(items, state, tuple(LEXICAL)), _centred(encoded, state, len(items))
    topics = unit_rows(pick_columns(_topic_terms(lexical), state["topics.terms"]) @ state["topics"])
    return Content(lexical, centred, np.hstack([topics, centred]))


def _lexical(items: Items, state: State, parts: tuple[str, ...]) -> dict[str, Matrix]:
    return {
        part: Frequencies(state[f"{part}.terms"], state[f"{part}.counts"], int(state[f"{part}.documents"])).weigh(
            term_counts(getattr(items, LEXICAL[part][0]), **LEXICAL[part][1])
        )
        for part in parts
    }


def _topic_terms(lexical: Mapping[str, Matrix]) -> Matrix:
    return sparse.hstack([lexical["words"], lexical["categories"]], format="csr")


def _centred(encoded: Mapping[str, Array], state: State, count: int) -> Array:
    blocks = [np.zeros((count, 0), dtype=np.float32)]
    for key in sorted(key for key in state if key.startswith("centre.")):
        rows = encoded.get(key.removeprefix("centre."), np.zeros((count, len(state[key])), dtype=np.float32))
        blocks.append(unit_rows(np.where(rows.any(axis=1, keepdims=True), rows - state[key], 0)))
    return np.hstack(blocks)
