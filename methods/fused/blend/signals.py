"""All that blend knows of items, each piece fitted when it is first needed and then kept in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from methods import Context, Corpus, Input, Interactions, Items, Queries, Validation
from methods.corpus import CONTENT, Array
from methods.fused.blend.config import BASKET_MODELS, BlendConfig
from methods.fused.blend.content import Content, Description
from methods.fused.blend.encoders import affordable, encode
from methods.fused.blend.parts import Part, Parts, chunk_rows
from methods.fused.blend.purchases import Purchases
from methods.records import fitted_record

FITTED_ITEMS = 40_000
"""Content is fitted on at most this many items, the best-sellers, so that the cost does not grow beyond."""
ENCODER_NUMBERS = 30_000_000
"""The most numbers that the encoders may add to a catalogue's vectors. A large one keeps only their main directions."""
HIDDEN_SHARE = 1 / 3
OTHERS_SHARE, MOST_OTHERS = 0.15, 20_000
"""How many of the items that no validation query asks for are candidates too. With none, the weights would suit a
ranking of the bundles' items alone; with all, one of the whole catalogue alone."""
FEWEST_QUERIES = 100


@dataclass(frozen=True)
class Rehearsal:
    """Validation queries, with parts that were fitted without them. Items are given as rows of `items`."""

    corpus: Corpus
    items: Items
    purchases: Purchases
    parts: Parts
    queries: Queries
    candidates: Array


@dataclass(frozen=True)
class Signals:
    config: BlendConfig
    context: Context

    @cached_property
    def content(self) -> Content:
        def fit() -> Content:
            names, items = affordable(self.config, self.context), self.context.corpus.items[self._fitted_rows]
            width = ENCODER_NUMBERS // max(len(names) * int(self.context.corpus.has(*CONTENT).sum()), 1)
            return Content.fit(items, encode(names, items, self.context), max(width, 32))

        return fitted_record(self.context, "content", Content, fit)

    @cached_property
    def purchases(self) -> Purchases:
        return self._purchases("purchases", self.context.corpus)

    @cached_property
    def only_histories(self) -> bool:
        """Whether the log is a mere list of histories, whose neighbouring purchases may be months apart."""
        log = self.context.corpus.interactions
        return bool(log.sequential.all() and np.isnan(log.times).all())

    @property
    def shows_demand(self) -> bool:
        """Whether validation baskets also show which items nobody wants. Histories and training bundles do not."""
        return not self.only_histories and not self.context.corpus.interactions.from_bundle.any()

    @property
    def trust(self) -> float:
        """How far to follow what validation queries teach."""
        return self.config.trust_in_histories if self.only_histories else 1

    def importance(self, queries: Queries) -> Array:
        """Best-sellers make up most of a history, but not of a bundle. So there, each item counts the same."""
        repeats = np.bincount(queries.targets)[queries.targets]
        return 1 / repeats if self.only_histories else np.ones(len(queries))

    @cached_property
    def names(self) -> list[str]:
        """The parts that the whole corpus gives."""
        return list(self.parts(self.context.corpus.items[:0], self.purchases))

    def group_of(self, part: str) -> str:
        """The name under which `without` leaves a part out."""
        if part in self.content.encoders:
            return "encoders"
        if part in BASKET_MODELS:
            return "co-purchases"
        return "popularity" if part in ("sales", "recent sales", "unsold") else part

    def parts(self, items: Items, purchases: Purchases) -> Parts:
        chunks = [parts for _, parts in self.parts_in_chunks(items, purchases)]
        return {name: Part.stacked([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}

    def parts_in_chunks(self, items: Items, purchases: Purchases) -> Iterator[tuple[slice, Parts]]:
        encoded = encode(self.content.encoders, items, self.context)
        with self.context.progress("embedding", len(items)) as advance:
            for rows in chunk_rows(len(items)):
                chunk = items[rows]
                description = self.content.describe(chunk, {name: vectors[rows] for name, vectors in encoded.items()})
                yield rows, self._parts(chunk, description, purchases)
                advance(len(chunk))

    def rehearse(self, *, new_items: bool) -> Rehearsal | None:
        """With `new_items`, a third of the items lose their purchases, and only those are targets and candidates."""
        if not (validation := self.context.validation(*self._inputs)):
            return None
        return self._rehearsal("new items" if new_items else "rehearsal", validation, new_items)

    def further_rehearsals(self) -> Iterator[Rehearsal]:
        """With bundles to train on, one for each other share of them."""
        if validation := self.context.validation(*self._inputs):
            shares = enumerate(validation.others(), 1)
            yield from filter(None, (self._rehearsal(f"share {number}", other, False) for number, other in shares))

    @property
    def _inputs(self) -> frozenset[Input]:
        return CONTENT if len(self._fitted_rows) else frozenset({Input.RELATIONS})

    def _rehearsal(self, name: str, validation: Validation, new_items: bool) -> Rehearsal | None:
        corpus = self.context.corpus
        train, queries, rng = validation.train, validation.lessons, np.random.default_rng(self.context.seed)
        asked = np.isin(np.arange(len(corpus)), queries.targets)
        ranked = asked.copy()
        if self.shows_demand:
            others = rng.permutation(np.flatnonzero(corpus.has(*self._inputs) & ~asked))
            ranked[others[: min(int(OTHERS_SHARE * len(others)), MOST_OTHERS)]] = True
        if new_items:
            hidden = corpus.has(*CONTENT) & (rng.random(len(corpus)) < HIDDEN_SHARE)
            queries, ranked = queries[hidden[queries.targets]], ranked & hidden
            log = train.interactions
            train = replace(train, interactions=Interactions(*(row[~hidden[log.items]] for row in vars(log).values())))
        if len(queries) < FEWEST_QUERIES:
            return None
        rows = np.flatnonzero(asked | ranked)
        items, purchases = corpus.items[rows], self._purchases(name, train)
        queries = replace(queries, seeds=rows.searchsorted(queries.seeds), targets=rows.searchsorted(queries.targets))
        return Rehearsal(train, items, purchases, self.parts(items, purchases), queries, np.flatnonzero(ranked[rows]))

    @cached_property
    def _fitted_rows(self) -> Array:
        corpus = self.context.corpus
        described = np.flatnonzero(corpus.has(*CONTENT))
        sales = np.bincount(corpus.interactions.items, minlength=len(corpus))
        return np.sort(described[np.argsort(-sales[described], kind="stable")[:FITTED_ITEMS]])

    @cached_property
    def _fitted_features(self) -> Array:
        items = self.context.corpus.items[self._fitted_rows]
        return self.content.describe(items, encode(self.content.encoders, items, self.context)).features

    def _purchases(self, name: str, corpus: Corpus) -> Purchases:
        def fit() -> Purchases:
            models = {name: self.context.of(name) for name in BASKET_MODELS if len(corpus.interactions)}
            tables = {
                name: each.method.fit(corpus, **each.method.settings(each.context)) for name, each in models.items()
            }
            return Purchases.fit(corpus, tables, self._fitted_rows, self._fitted_features)

        return fitted_record(self.context, name, Purchases, fit)

    def _parts(self, items: Items, description: Description, purchases: Purchases) -> Parts:
        parts = description.parts | purchases.pair_parts(items.ids) | purchases.priors(items.ids)
        if not self.shows_demand:
            del parts["unsold"]  # every validation candidate is a target then, so an unsold one would seem a sure bet
        if purchases.head:
            parts["head"] = purchases.head.part(description.features)
        return {name: part for name, part in parts.items() if self.group_of(name) not in self.config.without}
