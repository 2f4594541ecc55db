from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, MethodConfig, Profile, Range, register
from methods.fused.blend.config import BASKET_MODELS, BlendConfig

if TYPE_CHECKING:
    from methods.fused.blend.model import BlendModel

ANY_INPUT = {Input.TEXT, Input.CATEGORY, Input.IMAGE, Input.RELATIONS}


@register("blend", family=Family.REL_SEM, any_of=ANY_INPUT)
class Blend(Method):
    """Words, whitened encoders, a signed head and the basket models, mixed by weights learned from the log."""

    Config = BlendConfig
    config: BlendConfig
    profiles: ClassVar = {Profile.SMOKE: {"encoders": ("clip-whitened",)}}
    search_space: ClassVar = {"shrinkage": Range(1e-5, 0.03, log=True)}

    def builds_on(self) -> Sequence[str]:
        return (*self.config.encoders, *BASKET_MODELS)

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        from methods.fused.blend.model import BlendModel

        return BlendModel.fitted(self.config, context).embed(items)


class OnBlend(Method):
    """A method that starts from the fitted `blend`, under that method's settings."""

    def builds_on(self) -> Sequence[str]:
        return ("blend",)

    def blend(self, context: Context) -> BlendModel:
        from methods.fused.blend.model import BlendModel

        blend = context.of("blend")
        model = BlendModel.fitted(blend.method.config, blend.context)
        context.record_use_of(blend)
        return model


@register("blend-dense", family=Family.REL_SEM, any_of=ANY_INPUT)
class BlendDense(OnBlend):
    """blend, compressed into dense vectors that a vector store can take."""

    class Config(MethodConfig):
        dim: int = Field(1024, ge=1, le=1024)
        """The vectors' width, at most."""

    profiles: ClassVar = {Profile.SMOKE: {"dim": 64}}

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        from methods.fused.blend.dense import embed_densely

        return embed_densely(self.blend(context), items, self.config.dim, context)
