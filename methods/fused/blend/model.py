"""The fitted blend: an item vector and a query vector whose product is the weighted sum of the parts."""

from collections.abc import Iterator
from dataclasses import dataclass

from scipy import sparse

from methods import Context, Embeddings, Items
from methods.corpus import CONTENT, Array
from methods.fused.blend.config import BlendConfig
from methods.fused.blend.parts import Part, Parts, in_chunks, side_by_side
from methods.fused.blend.signals import Signals
from methods.fused.blend.weights import Weights
from methods.records import fitted_record


@dataclass(frozen=True)
class BlendModel:
    signals: Signals
    weights: Weights

    @classmethod
    def fitted(cls, config: BlendConfig, context: Context) -> BlendModel:
        signals = Signals(config, context)
        weights = fitted_record(context, "weights", Weights, lambda: Weights.learn(signals))
        context.record(weights=_rounded(weights.sold), weights_of_new_items=_rounded(weights.new))
        return cls(signals, weights)

    def missing(self, items: Items) -> Array:
        return ~(items.has(*CONTENT) | self.signals.purchases.sold(items.ids))

    def weighted_parts(self, items: Items, known: Parts | None = None) -> Iterator[tuple[slice, list[Part]]]:
        """In chunks of the items, so that a large catalogue's parts are never held twice. Give them if `known`."""
        sold = self.signals.purchases.sold(items.ids)
        chunks = in_chunks(known, len(items)) if known else self.signals.parts_in_chunks(items, self.signals.purchases)
        for rows, parts in chunks:
            yield rows, self.weights.applied(parts, sold[rows])

    def embed(self, items: Items, known: Parts | None = None) -> Embeddings:
        missing, seeds, candidates = self.missing(items), [], []
        for rows, parts in self.weighted_parts(items, known):
            seeds.append(side_by_side((part.seeds for part in parts), ~missing[rows]))
            candidates.append(side_by_side((part.candidates for part in parts), ~missing[rows]))
        seeds = sparse.vstack(seeds, "csr")
        return Embeddings(sparse.vstack(candidates, "csr"), missing, seeds, similarity="dot")


def _rounded(weights: dict[str, float]) -> dict[str, float]:
    return {name: round(weight, 3) for name, weight in weights.items()}
