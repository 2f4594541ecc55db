import numpy as np

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, register
from methods.embeddings import scale_rows


@register("cooccurrence", family=Family.BASELINE, needs={Input.INTERACTIONS})
class Cooccurrence(Method):
    """The cosine of co-purchase counts: an item's vector marks the baskets that hold it."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        from scipy.sparse import csr_array

        log, rows = corpus.interactions, corpus.rows(items)
        # One more row, of zeros, serves the unseen items.
        shape = (len(corpus) + 1, log.baskets[-1] + 1)
        baskets = csr_array((np.ones(len(log), dtype=bool), (log.items, log.baskets)), shape=shape)[rows]
        counts = np.diff(baskets.indptr)
        return Embeddings(scale_rows(baskets, counts.clip(1) ** -0.5), missing=counts == 0)
