from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, MethodConfig, Range, register

Part = Literal["words", "characters", "encoders", "head", "co-purchases", "popularity"]


@register("blend", family=Family.REL_SEM, any_of={Input.TEXT, Input.CATEGORY, Input.IMAGE, Input.RELATIONS})
class Blend(Method):
    """Words, encoders, a relation-trained head and co-purchases, mixed by weights learned from the log."""

    class Config(MethodConfig):
        encoders: tuple[str, ...] = ("sbert", "clip")
        """Methods whose dense vectors describe an item's content. `[]` needs no download."""
        without: tuple[Part, ...] = Field((), max_length=5)
        """Parts to leave out."""
        shrinkage: float = Field(0.1, ge=0)
        """The L2 penalty on the mixing weights. The log only resembles the bundles, so it is not trusted fully."""

    search_space: ClassVar = {"shrinkage": Range(0.003, 1.0, log=True)}

    def builds_on(self) -> Sequence[str]:
        return self.config.encoders

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        from methods.fused.blend.model import embed, fit

        return embed(context.fitted("model", lambda: fit(corpus, self.config, context)), items, self.config, context)
