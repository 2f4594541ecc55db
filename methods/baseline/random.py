import numpy as np
from pydantic import Field

from methods import Context, Corpus, Embeddings, Family, Items, Method, MethodConfig, register


@register("random", family=Family.BASELINE)
class Random(Method):
    """Random vectors: the level of chance."""

    class Config(MethodConfig):
        dim: int = Field(32, ge=1, le=4096)
        """The vectors' width."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        # Drawn for every id up to the highest, so that a vector does not depend on its companions.
        shape = (items.ids.max() + 1, self.config.dim)
        return Embeddings(np.random.default_rng(context.seed).standard_normal(shape, dtype=np.float32)[items.ids])
