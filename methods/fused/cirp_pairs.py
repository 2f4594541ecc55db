"""The pairs that CIRP trains on: the relations between items with content, pruned within each dataset."""

from functools import partial
from typing import Any

import numpy as np

from cirp.pairs import keep_best
from cirp.settings import GraphSettings
from methods import Context, Corpus
from methods.corpus import Array
from methods.storage import digest


def among_best_connected(edges: Array, count: int) -> Array:
    """The edges between the `count` items of highest degree."""
    degrees = np.bincount(edges.ravel())
    chosen = np.zeros(len(degrees), dtype=bool)
    chosen[np.argsort(-degrees, kind="stable")[:count]] = True
    return edges[chosen[edges].all(axis=1)]


def training_pairs(edges: Array, corpus: Corpus, config: Any, context: Context) -> Array:
    scores = np.random.default_rng(context.seed).random(len(edges))
    if config.prune_ratio and config.pruning == "learned":
        settings = GraphSettings(**config.model_dump(include=set(GraphSettings.model_fields)))
        domains = corpus.domains[edges[:, 0]]
        for domain in np.unique(domains):
            scores[domains == domain] = _learned_scores(edges[domains == domain], settings, context)
    return keep_best(edges, scores, config.prune_ratio, context.seed)


def _learned_scores(edges: Array, settings: GraphSettings, context: Context) -> Array:
    """Cached by the graph alone, so that every ratio and every choice of losses reuses them."""
    space = digest("edge scores", edges, settings.model_dump(), context.seed)
    return context.by_content(space, ["scores"], partial(_fit, edges, settings, context))[0]


def _fit(edges: Array, settings: GraphSettings, context: Context, _: Array) -> Array:
    from cirp.pruning import score_edges

    return score_edges(edges, settings, context.seed, context.device, context.report)[0][None]
