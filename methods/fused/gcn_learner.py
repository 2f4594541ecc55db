"""The training of the graph-learning fusions: a learned projection of the content vectors, then LightGCN."""

from typing import Any

import torch
from torch import nn

from cirp.inference import keep_freed_memory
from methods import Context
from methods.corpus import Array
from methods.learning import pairwise
from methods.learning.links import LinkPrediction


class GcnLearner:
    def __init__(self, owners: Array, features: Array, edges: Array, config: Any, context: Context) -> None:
        """`features` has a row for each of the items `owners`, and `edges` joins such rows."""
        keep_freed_memory()
        torch.manual_seed(context.seed)
        self.owners = owners
        self.links = LinkPrediction(edges, len(owners), config, context.device)
        centred = torch.tensor(features - features.mean(axis=0))
        # The projection starts as the principal components, so that training begins from the items' meaning.
        components = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, : config.dim]
        self.features = centred.to(context.device) * (config.layers + 1)
        self.projection = nn.Parameter(components.contiguous().to(context.device))
        self.optimiser = pairwise.adam([self.projection], config)

    def train_epoch(self) -> None:
        for batch in self.links.batches():
            pairwise.step(self.optimiser, self.links.loss(self.features @ self.projection, batch))

    @torch.no_grad()
    def state(self) -> dict[str, Any]:
        return {"owners": self.owners, "table": self.links.vectors(self.features @ self.projection).numpy(force=True)}
