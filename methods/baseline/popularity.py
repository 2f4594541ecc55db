import numpy as np

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, register


@register("popularity", family=Family.BASELINE, needs={Input.INTERACTIONS})
class Popularity(Method):
    """Best-sellers first, whatever the seeds."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        purchases = np.bincount(corpus.interactions.items, minlength=items.ids.max() + 1)[items.ids, None]
        return Embeddings(purchases, queries=np.ones_like(purchases), similarity="dot")
