"""Learns how much each part counts, on validation queries."""

import numpy as np
import torch
from torch.nn import functional

from methods import Queries
from methods.corpus import Array


def mixing_weights(scores: Array, queries: Queries, shrinkage: float, from_orders: bool) -> Array:
    """Weights for `scores`, shaped (parts, queries, candidates), under which the targets are most likely.

    An order is much like a bundle, but a stretch of a purchase history is not. Many of its
    purchases have nothing to do with their neighbours, so a learned share of targets is put down to popularity alone.
    And best-sellers make up most of it, so an item's queries count less the more of them there are.
    """
    spreads = np.array([part.std() for part in scores])
    scales = torch.from_numpy(np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6))
    parts, targets = torch.from_numpy(scores).flatten(1), torch.from_numpy(queries.targets)
    not_seeds = torch.zeros(scores.shape[1:])
    not_seeds[queries.owners, queries.seeds] = -1e4
    repeats = torch.bincount(targets)[targets]
    by_popularity, importance = (repeats / len(targets)).log(), functional.normalize(repeats.rsqrt(), p=1, dim=0)

    weights, related = torch.zeros(len(scores), requires_grad=True), torch.zeros((), requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, related], max_iter=25, tolerance_change=1e-6, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = ((weights * scales) @ parts).view_as(not_seeds) + not_seeds
        by_relation = -functional.cross_entropy(logits, targets, reduction="none")
        likelihood = torch.logaddexp(
            by_relation + functional.logsigmoid(related), by_popularity + functional.logsigmoid(-related)
        )
        value = shrinkage * weights.square().sum() - (by_relation.mean() if from_orders else importance @ likelihood)
        value.backward()
        return value

    optimiser.step(loss)
    return (weights * scales).numpy(force=True)
