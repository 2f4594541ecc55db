"""Relation pruning's selection of edges, against a loop over items."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cirp.pairs import keep_best
from cirp.vectors import Array
from perf.comparison import Comparison, best_of, load_corpus

RATIO = 0.5


def compare(data_dir: Path) -> list[Comparison]:
    _, edges = np.unique(load_corpus("food", data_dir).relations.pairs, return_inverse=True)
    return [_compare_selection(edges)]


def _compare_selection(edges: Array) -> Comparison:
    scores = np.random.default_rng(0).random(len(edges))
    ours, ours_seconds = best_of(3, lambda: keep_best(edges, scores, RATIO))
    theirs, loop_seconds = best_of(3, lambda: _loop_over_items(edges, scores))
    return Comparison(
        work=f"pruning: selecting among {len(edges):,} edges",
        baseline="a loop over items",
        ours_seconds=ours_seconds,
        baseline_seconds=loop_seconds,
        target=5,
        quality="the same pairs" if np.array_equal(ours, theirs) else "DIFFERENT pairs",
    )


def _loop_over_items(edges: Array, scores: Array) -> Array:
    neighbours = defaultdict(list)
    for (first, second), score in zip(edges.tolist(), scores.tolist(), strict=True):
        neighbours[first].append((score, second))
        neighbours[second].append((score, first))
    random, kept = np.random.default_rng(0), []
    for item, scored in sorted(neighbours.items()):
        dropped = int(RATIO * len(scored) + random.random())
        kept += [(item, other) for _, other in sorted(scored)[dropped:]]
    return np.array(kept)
