"""The training loop of the graph-learning fusions, on torch-geometric's GCN layer."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from methods import Context
from methods.corpus import Array
from methods.learning import pairwise
from methods.learning.graph import CONTRAST_NODES, Graph, symmetric_product
from methods.learning.stopping import ContrastConfig


class SymmetricConv(GCNConv):
    """Autograd would transpose the adjacency at every step, although it is symmetric."""

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return symmetric_product(adj_t, x)


class Network(nn.Module):
    """Starts as the features' principal components, averaged with the neighbours', so training begins from meaning."""

    def __init__(self, features: Tensor, dim: int, layers: int) -> None:
        super().__init__()
        self.features = features - features.mean(dim=0)
        components = torch.linalg.eigh(self.features.T @ self.features).eigenvectors.flip(1)[:, :dim]
        width = components.shape[1]
        self.projection = nn.Parameter(components.contiguous())
        self.layers = nn.ModuleList(SymmetricConv(width, width, normalize=False, bias=False) for _ in range(layers))
        for weight in self.layers.parameters():
            nn.init.eye_(weight)

    def forward(self, *graphs: Tensor) -> list[Tensor]:
        start, outputs = self.features @ self.projection, []
        for graph in graphs:
            total = hidden = start
            for layer in self.layers:
                hidden = layer(hidden, graph)
                total = total + hidden
            outputs.append(total)
        return outputs


class GcnLearner:
    def __init__(self, owners: Array, features: Array, pairs: Array, config: Any, context: Context) -> None:
        torch.manual_seed(context.seed)
        self.owners, self.config = owners, config
        self.graph = Graph(pairs, len(owners), context.device, self_loops=True)
        self.adjacency = self.graph.normalised()
        self.model = Network(torch.from_numpy(features).to(context.device), config.dim, config.layers).to(
            context.device
        )
        self.optimiser = pairwise.adam(self.model, config)

    def train_epoch(self) -> None:
        config = self.config
        views = [self.graph.normalised(config.edge_dropout) for _ in range(2 * isinstance(config, ContrastConfig))]
        for batch in pairwise.shuffled_batches(self.graph.each_edge_once(), config):
            table, *viewed = self.model(self.adjacency, *views)
            loss = pairwise.link_loss(table, batch, config.negatives)
            if viewed:
                nodes = batch[0, :CONTRAST_NODES].unique()
                first, second = (view.index_select(0, nodes) for view in viewed)
                loss = loss + config.contrast_weight * pairwise.view_contrast(first, second, config.temperature)
            pairwise.step(self.optimiser, loss)

    @torch.no_grad()
    def state(self) -> dict[str, Any]:
        return {"owners": self.owners, "table": self.model(self.adjacency)[0].numpy(force=True)}
