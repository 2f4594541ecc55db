"""Relation pruning, against torch-geometric's LightGCN example and a loop over items."""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import LightGCN

from cirp.autoencoder import AutoEncoder
from cirp.inference import keep_freed_memory
from cirp.pairs import keep_best
from cirp.pruning import MOST_HELD_OUT, split_edges
from cirp.settings import GraphSettings
from cirp.vectors import Array
from perf.comparison import Comparison, best_of, load_corpus

BASELINE_SECONDS = 25
RATIO = 0.5


def compare(data_dir: Path) -> list[Comparison]:
    nodes, edges = np.unique(load_corpus("food", data_dir).relations.pairs, return_inverse=True)
    return [_compare_training(torch.from_numpy(edges), len(nodes)), _compare_selection(edges)]


def _compare_training(edges: Tensor, nodes: int) -> Comparison:
    train, validation, _ = split_edges(edges, 0)
    validation = validation[:MOST_HELD_OUT]
    keep_freed_memory()
    ours, seconds = best_of(1, lambda: AutoEncoder(train, nodes, GraphSettings(), 0))
    stock = _example_loop(train, nodes)
    goal, stock_seconds = max(((ours.recall(validation, vectors), at) for vectors, at in stock), key=lambda r: r[0])
    for _ in range(ours.settings.graph_steps // 2):
        seconds += best_of(1, lambda: ours.train(2))[1]
        if (recall := ours.recall(validation)) >= goal:
            break
    return Comparison(
        work="pruning: the graph model on food, to the same validation recall",
        baseline="torch-geometric's LightGCN example",
        ours_seconds=seconds,
        baseline_seconds=stock_seconds,
        target=5,
        quality=f"Recall@20 {recall:.3f} against {goal:.3f}",
        note=f"to the baseline's best within {BASELINE_SECONDS} s; each with its own batch size and learning rate",
    )


def _example_loop(train: Tensor, nodes: int) -> list[tuple[Tensor, float]]:
    """The embeddings after each epoch, each with the training time so far."""
    torch.manual_seed(0)
    edge_index = torch.cat([train, train.flip(1)]).T.contiguous()
    model = LightGCN(nodes, embedding_dim=64, num_layers=2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
    history, seconds = [], 0.0
    while seconds < BASELINE_SECONDS:
        began = time.perf_counter()
        for index in torch.randperm(len(train)).split(8_192):
            positive = train[index].T
            labels = torch.cat([positive, torch.stack([positive[0], torch.randint(nodes, (len(index),))])], dim=1)
            optimizer.zero_grad()
            model.recommendation_loss(*model(edge_index, labels).chunk(2), node_id=labels.unique()).backward()
            optimizer.step()
        seconds += time.perf_counter() - began
        with torch.no_grad():
            history.append((model.get_embedding(edge_index), seconds))
    return history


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
