from dataclasses import replace
from functools import cache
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
        embeddings = blend.embed(items)
        if not ranker.trees:
            return embeddings
        trees, signals = Booster(model_str=ranker.trees), blend.signals

        @cache  # an export never asks for it
        def evidence() -> Evidence:
            return Evidence.of(items, signals.parts(items, signals.purchases), blend.weights, signals.purchases, corpus)

        def reorder(seeds: Array, shortlists: Array) -> Array:
            blocks = evidence().features(seeds, shortlists)
            corrections = np.concatenate([trees.predict(np.concatenate(block)) for block in blocks]).reshape(
                shortlists.shape
            )
            return head_start(np.arange(shortlists.shape[1])) + signals.trust * corrections

        return replace(embeddings, reorder=reorder, shortlist=self.config.shortlist)
