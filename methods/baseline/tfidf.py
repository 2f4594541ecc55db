import numpy as np

from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, register
from methods.lexical import Frequencies, term_counts


@register("tfidf", family=Family.BASELINE, needs={Input.TEXT})
class TfIdf(Method):
    """TF-IDF of the titles' words."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        from methods.records import fitted_record

        titles = corpus.items.titles[corpus.has(Input.TEXT)]
        frequencies = fitted_record(context, "frequencies", Frequencies, lambda: Frequencies.of(term_counts(titles)))
        vectors = frequencies.weigh(term_counts(items.titles))
        return Embeddings(vectors, missing=np.diff(vectors.indptr) == 0)
