"""Feature fusion (the paper's appendix A.3): a relation-only model's vectors beside an encoder's."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, MethodConfig, Profile, register
from methods.embeddings import unit_rows
from methods.semantic.start import encoder_methods, starting_vectors


class EncoderConfig(MethodConfig):
    encoder: Literal["clip", "blip", "siglip2", "sbert"] = "clip"
    """The method that gives the content vectors. Its fine-tuned form is used where there is one."""


class FeatureFusion(Method):
    """The two unit vectors are concatenated: the sum that the appendix names needs equal widths."""

    relational: ClassVar[str]
    Config = EncoderConfig
    profiles: ClassVar = {Profile.PAPER: {"encoder": "blip"}}

    def builds_on(self) -> Sequence[str]:
        return (self.relational, *encoder_methods(self.config.encoder))

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        content = starting_vectors(context, self.config.encoder, items)
        relations = context.of(self.relational).embed(items)
        vectors = np.hstack([unit_rows(content.vectors), unit_rows(relations.vectors)])
        return Embeddings(vectors, missing=~(content.present | relations.present))


@register("ff-lightgcn", family=Family.REL_SEM, needs={Input.RELATIONS}, any_of={Input.TEXT, Input.IMAGE}, cold=False)
class FusedLightGcn(FeatureFusion):
    """LightGCN's vectors beside the fine-tuned encoder's."""

    relational = "lightgcn"


@register("ff-sgl", family=Family.REL_SEM, needs={Input.RELATIONS}, any_of={Input.TEXT, Input.IMAGE}, cold=False)
class FusedSgl(FeatureFusion):
    """SGL's vectors beside the fine-tuned encoder's."""

    relational = "sgl"
