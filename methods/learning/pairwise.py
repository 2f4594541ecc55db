"""Pairwise ranking losses over shared negatives, and the optimiser that goes with them."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from methods.learning.stopping import TrainingConfig

MIN_STEPS = 8
"""The fewest steps in an epoch."""


def adam(model: nn.Module, config: TrainingConfig) -> torch.optim.Adam:
    return torch.optim.Adam(model.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True)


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


def draw_negatives(positives: Tensor, first: int, stop: int, each: int) -> Tensor:
    """About one random row for each positive: groups of `each` positives share a set of `each` negatives."""
    return torch.randint(first, stop, (-(-len(positives) // each) * each,), device=positives.device)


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


def bpr_loss(positive: Tensor, negative: Tensor) -> Tensor:
    return functional.softplus(negative - positive).mean()


def bce_loss(positive: Tensor, negative: Tensor) -> Tensor:
    return functional.softplus(-positive).mean() + functional.softplus(negative).mean()


def link_loss(table: Tensor, batch: Tensor, each: int) -> Tensor:
    """BPR for link prediction among the rows of one table."""
    negatives = draw_negatives(batch[1], 0, len(table), each)
    anchors, positives, others = gather(table, batch[0], batch[1], negatives)
    return bpr_loss(*pair_scores(anchors, positives, others, each))


def view_contrast(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """InfoNCE between two views of the same nodes."""
    logits = functional.normalize(first) / temperature @ functional.normalize(second).T
    return functional.cross_entropy(logits, torch.arange(len(first), device=first.device))
