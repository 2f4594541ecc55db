from dataclasses import replace
from typing import ClassVar

import numpy as np

from methods import Context, Corpus, Embeddings, Family, Items, Profile, Range, register
from methods.corpus import Array
from methods.fused.blend.method import ANY_INPUT, OnBlend
from methods.fused.rerank.config import RerankConfig


@register("rerank", family=Family.REL_SEM, any_of=ANY_INPUT)
class Rerank(OnBlend):
    """blend's shortlist, reordered by a LightGBM ranker that is trained on validation queries."""

    Config = RerankConfig
    config: RerankConfig
    profiles: ClassVar = {Profile.SMOKE: {"shortlist": 30, "max_trees": 10}}
    search_space: ClassVar = {"leaves": Range(4, 128, log=True), "learning_rate": Range(0.02, 0.3, log=True)}

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        from lightgbm import Booster

        from methods.fused.rerank.features import Evidence
        from methods.fused.rerank.ranker import Ranker, head_start, train
        from methods.records import fitted_record

        blend = self.blend(context)
        ranker = fitted_record(context, "ranker", Ranker, lambda: train(blend, self.config, context))
        if not ranker.trees:
            return blend.embed(items)
        trees, signals = Booster(model_str=ranker.trees), blend.signals
        evidence = Evidence.of(items, signals.parts(items, signals.purchases), blend.weights, signals.purchases, corpus)

        def predict(features: Array) -> Array:
            return np.asarray(trees.predict(np.concatenate(features), num_threads=1))  # each block has its own thread

        def reorder(seeds: Array, shortlists: Array) -> Array:
            correction = evidence.features(seeds, shortlists, predict).reshape(shortlists.shape)
            return head_start(np.arange(shortlists.shape[1])) + signals.trust * correction

        return replace(blend.embed(items, evidence.parts), reorder=reorder, shortlist=self.config.shortlist)
