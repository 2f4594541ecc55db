"""Quicker training for the paper's six models, which the `laptop` profile uses.

A pairwise loss equals the model's `calculate_loss` on the same triples of user, item and negative. The time is saved
by drawing triples that share their work. A softmax, and SGL's contrast, take a sample where RecBole takes all items.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cirp.kernels import OneDnnLinear
from methods.corpus import Array
from methods.learning import pairwise
from methods.relational import adapter
from methods.relational.convolutions import ConvolutionsAsProducts
from methods.relational.learner import RecboleLearner
from methods.validation import spans


class SharedNegatives(RecboleLearner):
    def scores(self, anchors: Tensor, items: Tensor, negatives: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's product with its item's vector, and with its negatives' vectors."""
        positive, negative = pairwise.gather(self.model.item_embedding.weight, items, negatives)
        return pairwise.pair_scores(anchors, positive, negative, self.config.negatives)


class QuickBpr(SharedNegatives):
    def batches(self) -> Iterator[Tensor]:
        pairs = torch.stack([self.dataset.inter_feat[adapter.USER], self.dataset.inter_feat[adapter.ITEM]])
        return pairwise.shuffled_batches(pairs.to(self.settings["device"]), self.config)

    def loss(self, batch: Tensor) -> Tensor:
        users, items = batch
        negatives = pairwise.draw_negatives(items, 1, self.model.n_items, self.config.negatives)
        return self.model.loss(*self.scores(self.model.user_embedding.weight.index_select(0, users), items, negatives))


class QuickSequences(SharedNegatives):
    config: Any

    def next_item_loss(self, outputs: Tensor, items: Tensor) -> Tensor:
        each = self.config.negatives
        negatives = pairwise.draw_negatives(items, 1, self.model.n_items, each, self.config.popular_share)
        positive, negative = self.scores(outputs, items, negatives)
        if self.config.loss == "pairwise":
            return self.model.loss_fct(positive, negative)
        is_target = negatives.view(-1, each).repeat_interleave(each, dim=0)[: len(items)] == items[:, None]
        logits = torch.cat([positive, negative.masked_fill(is_target, -torch.inf)], dim=1)
        return self.model.loss_fct(logits, torch.zeros_like(items))


class QuickCaser(QuickSequences):
    def batches(self) -> Iterator[Any]:
        for (rows,) in pairwise.shuffled_batches(torch.arange(len(self.dataset))[None], self.config):
            yield self.dataset[rows].to(self.settings["device"])

    def loss(self, batch: Any) -> Tensor:
        with OneDnnLinear(), ConvolutionsAsProducts():
            outputs = self.model(batch[adapter.USER], batch[adapter.HISTORY])
        return self.next_item_loss(outputs, batch[adapter.ITEM])


class QuickHistories(QuickSequences):
    """RecBole makes a sample of each prefix of a history. In a causal model, one pass gives the outputs of all."""

    @cached_property
    def by_length(self) -> list[Tensor]:
        groups = pieces(self.purchases.items, self.purchases.users, self.model.max_seq_length)
        return [torch.tensor(group, device=self.settings["device"]) for group in groups]

    def batches(self) -> Iterator[Tensor]:
        """Each batch holds histories of one length, so nothing is padded."""
        size = pairwise.batch_size_for(len(self.dataset), self.config)
        batches = [
            batch
            for group in self.by_length
            for batch in group[torch.randperm(len(group))].chunk(-(-group[:, 1:].numel() // size))
        ]
        return (batches[at] for at in torch.randperm(len(batches)).tolist())

    def loss(self, batch: Tensor) -> Tensor:
        outputs, following = self._after_each(batch[:, :-1]), batch[:, 1:]
        return self.next_item_loss(outputs.flatten(0, 1), following.flatten())

    def _after_each(self, histories: Tensor) -> Tensor:
        """The output of the model's last layer, of which its forward pass returns one position."""
        last_layer = self.model.dense if self.name == "GRU4Rec" else self.model.trm_encoder.layer[-1]
        outputs: list[Tensor] = []
        hook = last_layer.register_forward_hook(lambda _layer, _inputs, output: outputs.append(output))
        with hook, OneDnnLinear():
            self.model(histories, histories.new_ones(len(histories)))
        return outputs[0]


def pieces(items: Array, users: Array, longest: int) -> list[Array]:
    """Users' purchases cut into pieces of at most `longest` inputs and their targets, grouped by length."""
    _, starts, sizes = np.unique(users, return_index=True, return_counts=True)
    counts = -(-(sizes - 1) // longest)
    firsts = np.repeat(starts, counts) + longest * spans(np.zeros_like(counts), counts)
    lengths = np.minimum(np.repeat(starts + sizes, counts) - firsts, longest + 1)
    return [items[firsts[lengths == length, None] + np.arange(length)] for length in np.unique(lengths)]


class QuickGraph(RecboleLearner):
    """RecBole's graph holds the item graph twice, so one half is propagated."""

    @cached_property
    def links(self) -> Any:
        from methods.learning.links import LinkPrediction  # torch-geometric takes seconds to import

        users, items = self.purchases.users, self.purchases.items
        edges = np.stack([users, items], axis=1)[users < items] - 1
        return LinkPrediction(edges, len(self.purchases.owners), self.config, self.settings["device"])

    def batches(self) -> Iterator[Tensor]:
        return self.links.batches()

    def loss(self, batch: Tensor) -> Tensor:
        return self.links.loss(self.model.item_embedding.weight[1:], batch)

    def item_vectors(self) -> Tensor:
        table = self.model.item_embedding.weight
        return torch.cat([table[:1], self.links.vectors(table[1:])])


QUICK_LEARNERS: dict[str, type[RecboleLearner]] = {
    "BPR": QuickBpr,
    "LightGCN": QuickGraph,
    "SGL": QuickGraph,
    "Caser": QuickCaser,
    "GRU4Rec": QuickHistories,
    "SASRec": QuickHistories,
}
