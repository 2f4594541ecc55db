"""The item graph as a normalised sparse matrix, with cheap edge dropout and propagation."""

import warnings
from typing import Any

import torch
from torch import Tensor

from methods.corpus import Array

CONTRAST_NODES = 1024
"""Nodes in a step's contrast between views. Against all nodes, that product would be nearly all of the work."""


class Graph:
    def __init__(self, pairs: Array, nodes: int, device: str, self_loops: bool = False) -> None:
        """`pairs` lists each undirected edge once."""
        self.nodes, self.edge_count = nodes, len(pairs)
        self._edges = torch.from_numpy(pairs.T.copy()).to(device)
        loops = torch.arange(nodes if self_loops else 0, device=device)
        rows, columns = torch.cat([self._edges, self._edges.flip(0), loops.expand(2, -1)], dim=1)
        edges = torch.arange(len(pairs), device=device)
        order = torch.argsort(rows * nodes + columns)
        self._rows, self._columns = rows[order], columns[order]
        # Both directions of an edge point at one coin; self-loops point at a last one that always keeps them.
        self._coins = torch.cat([edges, edges, torch.full_like(loops, len(pairs))])[order]

    def each_edge_once(self) -> Tensor:
        """Shape (2, edges), each edge in a random direction."""
        flipped = torch.rand(self.edge_count, device=self._edges.device) < 0.5
        return torch.where(flipped, self._edges.flip(0), self._edges)

    def normalised(self, drop: float = 0) -> Tensor:
        """D^-1/2 A D^-1/2 in CSR form, after dropping each edge with the chance `drop`."""
        keep = torch.rand(self.edge_count + 1, device=self._rows.device) >= drop
        keep[-1] = True
        kept = keep[self._coins]
        rows, columns = self._rows[kept], self._columns[kept]
        degrees = torch.bincount(rows, minlength=self.nodes)
        scale, bounds = degrees.clamp(min=1).rsqrt(), torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR support is in beta"
            return torch.sparse_csr_tensor(
                bounds.int(), columns.int(), scale[rows] * scale[columns], (self.nodes,) * 2, check_invariants=False
            )


class _Propagation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Tensor, table: Tensor, layers: int) -> Tensor:
        ctx.adjacency, ctx.layers = adjacency, layers
        total = table
        for layer in range(layers, 0, -1):  # Horner's rule, with the mean's divisor in the last product
            share = 1 / (layers + 1) if layer == 1 else 1
            total = torch.addmm(table, adjacency, total, beta=share, alpha=share)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, _Propagation.forward(ctx, ctx.adjacency, gradient.contiguous(), ctx.layers), None


def propagate(adjacency: Tensor, table: Tensor, layers: int) -> Tensor:
    """The mean of `table` after 0 to `layers` hops. The map is symmetric, so it is its own backward pass."""
    return _Propagation.apply(adjacency, table, layers)


def symmetric_product(adjacency: Tensor, table: Tensor) -> Tensor:
    """`adjacency @ table`, taken from the mean of zero hops and one."""
    return 2 * propagate(adjacency, table, 1) - table
