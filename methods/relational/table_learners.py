"""Training loops for RecBole's BPR, LightGCN and SGL."""

from typing import Any

import numpy as np
import torch
from recbole.model.general_recommender import BPR, SGL, LightGCN
from torch import Tensor

from methods import Context, Corpus, Skip
from methods.learning import pairwise
from methods.learning.graph import CONTRAST_NODES, Graph, propagate
from methods.relational.adapter import build


class ItemLightGCN(LightGCN):
    """RecBole's graph is bipartite. With no users and the item graph as its matrix, it is the paper's model."""

    def get_norm_adj_mat(self) -> Tensor:
        return torch.empty(0)  # the learner passes the graph; RecBole's builder calls a SciPy method that is gone

    def forward(self, graph: Tensor) -> Tensor:
        return propagate(graph, self.item_embedding.weight, self.n_layers)


class ItemSGL(SGL):
    """SGL on the item graph, in the same way."""

    def create_adjust_matrix(self, is_sub: bool) -> None:
        return None

    def csr2tensor(self, matrix: None) -> None:
        return None

    forward = ItemLightGCN.forward


class FactorLearner:
    """BPR on the user-item log. A user with one item relates no two items, and is left out."""

    def __init__(self, corpus: Corpus, config: Any, context: Context) -> None:
        torch.manual_seed(context.seed)
        log = corpus.interactions
        users, items = np.divmod(np.unique(log.users * len(corpus) + log.items, return_counts=True)[0], len(corpus))
        useful = np.bincount(users)[users] > 1
        if not useful.any():
            raise Skip("no user or order in the log has two different items")
        known_users, users = np.unique(users[useful], return_inverse=True)
        self.owners, items = np.unique(items[useful], return_inverse=True)
        self.config, self.pairs = config, torch.from_numpy(np.stack([users, items])).to(context.device)
        self.model = build(BPR, len(known_users), len(self.owners), context.device, embedding_size=config.dim)
        self.optimiser = pairwise.adam(self.model, config)

    def train_epoch(self) -> None:
        model, each = self.model, self.config.negatives
        for users, items in pairwise.shuffled_batches(self.pairs, self.config):
            negatives = pairwise.draw_negatives(items, 0, model.n_items, each)
            (anchors,) = pairwise.gather(model.user_embedding.weight, users)
            positive, negative = pairwise.gather(model.item_embedding.weight, items, negatives)
            pairwise.step(self.optimiser, model.loss(*pairwise.pair_scores(anchors, positive, negative, each)))

    def state(self) -> dict[str, Any]:
        return {"owners": self.owners, "table": self.model.item_embedding.weight.numpy(force=True)}


class LightGcnLearner:
    """Link prediction with BPR on the item-item graph."""

    def __init__(self, corpus: Corpus, config: Any, context: Context) -> None:
        torch.manual_seed(context.seed)
        self.owners, pairs = np.unique(corpus.relations.pairs, return_inverse=True)
        self.config, self.graph = config, Graph(pairs.reshape(-1, 2), len(self.owners), context.device)
        self.adjacency = self.graph.normalised()
        self.model = self._build(context.device, embedding_size=config.dim, n_layers=config.layers, reg_weight=0)
        self.optimiser = pairwise.adam(self.model, config)

    def _build(self, device: str, **settings: Any) -> Any:
        return build(ItemLightGCN, 0, len(self.owners), device, require_pow=True, **settings)

    def _loss(self, batch: Tensor) -> Tensor:
        return pairwise.link_loss(self.model(self.adjacency), batch, self.config.negatives)

    def train_epoch(self) -> None:
        for batch in pairwise.shuffled_batches(self.graph.each_edge_once(), self.config):
            pairwise.step(self.optimiser, self._loss(batch))

    @torch.no_grad()
    def state(self) -> dict[str, Any]:
        return {"owners": self.owners, "table": self.model(self.adjacency).numpy(force=True)}


class SglLearner(LightGcnLearner):
    """LightGCN, plus a contrast between two graphs with dropped edges, drawn anew for each epoch."""

    def _build(self, device: str, **settings: Any) -> Any:
        config = self.config
        contrast = {
            "drop_ratio": config.edge_dropout,
            "ssl_tau": config.temperature,
            "ssl_weight": config.contrast_weight,
        }
        return build(ItemSGL, 0, len(self.owners), device, type="ED", **contrast, **settings)

    def _loss(self, batch: Tensor) -> Tensor:
        nodes = batch[0, :CONTRAST_NODES].unique()
        first, second = (self.model(view).index_select(0, nodes) for view in self.views)
        return super()._loss(batch) + self.model.ssl_weight * pairwise.view_contrast(first, second, self.model.ssl_tau)

    def train_epoch(self) -> None:
        self.views = [self.graph.normalised(self.model.drop_ratio) for _ in range(2)]
        super().train_epoch()
