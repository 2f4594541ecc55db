"""Trains any RecBole model with its own loader and its own `calculate_loss`."""

import random
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from cirp.inference import keep_freed_memory
from methods import Skip, UserError
from methods.learning import pairwise
from methods.learning.stopping import TrainingConfig
from methods.relational import adapter
from methods.relational.data import NOBODY, Purchases, prefixes
from methods.relational.models import ITEM_VECTORS, ITEM_WEIGHTS, SEQUENTIAL, SOLVED_AT_ONCE

MOST_WEIGHTED_ITEMS = 10_000
"""A weight from each of these to each other takes 400 MB, and solving for them several times that."""


class RecboleLearner:
    def __init__(self, settings: adapter.Settings, purchases: Purchases, config: TrainingConfig) -> None:
        self.name, self.settings, self.purchases, self.config = settings["model"], settings, purchases, config
        if self.name in ITEM_WEIGHTS and len(purchases.owners) > MOST_WEIGHTED_ITEMS:
            raise Skip(
                f"{self.name} weighs every pair of items, which is limited to {MOST_WEIGHTED_ITEMS:,} items; "
                f"the log has {len(purchases.owners):,}"
            )
        keep_freed_memory()
        # RecBole draws from all three.
        random.seed(settings["seed"])
        np.random.seed(settings["seed"])  # noqa: NPY002
        torch.manual_seed(settings["seed"])
        self.dataset = self._dataset()
        settings["train_batch_size"] = pairwise.batch_size_for(len(self.dataset), config)
        try:
            self.model = adapter.build_model(settings, self.dataset)
        except (ValueError, NotImplementedError, AssertionError) as error:
            raise UserError(f"RecBole's {self.name} refuses these settings: {error}") from error
        self.optimiser = pairwise.adam(self.model.parameters(), config)

    def _dataset(self) -> adapter.ArrayDataset:
        log, items = self.purchases, len(self.purchases.owners)
        if self.name in SEQUENTIAL:
            samples = adapter.history_samples(*prefixes(log, self.settings["MAX_ITEM_LIST_LENGTH"]))
            return adapter.ArrayDataset(self.settings, samples, NOBODY, items)
        return adapter.ArrayDataset(self.settings, adapter.pair_samples(log.users, log.items), log.users.max(), items)

    @cached_property
    def loader(self) -> Any:
        if self.name not in SEQUENTIAL and np.bincount(self.purchases.users).max() >= len(self.purchases.owners):
            raise Skip("a user has bought every item of the log, so RecBole can draw no negative for them")
        return adapter.build_loader(self.settings, self.dataset, self.model)

    def batches(self) -> Iterable[Any]:
        self.model.train()  # SGL draws its two views here
        return self.loader

    def loss(self, batch: Any) -> Tensor:
        loss = self.model.calculate_loss(batch.to(self.settings["device"]))
        return torch.stack([part.sum() for part in loss]).sum() if isinstance(loss, tuple) else loss

    def train_epoch(self) -> None:
        if self.name not in SOLVED_AT_ONCE:
            for batch in self.batches():
                pairwise.step(self.optimiser, self.loss(batch))

    def item_vectors(self) -> Tensor:
        return ITEM_VECTORS[self.name](self.model.eval())

    @torch.no_grad()
    def state(self) -> dict[str, Any]:
        """A table with a row for each item where that is enough to rank, and else the model's parameters."""
        if self.name in ITEM_VECTORS:
            fitted = {"table": self.item_vectors()[1:].numpy(force=True)}
        elif self.name in ITEM_WEIGHTS:
            weights = ITEM_WEIGHTS[self.name](self.model)[1:, 1:]
            fitted = {"table": np.asarray(weights.toarray() if sparse.issparse(weights) else weights, np.float32)}
        else:
            fitted = {name: value.numpy(force=True) for name, value in self.model.state_dict().items()}
        return {"owners": self.purchases.owners, **fitted}
