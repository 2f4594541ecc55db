"""Fits blend's parts, and joins them into an item vector and a query vector whose product is the mixed score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from methods import Context, Corpus, Embeddings, Input, Interactions, Items, Queries, Validation
from methods.corpus import CONTENT, Array
from methods.embeddings import Matrix, pick_columns, positions, unit_rows
from methods.fused.blend.content import State, encoder_vectors, fit_content, read_content
from methods.fused.blend.relations import closeness, fit_head, profiles

DEFAULT_WEIGHTS = {
    "words": 2.0,
    "characters": 2.0,
    "encoders": 3.0,
    "head": 1.0,
    "co-purchases": 5.0,
    "popularity": 0.05,
}
"""For a log that gives too few validation queries."""
FITTED_ITEMS = 60_000
"""Content is fitted on at most this many items, the best connected, so that the cost does not grow beyond."""
FEWEST_EDGES = 50
HIDDEN_SHARE = 1 / 3
CHUNK = 8192


def fit(corpus: Corpus, config: Any, context: Context) -> dict[str, Any]:
    close, described = closeness(corpus.interactions, len(corpus)), np.flatnonzero(corpus.has(*CONTENT))
    items = corpus.items[np.sort(described[np.argsort(-close.sum(axis=1)[described], kind="stable")[:FITTED_ITEMS]])]
    encoded = encoder_vectors(items, config.encoders, context)
    with context.progress("fitting", 4) as advance:
        state = fit_content(items, encoded)
        advance(1)
        features = read_content(items, encoded, state).features
        advance(1)
        weights = {part: weight for part, weight in DEFAULT_WEIGHTS.items() if part not in config.without}
        if validation := context.validation(*(CONTENT if len(items) else [Input.RELATIONS])):
            # New products matter, and every validation target is an old one. So some lose their purchases here.
            hidden = corpus.has(*CONTENT) & (np.random.default_rng(context.seed).random(len(corpus)) < HIDDEN_SHARE)
            log = validation.train.interactions
            log = Interactions(*(column[~hidden[log.items]] for column in vars(log).values()))
            rehearsal = state | _fit_relations(log, closeness(log, len(corpus)), items.ids, features)
            weights = _learn_weights(rehearsal, list(weights), validation, config, context)
        advance(1)
        state |= _fit_relations(corpus.interactions, close, items.ids, features)
    context.record(weights={part: round(weight, 3) for part, weight in weights.items()})
    return state | {f"mix.{part}": weight for part, weight in weights.items()}


def embed(state: State, items: Items, config: Any, context: Context) -> Embeddings:
    encoded, chunks = encoder_vectors(items, config.encoders, context), []
    with context.progress("embedding", len(items)) as advance:
        for start in range(0, len(items), CHUNK):
            rows = slice(start, start + CHUNK)
            parts = _parts(items[rows], {name: vectors[rows] for name, vectors in encoded.items()}, state)
            popularity = parts.pop("popularity")[:, 0]
            # Popularity does not depend on the seeds: its column holds it on the item side, and 1 on the query side.
            blocks = [*parts.values(), np.ones((len(popularity), 1))]
            chunk = sparse.hstack([sparse.csr_array(block) for block in blocks], "csr", np.float32)
            chunk.data[chunk.indptr[1:] - 1] = popularity * state.get("mix.popularity", 0)
            chunks.append(chunk)
            advance(len(popularity))
    del encoded
    vectors = sparse.vstack(chunks, "csr")
    del chunks
    missing, last = np.diff(vectors.indptr) == 1, vectors.indptr[1:] - 1
    vectors.data[last[missing]] = 0
    gains = [
        np.full(rows.shape[1], state.get(f"mix.{part}", 0) * _signs(part, state), np.float32)
        for part, rows in parts.items()
    ]
    seed_side = np.concatenate([*gains, np.zeros(1, np.float32)])[vectors.indices]
    seed_side *= vectors.data
    seed_side[last] = ~missing
    queries = sparse.csr_array((seed_side, vectors.indices, vectors.indptr), vectors.shape)
    return Embeddings(vectors, missing, queries, similarity="dot")


def _fit_relations(log: Interactions, close: sparse.csr_array, ids: Array, features: Array) -> dict[str, Any]:
    rows, purchases = profiles(close), np.bincount(log.items, minlength=close.shape[0])
    # Centred on the items that were bought, so that one that never was counts as average, and not as a flop.
    popularity = np.log(purchases.clip(1))
    popularity[purchases > 0] -= popularity.sum() / max((purchases > 0).sum(), 1)
    among = close[ids][:, ids]
    return {
        "popularity": popularity,
        "profiles": rows.data,
        "profiles.items": rows.indices,
        "profiles.bounds": rows.indptr,
        **(fit_head(features, among) if among.nnz >= 2 * FEWEST_EDGES and features.shape[1] else {}),
    }


def _parts(items: Items, encoded: Mapping[str, Array], state: State) -> dict[str, Matrix]:
    """Each part's rows for these items. An item that lacks a part has zeros there."""
    content, count = read_content(items, encoded, state), len(state["popularity"])
    rows = items.ids.clip(max=count)  # unseen items share one more row, which is empty
    bounds = np.append(state["profiles.bounds"], state["profiles.bounds"][-1])
    parts = {
        "words": content.lexical["words"],
        "characters": content.lexical["characters"],
        "encoders": unit_rows(content.encoded @ state["encoders.directions"]),
        "co-purchases": sparse.csr_array((state["profiles"], state["profiles.items"], bounds), (count + 1, count))[
            rows
        ],
        "popularity": np.append(state["popularity"], 0)[rows, None],
    }
    if "head.weight" in state:
        head = unit_rows(content.features @ state["head.weight"] + state["head.bias"])
        parts["head"] = head * content.features.any(axis=1, keepdims=True)
    return parts


def _signs(part: str, state: State) -> Any:
    return state.get(f"{part}.signs", 1)


def _learn_weights(
    state: State, wanted: list[str], validation: Validation, config: Any, context: Context
) -> dict[str, float]:
    from methods.fused.blend.mixing import mixing_weights

    # As among test bundles, every candidate is some query's target.
    asked, old = np.unique(validation.queries.targets), validation.queries
    queries = Queries(positions(asked, old.seeds), old.offsets, positions(asked, old.targets), old.groups)
    items = validation.items[asked]
    parts = _parts(items, encoder_vectors(items, config.encoders, context), state)
    means = sparse.csr_array(((1 / queries.sizes)[queries.owners], queries.seeds, queries.offsets), dtype=np.float32)
    scores = np.zeros((len(wanted), len(queries), len(asked)), dtype=np.float32)
    for place, part in enumerate(wanted):
        if part == "popularity":
            scores[place] = parts[part].T
        elif sparse.issparse(rows := parts.get(part)):
            rows = pick_columns(parts[part], np.unique(parts[part].indices))
            scores[place] = means @ (rows @ rows.T).toarray()
        elif rows is not None:
            scores[place] = means @ (rows * _signs(part, state)) @ rows.T
    from_orders = not validation.train.interactions.sequential.any()
    return dict(zip(wanted, mixing_weights(scores, queries, config.shrinkage, from_orders).tolist(), strict=True))
