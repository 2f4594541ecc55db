"""How much each part counts, for candidates that were sold and for new ones."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from methods.corpus import Array
from methods.embeddings import scale_rows
from methods.fused.blend.mixing import Contest
from methods.fused.blend.parts import Part, Parts
from methods.fused.blend.signals import Rehearsal, Signals

QUERIES, RIVALS = 2500, 1500
DEFAULTS = {"words": 1, "characters": 1, "categories": 0.2, "encoders": 5, "head": 2, "co-purchases": 6}
"""For a log that gives too few validation queries. A group's parts share its weight."""
EVEN_MIX = {"words": 0.5, "characters": 0.5, "encoders": 3, "head": 1, "co-purchases": 1}
"""In standardised units: half for the best encoder, and the rest evenly for terms, head and co-purchases."""
BULKY, IDLE_SHARE = ("characters", "encoders"), 0.998
"""These groups make up most of the vectors. Parts of them are dropped while this share of the gain is kept."""


@dataclass(frozen=True)
class Weights:
    sold: dict[str, float]
    new: dict[str, float]

    @classmethod
    def learn(cls, signals: Signals) -> Weights:
        rehearsal = signals.rehearse(new_items=False)
        if not rehearsal:
            defaults = _shared_out(DEFAULTS, signals.names, signals)
            return cls(defaults, defaults)
        sold, idle = _learned(rehearsal, signals)
        hidden = signals.rehearse(new_items=True)
        new, idle_for_new = _learned(hidden, signals) if hidden else ({}, set())
        if not new:
            return cls(sold, sold)
        # A ranking among new items says nothing of their scale. They get that of the same parts for sold items.
        scale = _spread(rehearsal, {name: sold.get(name, 0) for name in new}) / (_spread(rehearsal, new) or 1) or 1
        dropped = dict.fromkeys(idle & idle_for_new, 0.0)
        return cls(sold | dropped, sold | {name: scale * weight for name, weight in new.items()} | dropped)

    def of(self, part: str, sold: Array) -> Array:
        """Each candidate's weight for a part."""
        return np.where(sold, self.sold.get(part, 0), self.new.get(part, 0))

    def applied(self, parts: Parts, sold: Array) -> list[Part]:
        """Parts whose scores add up to blend's."""
        weighted: list[Part] = []
        tables: list[Part] = []
        for name, part in parts.items():
            if part.kind == "table":
                tables.append(Part(part.seeds * self.sold.get(name, 0), part.candidates))
            elif self.sold.get(name) or self.new.get(name) or not weighted:  # one stays, or there might be no column
                weighted.append(Part(part.seeds, scale_rows(part.candidates, self.of(name, sold))))
        # The tables of pairs have the same columns, so one block holds them all.
        return weighted + [Part(sum(each.seeds for each in tables), first.candidates) for first in tables[:1]]


def _learned(rehearsal: Rehearsal, signals: Signals) -> tuple[dict[str, float], set[str]]:
    """The parts' weights, and the bulky parts that add next to nothing."""
    queries, parts = rehearsal.queries[:QUERIES], rehearsal.parts
    contest = Contest.of(parts, queries, *_rivals(rehearsal, signals.context.seed))
    if not contest.spreads:
        return {}, set()
    importance = signals.importance(queries)
    learned = contest.best_weights(importance, signals.config.shrinkage)
    # Only real orders are a safe guide to what can go. Histories undervalue content, and training bundles are few.
    bulky = [name for name in learned if signals.shows_demand and signals.group_of(name) in BULKY]
    idle: set[str] = set()
    for name in sorted(bulky, key=lambda name: abs(learned[name])):
        if contest.share_kept(learned, {*idle, name}, importance) > IDLE_SHARE:
            idle.add(name)
    lesser_encoders = list(signals.content.encoders)[:-1]
    even = _shared_out(EVEN_MIX, [name for name in learned if name not in lesser_encoders], signals)
    trust = signals.trust
    scale = sum(map(abs, learned.values())) / (sum(even.values()) or 1)
    mixed = {name: trust * weight + (1 - trust) * scale * even.get(name, 0) for name, weight in learned.items()}
    return contest.in_own_units(mixed), idle


def _rivals(rehearsal: Rehearsal, seed: int) -> tuple[Array, Array]:
    """A sample of the candidates that favours best-sellers, and how many candidates each stands for."""
    candidates = rehearsal.candidates
    if len(candidates) <= RIVALS:
        return candidates, np.ones(len(candidates))
    appeal = np.sqrt(1 + rehearsal.purchases.sales[rehearsal.items.ids[candidates]])
    chances = (RIVALS * appeal / appeal.sum()).clip(max=1)
    drawn = np.random.default_rng(seed).random(len(candidates)) < chances
    return candidates[drawn], 1 / chances[drawn]


def _shared_out(by_group: dict[str, float], parts: Iterable[str], signals: Signals) -> dict[str, float]:
    groups = {name: signals.group_of(name) for name in parts}
    sizes = Counter(groups.values())
    return {name: by_group.get(group, 0) / sizes[group] for name, group in groups.items()}


def _spread(rehearsal: Rehearsal, weights: dict[str, float]) -> float:
    sample = rehearsal.candidates[:500]
    scores = [
        weight * part.scores(sample, sample) for name, weight in weights.items() if (part := rehearsal.parts.get(name))
    ]
    return float(np.std(sum(scores)))
