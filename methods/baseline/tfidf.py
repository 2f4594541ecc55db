import numpy as np

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, register
from methods.lexical import document_frequencies, term_counts, weigh


@register("tfidf", family=Family.BASELINE, needs={Input.TEXT})
class TfIdf(Method):
    """TF-IDF of the titles' words."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        titles = corpus.items.titles[corpus.has(Input.TEXT)]
        fitted = context.fitted("frequencies", lambda: document_frequencies(term_counts(titles)))
        vectors = weigh(term_counts(items.titles), fitted)
        return Embeddings(vectors, missing=np.diff(vectors.indptr) == 0)
