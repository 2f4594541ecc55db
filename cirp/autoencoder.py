"""The LightGCN auto-encoder of Eq. 1 to 3, over an undirected graph."""

import torch
from torch import Tensor
from torch.nn import functional

from cirp.lightgcn import Graph, propagate
from cirp.settings import GraphSettings
from cirp.vectors import Array

TOP = 20
BLOCK_SCORES = 1 << 22


class AutoEncoder:
    def __init__(self, edges: Array, nodes: int, settings: GraphSettings, seed: int, device: str = "cpu") -> None:
        """`edges` has shape (edges, 2), with each edge once."""
        self.settings, self.device = settings, device
        self.graph = Graph(edges, nodes, device)
        self.adjacency = self.graph.normalised()
        self.random = torch.Generator(device).manual_seed(seed)
        self.table = torch.empty(nodes, settings.graph_dim, device=device, requires_grad=True)
        torch.nn.init.xavier_uniform_(self.table, generator=self.random)
        rate, decay = settings.graph_learning_rate, settings.graph_weight_decay
        self.optimizer = torch.optim.Adam([self.table], rate, weight_decay=decay, fused=True)

    def embeddings(self) -> Tensor:
        """Eq. 1 and 2: each layer is the mean over the neighbours, D^-1 A, and the layers are summed.

        That is the symmetric adjacency between two scalings. Without them, as in the usual LightGCN, a vector grows
        with its item's degree, and pruning by inner product keeps little but best-sellers.
        """
        scale = self.graph.degrees.clamp(min=1).sqrt()[:, None]
        return propagate(self.adjacency, self.table * scale, self.settings.graph_layers) / scale

    def loss(self, items: Tensor, related: Tensor, others: Tensor) -> Tensor:
        """Eq. 3. A drawn negative that is the item itself or a neighbour of it does not count."""
        valid = ~self.graph.links(items, others) & (items != others)
        item, positive, negative = self.embeddings().index_select(0, torch.cat([items, related, others])).chunk(3)
        return (functional.softplus((item * (negative - positive)).sum(1)) * valid).mean()

    def train(self, steps: int) -> None:
        directed = torch.cat([self.graph.edges, self.graph.edges.flip(0)], dim=1)
        size = min(self.settings.graph_batch_size, directed.shape[1])
        for _ in range(steps):
            items, related = directed[:, self._draw(directed.shape[1], size)]
            self.optimizer.zero_grad()
            self.loss(items, related, self._draw(self.graph.nodes, size)).backward()
            self.optimizer.step()

    @torch.no_grad()
    def recall(self, held_out: Array, embeddings: Tensor | None = None) -> float:
        """The share of held-out neighbours that rank in an item's top 20, leaving out its known neighbours."""
        vectors, hits = self.embeddings() if embeddings is None else embeddings, 0
        starts, neighbours = self.adjacency.crow_indices(), self.adjacency.col_indices()
        for block in torch.tensor(held_out, device=self.device).split(max(1, BLOCK_SCORES // self.graph.nodes)):
            items, targets = block.T
            scores, rows = vectors[items] @ vectors.T, torch.arange(len(block), device=self.device)
            degrees = self.graph.degrees[items]
            owners = rows.repeat_interleave(degrees)
            places = torch.arange(len(owners), device=self.device) + (starts[items + 1] - degrees.cumsum(0))[owners]
            scores[owners, neighbours[places]] = -torch.inf
            scores[rows, items] = -torch.inf
            hits += int((torch.count_nonzero(scores >= scores[rows, targets, None], dim=1) <= TOP).sum())
        return hits / len(held_out)

    def _draw(self, below: int, size: int) -> Tensor:
        return torch.randint(below, (size,), generator=self.random, device=self.device)
