import numpy as np

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, register

WIDTH = 512 + 384


@register("stand-in", family=Family.BASELINE, needs={Input.TEXT})
class StandIn(Method):
    """Noise as wide as CLIP and the sentence encoder together, to time blend's own work without theirs."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        table = np.random.default_rng(0).standard_normal((9973, WIDTH), dtype=np.float32)
        return Embeddings(table[items.ids % len(table)])
