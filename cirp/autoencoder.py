"""The LightGCN auto-encoder of Eq. 1 to 3, over an undirected graph."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from cirp.settings import GraphSettings

TOP = 20
BLOCK_SCORES = 1 << 22


class Propagation(torch.autograd.Function):
    """LightGCN's propagation is linear and symmetric, so it is its own backward pass. No transpose is needed."""

    @staticmethod
    def forward(context: Any, embeddings: Tensor, model: "AutoEncoder") -> Tensor:
        context.model = model
        return model.propagate(embeddings)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.model.propagate(gradient), None


class AutoEncoder:
    def __init__(self, edges: Tensor, nodes: int, settings: GraphSettings, seed: int) -> None:
        """`edges` has shape (edges, 2), with each edge once. The model lives on its device."""
        self.settings, self.nodes = settings, nodes
        self.random = torch.Generator(edges.device).manual_seed(seed)
        self.keys = (torch.cat([edges, edges.flip(1)]) * edges.new_tensor([nodes, 1])).sum(1).sort().values
        self.directed = torch.stack([self.keys // nodes, self.keys % nodes])
        index, weights = gcn_norm(self.directed, num_nodes=nodes, add_self_loops=False)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # torch calls its CSR support a beta
            self.adjacency = to_torch_csr_tensor(index, weights, (nodes, nodes), is_coalesced=True)
        self.model = LightGCN(nodes, settings.graph_dim, settings.graph_layers, normalize=False).to(edges.device)
        self.weight = torch.nn.init.xavier_uniform_(self.model.embedding.weight, generator=self.random)
        rate, decay = settings.graph_learning_rate, settings.graph_weight_decay
        self.optimizer = torch.optim.Adam([self.weight], rate, weight_decay=decay, fused=True)

    def propagate(self, embeddings: Tensor) -> Tensor:
        total = embeddings.clone()
        for layer in self.model.convs:
            embeddings = layer(embeddings, self.adjacency)
            total += embeddings
        return total

    @torch.no_grad()
    def embeddings(self) -> Tensor:
        return self.propagate(self.weight)

    def loss(self, items: Tensor, related: Tensor, others: Tensor) -> Tensor:
        """BPR. A drawn negative that is the item itself or a neighbour of it does not count."""
        valid = ~self._linked(items, others) & (items != others)
        vectors = Propagation.apply(self.weight, self)
        first, second, third = vectors.index_select(0, torch.cat([items, related, others])).chunk(3)
        return (functional.softplus((first * (third - second)).sum(1)) * valid).mean()

    def train(self, steps: int) -> None:
        size = min(self.settings.graph_batch_size, len(self.keys))
        for _ in range(steps):
            items, related = self.directed[:, self._draw(len(self.keys), size).sort().values]
            self.optimizer.zero_grad()
            self.loss(items, related, self._draw(self.nodes, size)).backward()
            self.optimizer.step()

    def recall(self, held_out: Tensor, embeddings: Tensor | None = None) -> float:
        """The share of held-out neighbours that rank in an item's top 20, leaving out its known neighbours."""
        vectors, hits = self.embeddings() if embeddings is None else embeddings, 0
        starts, neighbours = self.adjacency.crow_indices(), self.adjacency.col_indices()
        for block in held_out.split(max(1, BLOCK_SCORES // self.nodes)):
            items, targets = block.T
            scores, rows = vectors[items] @ vectors.T, torch.arange(len(block), device=block.device)
            degrees = starts[items + 1] - starts[items]
            owners = rows.repeat_interleave(degrees)
            places = torch.arange(len(owners), device=block.device) + (starts[items + 1] - degrees.cumsum(0))[owners]
            scores[owners, neighbours[places]] = -torch.inf
            scores[rows, items] = -torch.inf
            hits += int((torch.count_nonzero(scores >= scores[rows, targets, None], dim=1) <= TOP).sum())
        return hits / len(held_out)

    def _draw(self, below: int, size: int) -> Tensor:
        return torch.randint(below, (size,), generator=self.random, device=self.keys.device)

    def _linked(self, items: Tensor, others: Tensor) -> Tensor:
        wanted = items * self.nodes + others
        return self.keys[torch.searchsorted(self.keys, wanted).clamp(max=len(self.keys) - 1)] == wanted
