"""Link prediction with LightGCN and BPR, and optionally SGL's contrast between two views of the graph."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cirp.lightgcn import Graph, propagate
from methods.corpus import Array
from methods.learning import pairwise
from methods.learning.graph import ContrastConfig

CONTRAST_NODES = 1024
"""Nodes in a step's contrast between views. Against all nodes, that product would be nearly all of the work."""


class LinkPrediction:
    """The loss of any table of starting vectors, one for each node. A `ContrastConfig` adds the contrast."""

    def __init__(self, edges: Array, nodes: int, config: Any, device: str) -> None:
        self.config, self.graph = config, Graph(edges, nodes, device)
        self.adjacency = self.graph.normalised()
        self.views: list[Tensor] = []
        self.started = False

    def vectors(self, table: Tensor) -> Tensor:
        """The mean over the layers."""
        return propagate(self.adjacency, table, self.config.layers) / (self.config.layers + 1)

    def batches(self) -> Iterator[Tensor]:
        """An epoch's edges. The views are drawn anew for it."""
        if isinstance(self.config, ContrastConfig):
            self.views = [self.graph.normalised(self.config.edge_dropout) for _ in range(2)]
        return pairwise.shuffled_batches(self.graph.each_edge_once(), self.config)

    def loss(self, table: Tensor, batch: Tensor) -> Tensor:
        config, (items, related) = self.config, batch
        negatives = pairwise.draw_negatives(related, 0, len(table), config.negatives)
        anchors, positives, others = pairwise.gather(self.vectors(table), items, related, negatives)
        positive, negative = pairwise.pair_scores(anchors, positives, others, config.negatives)
        loss = functional.softplus(negative - positive).mean()
        # The first step has no contrast. On a new table's tiny vectors its gradient is so large that Adam stalls.
        if self.views and self.started:
            loss = loss + config.contrast_weight * self.contrast(table, items[:CONTRAST_NODES].unique())
        self.started = True
        return loss

    def contrast(self, table: Tensor, nodes: Tensor) -> Tensor:
        """InfoNCE between the two views of these nodes."""
        first, second = (
            functional.normalize(propagate(view, table, self.config.layers).index_select(0, nodes))
            for view in self.views
        )
        logits = first / self.config.temperature @ second.T
        return functional.cross_entropy(logits, torch.arange(len(nodes), device=nodes.device))
