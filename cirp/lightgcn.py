"""LightGCN's propagation over an undirected graph, on torch-geometric's layer."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch_geometric.nn import LGConv

from cirp.sparse import csr_tensor, gathered_product
from cirp.vectors import Array

_LAYER = LGConv(normalize=False)


class Graph:
    def __init__(self, edges: Array, nodes: int, device: str = "cpu") -> None:
        """`edges` has shape (edges, 2), and lists each edge once."""
        self.nodes = nodes
        self.edges = torch.tensor(edges.T, device=device).contiguous()
        rows, columns = torch.cat([self.edges, self.edges.flip(0)], dim=1)
        self._keys, order = torch.sort(rows * nodes + columns)
        self._rows, self._columns, self._edge_of_entry = rows[order], columns[order], order % len(edges)
        self.degrees = torch.bincount(rows, minlength=nodes)

    def links(self, items: Tensor, others: Tensor) -> Tensor:
        """Whether each item has an edge to the other at the same place."""
        wanted = items * self.nodes + others
        return self._keys[torch.searchsorted(self._keys, wanted).clamp(max=len(self._keys) - 1)] == wanted

    def each_edge_once(self) -> Tensor:
        """Shape (2, edges), each edge in a random direction."""
        flipped = torch.rand(self.edges.shape[1], device=self.edges.device) < 0.5
        return torch.where(flipped, self.edges.flip(0), self.edges)

    def normalised(self, dropout: float = 0) -> Tensor:
        """D^-1/2 A D^-1/2 in CSR form, after each edge was dropped, in both directions, with the chance `dropout`."""
        rows, columns = self._rows, self._columns
        if dropout:
            kept = (torch.rand(self.edges.shape[1], device=rows.device) >= dropout)[self._edge_of_entry]
            rows, columns = rows[kept], columns[kept]
        degrees = torch.bincount(rows, minlength=self.nodes)
        scale = degrees.clamp(min=1).rsqrt()
        row_starts = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        return csr_tensor(row_starts, columns, scale[rows] * scale[columns], (self.nodes, self.nodes))


def propagate(adjacency: Tensor, vectors: Tensor, layers: int) -> Tensor:
    """The sum of `vectors` after 0 to `layers` hops over a symmetric `adjacency` (Eq. 2 of the CIRP paper)."""
    return _Propagation.apply(adjacency, vectors, layers)


class _Propagation(torch.autograd.Function):
    """The map is linear and symmetric, so it is its own backward pass. Autograd would transpose the graph each time."""

    @staticmethod
    def forward(context: Any, adjacency: Tensor, vectors: Tensor, layers: int) -> Tensor:
        context.adjacency, context.layers = adjacency, layers
        total = vectors
        with _GatheredSparseProduct():
            for _ in range(layers):
                total = _LAYER(total, adjacency).add_(vectors)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, propagate(context.adjacency, gradient.contiguous(), context.layers), None


class _GatheredSparseProduct(TorchFunctionMode):
    """On a processor, it gives the layer a quicker `torch.sparse.mm`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.sparse.mm or not args[0].is_cpu:
            return func(*args, **(kwargs or {}))
        return gathered_product(*args)
