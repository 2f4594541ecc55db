"""A model: a planned method, bound to its training data, a seed and a device."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from methods.cache import Cache
from methods.context import Context, Report
from methods.corpus import Corpus, Input, Items
from methods.device import Device
from methods.embeddings import Embeddings
from methods.errors import Skip, UserError
from methods.plan import Plan
from methods.storage import digest
from methods.validation import Validation


@dataclass(frozen=True)
class TrainingData:
    corpus: Corpus
    key: str
    validator: Callable[[frozenset[Input]], Validation | None]

    @cached_property
    def for_methods(self) -> TrainingData:
        """One protected copy, which a model shares with those that it builds on."""
        validator = self.validator
        return TrainingData(protected(self.corpus), self.key, lru_cache(lambda inputs: protected(validator(inputs))))


class Model:
    """It is fitted when it first embeds, or read from the cache. `data_for` gives each method its training data."""

    def __init__(
        self,
        plan: Plan,
        data_for: Callable[[Plan], TrainingData],
        seed: int,
        device: Device,
        cache: Cache,
        report: Report,
    ) -> None:
        data, self._stopwatch = data_for(plan).for_methods, cache.stopwatch
        self.entry, self.method, self.reads = plan.entry, plan.method, plan.entry.reads
        self.context = Context(
            corpus=data.corpus,
            seed=seed,
            device=device.kind,
            devices=device.count,
            precision=device.precision,
            key=plan.key,
            code=plan.code,
            report=report,
            _cache=cache,
            _folder_name=f"{plan.name}-{digest(plan.key, data.key, seed)}",
            _validator=data.validator,
            _prerequisites={
                name: Model(other, data_for, seed, device, cache, report) for name, other in plan.prerequisites.items()
            },
        )

    def embed(self, items: Items) -> Embeddings:
        """The method's output for `items`, with its needs and its output checked."""
        context = self.context
        offered = context.corpus.inputs | items.inputs
        if reason := self.entry.lacks(offered):
            raise Skip(reason)
        embeddings = self.method.embed(context.corpus, protected(items), context)
        if not isinstance(embeddings, Embeddings):
            raise UserError(f"embed() returned {type(embeddings).__name__}. Return Embeddings(vectors).")
        if context.provenance.inputs is None:
            context.record(inputs=self.reads & offered)
        return embeddings.checked(len(items))

    def timed_embed(self, items: Items) -> tuple[Embeddings, float]:
        """The embeddings, and the seconds that they would take from an empty cache."""
        with self._stopwatch.measure("embedding") as costs:
            embeddings = self.embed(items)
        return embeddings, sum(costs.values())


def protected[T](value: T) -> T:
    """A record whose arrays are read-only. Numbers are copied too, since torch writes through NumPy's flag."""
    if isinstance(value, np.ndarray):
        array: Any = value.view() if value.dtype == object else value.copy()
        array.flags.writeable = False
        return array
    if isinstance(value, Validation):
        others = value.others
        value = replace(value, others=lambda: map(protected, others()))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: protected(getattr(value, each.name)) for each in fields(value)})
    return value
