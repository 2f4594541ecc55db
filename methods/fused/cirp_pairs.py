"""The pairs that CIRP trains on: the relations between items with content, pruned within each dataset."""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cirp.pairs import keep_best
from cirp.settings import GraphSettings
from methods import Context, Corpus
from methods.corpus import Array
from methods.storage import digest

DAMPING, SHRINKAGE, LEAST_STRENGTH = 0.5, 0.2, 1e-9


@dataclass
class Graph:
    """A corpus's relations between the items that are `readable`."""

    corpus: Corpus
    readable: Array
    config: Any
    context: Context

    @cached_property
    def edges(self) -> Array:
        edges = self.corpus.relations.pairs.astype(np.int64)
        return edges[self.readable[edges].all(axis=1)]

    def pairs(self, prune_ratio: float) -> Array:
        """The (item, neighbour) pairs that pruning leaves."""
        learned = prune_ratio and self.config.pruning == "learned"
        scores = self._learned[0] if learned else np.random.default_rng(self.context.seed).random(len(self.edges))
        return keep_best(self.edges, scores, prune_ratio, self.context.seed)

    def weights(self, pairs: Array) -> Array | None:
        """A pair's squared count times its cosine. In both, a large basket counts little."""
        if not self.config.by_strength:
            return None
        together, alone = self._counts
        counts = together[pairs[:, 0], pairs[:, 1]].astype(np.float64)
        return counts**3 / np.sqrt((alone + SHRINKAGE)[pairs].prod(axis=1)) + LEAST_STRENGTH

    @property
    def pruning_models(self) -> list[dict[str, Any]]:
        """For each dataset, the auto-encoder's settings that held-out edges chose, with their Recall@20."""
        return self._learned[1]

    @cached_property
    def _counts(self) -> tuple[Any, Array]:
        from scipy.sparse import diags_array

        from methods.baskets import basket_matrix, item_counts, pair_counts

        baskets = basket_matrix(self.corpus, DAMPING) @ diags_array(self.readable.astype(np.float32))
        return pair_counts(baskets).sorted_indices(), item_counts(baskets)

    @cached_property
    def _learned(self) -> tuple[Array, list[dict[str, Any]]]:
        """Cached by the graph alone, so that every ratio and every choice of losses reuses them."""
        settings = GraphSettings(**self.config.model_dump(include=set(GraphSettings.model_fields)))
        scores, choices, domains = np.zeros(len(self.edges)), [], self.corpus.domains[self.edges[:, 0]]
        for domain in np.unique(domains):
            edges = self.edges[domains == domain]
            space = digest("edge scores", edges, settings.model_dump(), self.context.seed)
            (row,) = self.context.by_content(space, ["scores"], partial(_fit, edges, settings, self.context))
            scores[domains == domain] = row["scores"]
            choices.append(json.loads(row["choice"]))
        return scores, choices


def _fit(edges: Array, settings: GraphSettings, context: Context, _: Array) -> Array:
    """One row for the cache, with the scores and the choice that led to them."""
    from cirp.pruning import score_edges

    scores, choice = score_edges(edges, settings, context.seed, context.device, context.report)
    chosen = json.dumps(vars(choice) | {"settings": choice.settings.model_dump()})
    return np.array([(scores, chosen)], dtype=[("scores", np.float32, len(scores)), ("choice", str, len(chosen))])
