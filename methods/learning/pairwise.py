"""Batches of pairs, their scores against shared negatives, and the optimiser."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from methods.learning.stopping import TrainingConfig

MIN_STEPS = 8
"""The fewest steps in an epoch."""


def adam(parameters: Iterable[Tensor], config: TrainingConfig) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, config.learning_rate, weight_decay=config.weight_decay, fused=True)


def step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def batch_size_for(pairs: int, config: TrainingConfig) -> int:
    return min(config.batch_size, -(-pairs // MIN_STEPS))


def shuffled_batches(pairs: Tensor, config: TrainingConfig) -> Iterator[Tensor]:
    """Columns of a (2, pairs) tensor, in batches of near-equal size."""
    count = pairs.shape[1]
    for batch in torch.randperm(count, device=pairs.device).tensor_split(-(-count // batch_size_for(count, config))):
        yield pairs[:, batch]


def draw_negatives(positives: Tensor, first: int, stop: int, each: int, popular_share: float = 0) -> Tensor:
    """About one random row for each positive: groups of `each` positives share a set of `each` negatives.

    `popular_share` of each set is drawn from the positives, and so by popularity.
    """
    groups, popular, device = -(-len(positives) // each), round(popular_share * each), positives.device
    even = torch.randint(first, stop, (groups, each - popular), device=device)
    by_popularity = positives[torch.randint(len(positives), (groups, popular), device=device)]
    return torch.cat([even, by_popularity], dim=1).flatten()


def gather(table: Tensor, *rows: Tensor) -> tuple[Tensor, ...]:
    """Rows for several index lists in one look-up, so that the backward pass fills one gradient table."""
    return table.index_select(0, torch.cat(rows)).split([len(each) for each in rows])


def pair_scores(anchors: Tensor, positives: Tensor, negatives: Tensor, each: int) -> tuple[Tensor, Tensor]:
    """Each anchor's product with its positive, shape (n, 1), and with its group's negatives, shape (n, each).

    Sharing negatives gives `each` comparisons for the memory traffic of one.
    """
    count, width = anchors.shape
    padded = functional.pad(anchors, (0, 0, 0, len(negatives) - count)) if len(negatives) > count else anchors
    against = padded.view(-1, each, width) @ negatives.view(-1, each, width).mT
    return (anchors * positives).sum(1, keepdim=True), against.flatten(0, 1)[:count]


class BceLoss(nn.Module):
    def forward(self, positive: Tensor, negative: Tensor) -> Tensor:
        return functional.softplus(-positive).mean() + functional.softplus(negative).mean()
