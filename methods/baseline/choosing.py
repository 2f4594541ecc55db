"""What the textbook models of baskets share: settings that are chosen on validation queries, and tables of pairs."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from methods import Context, Corpus, Embeddings, Input, Items, Method, MethodConfig

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Settings = dict[str, Any]
"""A config's values with no `None` left, as arguments for a `fit` function."""


class SelfTuned(Method):
    """Chooses each setting that is `None` on validation queries, one after the other."""

    choices: ClassVar[Mapping[str, Sequence[float]]]
    """The values to try. The first applies where the log gives too few queries."""

    @abstractmethod
    def trial(self, corpus: Corpus, items: Items, settings: Settings, context: Context) -> Embeddings:
        """Fit with these settings and embed, with no cache."""

    def settings(self, context: Context) -> Settings:
        chosen = context.fitted("settings", lambda: self._choose(context))
        return self.config.model_dump() | {name: value.item() for name, value in chosen.items()}

    def _choose(self, context: Context) -> Settings:
        unset = [name for name in self.choices if getattr(self.config, name) is None]
        best: Settings = {name: self.choices[name][0] for name in unset}
        if not best or not (validation := context.validation(Input.INTERACTIONS)):
            return best
        trials = [(name, value) for name in best for value in self.choices[name][1:]]
        if np.isnan(context.corpus.interactions.times).all():
            trials = [(name, value) for name, value in trials if name != "recency"]
        with context.progress("choosing settings", len(trials) + 1) as advance:

            def score(chosen: Settings) -> float:
                settings = self.config.model_dump() | chosen
                ndcg = validation.score(self.trial(validation.train, validation.items, settings, context))
                advance(1)
                return ndcg

            best_score = score(best)
            for name, value in trials:
                if (ndcg := score(best | {name: value})) > best_score:
                    best, best_score = best | {name: value}, ndcg
        listed = ", ".join(f"{name}={value:g}" for name, value in best.items())
        context.record(note=f"chosen on validation queries: {listed}", validation_ndcg=round(best_score, 4), **best)
        return best


class BasketConfig(MethodConfig):
    damping: float | None = Field(0.5, ge=0, le=2)
    """A basket's row is divided by its size to this power, so large baskets count less. With `None`, it is chosen."""
    recency: float | None = Field(None, ge=0, le=20)
    """How often a basket's weight halves from the log's end to its start. By default, validation queries choose."""


class PairModel(SelfTuned):
    """A model that is a sparse table of scores, with a row for each seed and a column for each candidate."""

    fit: Callable[..., csr_array]
    """Makes the table from a corpus and the settings, by name."""

    def table(self, context: Context) -> csr_array:
        from scipy.sparse import csr_array

        from methods.records import fitted_record

        return fitted_record(context, "table", csr_array, lambda: self.fit(context.corpus, **self.settings(context)))

    def trial(self, corpus: Corpus, items: Items, settings: Settings, context: Context) -> Embeddings:
        return pair_embeddings(self.fit(corpus, **settings), corpus, items)

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        return pair_embeddings(self.table(context), corpus, items)


def pair_embeddings(table: csr_array, corpus: Corpus, items: Items) -> Embeddings:
    """As a candidate, an item marks its own column. As a seed, it is its row of the table."""
    from methods.baskets import own_columns

    sold = np.isin(items.ids, corpus.interactions.items)
    own = own_columns(items.ids, sold, len(corpus))
    return Embeddings(own, ~sold, own @ table, similarity="dot")
