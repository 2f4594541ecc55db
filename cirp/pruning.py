"""Relation pruning (section 3.2 of the paper): choose the auto-encoder's settings, refit it, and score each edge."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from cirp.autoencoder import AutoEncoder
from cirp.inference import keep_freed_memory
from cirp.pairs import distinct_edges, keep_best
from cirp.settings import GraphSettings
from cirp.stopping import stop_early
from cirp.vectors import Array

PAPER_GRID: dict[str, tuple[Any, ...]] = {
    "graph_learning_rate": (1e-3, 1e-4),
    "graph_weight_decay": (1e-4, 1e-5, 1e-6, 1e-7),
    "graph_dim": (16, 32, 64, 128),
    "graph_layers": (1, 2, 3),
}
FEWEST_TO_SPLIT = 200
MOST_HELD_OUT = 2_000
"""Of each held-out tenth, this many edges are ranked."""
CHECKS, PATIENCE = 10, 2


@dataclass(frozen=True)
class Choice:
    """The settings that held-out edges chose, with their Recall@20. A graph too small to split has none."""

    settings: GraphSettings
    validation_recall: float | None = None
    test_recall: float | None = None


def prune(pairs: ArrayLike, ratio: float, settings: GraphSettings | None = None, seed: int = 0) -> Array:
    """The (item, neighbour) pairs to train on, after each item has dropped its least likely `ratio` of neighbours."""
    edges = distinct_edges(pairs)
    learn = 0 < ratio < 1 and len(edges)
    scores = score_edges(edges, settings or GraphSettings(), seed)[0] if learn else np.zeros(len(edges))
    return keep_best(edges, scores, ratio, seed)


def score_edges(
    edges: Array,
    settings: GraphSettings,
    seed: int = 0,
    device: str = "cpu",
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> tuple[Array, Choice]:
    """The inner product of each distinct edge's ends, from a model that was refitted on all of them."""
    keep_freed_memory()
    nodes, compact = np.unique(edges, return_inverse=True)
    choice = choose(compact, len(nodes), settings, seed, device, report)
    model = AutoEncoder(compact, len(nodes), choice.settings, seed, device)
    model.train(choice.settings.graph_steps)
    vectors = model.embeddings().detach()
    scores = [(vectors[items] * vectors[others]).sum(1) for items, others in model.graph.edges.split(1 << 14, dim=1)]
    return torch.cat(scores).numpy(force=True), choice


def split_edges(edges: Array, seed: int) -> tuple[Array, Array, Array]:
    """Training, validation and test edges, 8:1:1."""
    shuffled = edges[np.random.default_rng(seed).permutation(len(edges))]
    tenth = len(edges) // 10
    return shuffled[2 * tenth :], shuffled[:tenth], shuffled[tenth : 2 * tenth]


def choose(
    edges: Array, nodes: int, settings: GraphSettings, seed: int, device: str, report: Callable[[str, int, int], None]
) -> Choice:
    """Stop each candidate early on the validation edges, and take the best."""
    if len(edges) < FEWEST_TO_SPLIT:
        return Choice(settings)
    train, validation, test = split_edges(edges, seed)
    stride = max(1, settings.graph_steps // CHECKS)

    def stopped_early(candidate: GraphSettings) -> Choice:
        model, embeddings = AutoEncoder(train, nodes, candidate, seed, device), []

        def recalls() -> Iterator[float]:
            for _ in range(settings.graph_steps // stride):
                model.train(stride)
                embeddings.append(model.embeddings().detach())
                yield model.recall(validation[:MOST_HELD_OUT], embeddings[-1])

        best = stop_early(recalls(), PATIENCE)
        test_recall = model.recall(test[:MOST_HELD_OUT], embeddings[best.rounds - 1])
        return Choice(candidate.model_copy(update={"graph_steps": best.rounds * stride}), best.score, test_recall)

    grid = PAPER_GRID if settings.graph_search else {}
    candidates = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    choices: list[Choice] = []
    for candidate in candidates:
        report("choosing the pruning model", len(choices), len(candidates))
        choices.append(stopped_early(settings.model_copy(update=candidate)))
    report("choosing the pruning model", len(candidates), len(candidates))
    return max(choices, key=lambda choice: choice.validation_recall or 0)
