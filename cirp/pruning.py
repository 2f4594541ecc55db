"""Relation pruning (section 3.2 of the paper): choose the auto-encoder's settings, refit it, and score each edge."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cirp.autoencoder import AutoEncoder
from cirp.inference import keep_freed_memory
from cirp.pairs import distinct_edges, keep_best
from cirp.settings import GraphSettings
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
    graph = torch.from_numpy(compact.reshape(-1, 2)).to(device)
    choice = choose(graph, len(nodes), settings, seed, report)
    model = AutoEncoder(graph, len(nodes), choice.settings, seed)
    model.train(choice.settings.graph_steps)
    vectors = model.embeddings()
    scores = [(vectors[block[:, 0]] * vectors[block[:, 1]]).sum(1) for block in graph.split(1 << 14)]
    return torch.cat(scores).cpu().numpy(), choice


def split_edges(edges: Tensor, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Training, validation and test edges, 8:1:1."""
    shuffled = edges[torch.from_numpy(np.random.default_rng(seed).permutation(len(edges)))]
    tenth = len(edges) // 10
    return shuffled[2 * tenth :], shuffled[:tenth], shuffled[tenth : 2 * tenth]


def choose(
    edges: Tensor, nodes: int, settings: GraphSettings, seed: int, report: Callable[[str, int, int], None]
) -> Choice:
    if len(edges) < FEWEST_TO_SPLIT:
        return Choice(settings)
    train, validation, test = split_edges(edges, seed)
    grid = PAPER_GRID if settings.graph_search else {}
    candidates = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    stride, best, best_recall = max(1, settings.graph_steps // CHECKS), Choice(settings), -1.0
    for tried, candidate in enumerate(candidates):
        report("choosing the pruning model", tried, len(candidates))
        model = AutoEncoder(train, nodes, settings.model_copy(update=candidate), seed)
        recalls: list[float] = []
        for steps in range(stride, settings.graph_steps + 1, stride):
            model.train(stride)
            recalls.append(model.recall(validation[:MOST_HELD_OUT]))
            if recalls[-1] > best_recall:
                best_recall, chosen = recalls[-1], model.settings.model_copy(update={"graph_steps": steps})
                best = Choice(chosen, best_recall, model.recall(test[:MOST_HELD_OUT]))
            if len(recalls) - 1 - np.argmax(recalls) >= PATIENCE:
                break
    report("choosing the pruning model", len(candidates), len(candidates))
    return best
