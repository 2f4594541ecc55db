"""Trains the ranker on blend's shortlists for validation queries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import lightgbm
import numpy as np

from methods import Context, Queries
from methods.corpus import Array
from methods.embeddings import best_columns, positions
from methods.fused.blend.model import BlendModel
from methods.fused.blend.parts import mean_scores
from methods.fused.blend.signals import Rehearsal
from methods.fused.rerank.config import RerankConfig
from methods.fused.rerank.features import Evidence

type Callback = Callable[..., None]

BLOCK = 1024
FURTHER_QUERIES = 6000
"""With bundles to train on, further shares of them are held out in turn, for up to about this many more queries."""
FEWEST_LISTS = 200
FEWEST_TO_CHECK, FEW_TREES = 6000, 40
"""With fewer shortlists than the first, the number of trees is the second."""
CHECKED_ONE_IN = 5
PATIENCE = 30
PARAMETERS = {
    "objective": "lambdarank",
    "metric": "ndcg",
    "eval_at": [20],
    "min_data_in_leaf": 200,
    "lambda_l2": 30,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Ranker:
    trees: str
    """LightGBM's text format. It is empty where the ranker leaves blend's order as it is."""


@dataclass(frozen=True)
class Lists:
    """Shortlists that hold their query's target. No order would help the others."""

    features: Array
    is_target: Array
    filled: Array
    """False at the padding."""
    bundles: Array
    importance: Array

    def dataset(self, chosen: Array) -> lightgbm.Dataset:
        rows, sizes = self.filled & chosen[:, None], self.filled[chosen].sum(axis=1)
        return lightgbm.Dataset(
            self.features[rows],
            self.is_target[rows],
            group=sizes,
            weight=np.repeat(self.importance[chosen], sizes),
            init_score=head_start(np.nonzero(rows)[1]),
        )


def head_start(places: Array) -> Array:
    """The trees correct blend's order, so that a ranker that has learned little changes little."""
    return -np.log(places + 3.0)


def train(blend: BlendModel, config: RerankConfig, context: Context) -> Ranker:
    blocks = [vars(block).values() for each in _rehearsals(blend) for block in _lists(blend, each, config, context)]
    lists = Lists(*map(np.concatenate, zip(*blocks, strict=True))) if blocks else None
    del blocks
    if not lists or len(lists.bundles) < FEWEST_LISTS:
        context.record(note="too few validation queries to train a ranker, so this is blend's order")
        return Ranker("")
    parameters = PARAMETERS | {"learning_rate": config.learning_rate, "num_leaves": config.leaves, "seed": context.seed}
    with context.progress("training the ranker (at most)", config.max_trees) as advance:
        grow = _grow_a_few if len(lists.bundles) < FEWEST_TO_CHECK else _grow_while_it_helps
        trees = grow(lists, parameters, config.max_trees, lambda _: advance(1))
    context.record(trees=trees.num_trees(), shortlists=len(lists.bundles))
    return Ranker(trees.model_to_string())


def _grow_while_it_helps(lists: Lists, parameters: dict[str, Any], most: int, after_each: Callback) -> lightgbm.Booster:
    checked = np.unique(lists.bundles, return_inverse=True)[1] % CHECKED_ONE_IN == 0
    callbacks: list[Callback] = [lightgbm.early_stopping(PATIENCE, verbose=False), after_each]
    return lightgbm.train(parameters, lists.dataset(~checked), most, [lists.dataset(checked)], callbacks=callbacks)


def _grow_a_few(lists: Lists, parameters: dict[str, Any], most: int, after_each: Callback) -> lightgbm.Booster:
    """On a fifth of so few lists, the best number of trees would be a matter of chance."""
    small = parameters | {"num_leaves": max(parameters["num_leaves"] // 2, 2)}
    everything = lists.dataset(np.ones(len(lists.bundles), dtype=bool))
    return lightgbm.train(small, everything, min(most, FEW_TREES), callbacks=[after_each])


def _rehearsals(blend: BlendModel) -> Iterator[Rehearsal]:
    signals = blend.signals
    if not (first := signals.rehearse(new_items=False)):
        return
    further = islice(signals.further_rehearsals(), FURTHER_QUERIES // len(first.queries))
    for rehearsal in chain([first, signals.rehearse(new_items=True)], further):
        # What is left of a small log may lack a part, and its features would not line up with the model's.
        if rehearsal and list(rehearsal.parts) == signals.names:
            yield rehearsal


def _lists(blend: BlendModel, rehearsal: Rehearsal, config: RerankConfig, context: Context) -> list[Lists]:
    evidence = Evidence.of(rehearsal.items, rehearsal.parts, blend.weights, rehearsal.purchases, rehearsal.corpus)
    weighted = blend.weights.applied(rehearsal.parts, evidence.sales > 0)
    queries, importance, found = rehearsal.queries, blend.signals.importance(rehearsal.queries), []
    with context.progress("making shortlists", len(queries)) as advance:
        for start in range(0, len(queries), BLOCK):
            block = queries[start : start + BLOCK]
            scores = np.asarray(sum(mean_scores(part, block, rehearsal.candidates) for part in weighted))
            shortlists = _best(scores, block, rehearsal.candidates, config.shortlist)
            is_target = shortlists == block.targets[:, None]
            if len(hits := np.flatnonzero(is_target.any(axis=1))):
                features = evidence.features(block[hits].padded_seeds, shortlists[hits])
                weights = importance[start + hits]
                found.append(Lists(features, is_target[hits], shortlists[hits] >= 0, block.groups[hits], weights))
            advance(len(block))
    return found


def _best(scores: Array, queries: Queries, candidates: Array, count: int) -> Array:
    """`count` rows for each query, without its seeds, and padded with -1."""
    columns = positions(candidates, queries.seeds)
    scores[queries.owners[columns >= 0], columns[columns >= 0]] = -np.inf
    best = best_columns(scores, count)
    return np.pad(np.where(best >= 0, candidates[best], -1), [(0, 0), (0, count - best.shape[1])], constant_values=-1)
