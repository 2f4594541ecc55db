"""What the textbook models of baskets share: settings that are chosen on validation queries, and tables of pairs."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from methods import Context, Corpus, Embeddings, Input, Items, Method, MethodConfig

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SelfTuned(Method):
    """Chooses each setting that is `None` on validation queries, one after the other."""

    choices: ClassVar[Mapping[str, Sequence[float]]]
    """The values to try. The first applies where the log gives too few queries."""

    @abstractmethod
    def trial(self, corpus: Corpus, items: Items, settings: Any, context: Context) -> Embeddings:
        """Fit with these settings and embed, with no cache."""

    def settings(self, context: Context) -> Any:
        """The config with no `None` left."""
        chosen = context.fitted("settings", lambda: self._choose(context))
        return self.config.model_copy(update={name: value.item() for name, value in chosen.items()})

    def _choose(self, context: Context) -> dict[str, float]:
        best = {name: values[0] for name, values in self.choices.items() if getattr(self.config, name) is None}
        if not best or not (validation := context.validation(Input.INTERACTIONS)):
            return best
        trials = [(name, value) for name in best for value in self.choices[name][1:]]
        if np.isnan(context.corpus.interactions.times).all():
            trials = [(name, value) for name, value in trials if name != "recency"]
        with context.progress("choosing settings", len(trials) + 1) as advance:

            def score(chosen: Mapping[str, float]) -> float:
                settings = self.config.model_copy(update=chosen)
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
    damping: float | None = Field(None, ge=0, le=2)
    """A basket's row is divided by its size to this power, so large baskets count less. By default, it is chosen."""
    recency: float | None = Field(None, ge=0, le=20)
    """How often a basket's weight halves from the log's end to its start. By default, validation queries choose."""


class PairModel(SelfTuned):
    """A model that is a sparse table of scores, with a row for each seed and a column for each candidate."""

    @abstractmethod
    def fit(self, corpus: Corpus, settings: Any) -> csr_array: ...

    def table(self, context: Context) -> csr_array:
        from scipy.sparse import csr_array

        from methods.records import fitted_record

        return fitted_record(context, "table", csr_array, lambda: self.fit(context.corpus, self.settings(context)))

    def trial(self, corpus: Corpus, items: Items, settings: Any, context: Context) -> Embeddings:
        return pair_embeddings(self.fit(corpus, settings), corpus, items)

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        return pair_embeddings(self.table(context), corpus, items)


def pair_embeddings(table: csr_array, corpus: Corpus, items: Items) -> Embeddings:
    """As a candidate, an item marks its own column. As a seed, it is its row of the table."""
    from scipy.sparse import csr_array

    bought = np.flatnonzero(np.isin(items.ids, corpus.interactions.items))
    ones = np.ones(len(bought), dtype=np.float32)
    own_column = csr_array((ones, (bought, items.ids[bought])), shape=(len(items), len(corpus)))
    return Embeddings(own_column, own_column.sum(axis=1) == 0, own_column @ table, similarity="dot")
