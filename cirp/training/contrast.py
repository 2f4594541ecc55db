"""The losses of Eq. 4 to 6, as weighted terms that each ask one query to find one key."""

from typing import NamedTuple

import torch
from torch import Tensor

from cirp.training.data import ABSENT


class Keyed(NamedTuple):
    """Unit vectors, and the number of the title or image that each stands for."""

    numbers: Tensor
    vectors: Tensor

    def among(self, span: range) -> "Keyed":
        return self.take((self.numbers >= span.start) & (self.numbers < span.stop))

    def take(self, rows: Tensor | slice) -> "Keyed":
        return Keyed(self.numbers[rows], self.vectors[rows])

    def followed_by(self, other: "Keyed") -> "Keyed":
        return Keyed(torch.cat([self.numbers, other.numbers]), torch.cat([self.vectors, other.vectors]))


class Terms(NamedTuple):
    """Each field has an entry per term. The first three are content numbers."""

    queries: Tensor
    targets: Tensor
    spared: Tensor
    """The other loss's target for the same query, which is no negative."""
    weights: Tensor
    cross_item: Tensor

    def take(self, rows: Tensor) -> "Terms":
        return Terms(*(column[rows] for column in self))


def terms_of(examples: Tensor, itc: bool, cic: bool) -> Terms:
    """Each title and image of a pair seeks the other modality of its own item (ITC) and of its partner (CIC).

    An item that lacks a modality shows its other one in that place, so titles alone give a contrast between texts,
    and ITC becomes a self-view: the title against its own momentum vector. Equal terms are merged into one weight.
    """
    views = torch.where(examples == ABSENT, examples.flip(2), examples)
    views = views[(views != ABSENT).flatten(1).all(1)]
    query, own, partner = views.flatten(), views.flip(2).flatten(), views.flip(1, 2).flatten()
    itc_rows = torch.stack([query, own, partner, torch.zeros_like(query)], dim=1)
    cic_rows = torch.stack([query, partner, own, torch.ones_like(query)], dim=1)
    rows = torch.cat([rows for rows, wanted in ((itc_rows, itc), (cic_rows, cic)) if wanted])
    rows, counts = rows.unique(dim=0, return_counts=True)
    # Contrast() is the mean of its two directions.
    return Terms(rows[:, 0].contiguous(), rows[:, 1].contiguous(), rows[:, 2], counts / 2, rows[:, 3].bool())


def contrast(
    terms: Terms, online: Keyed, momentum: Tensor, fresh: Keyed, queued: Keyed, temperature: Tensor, soft_weight: float
) -> Tensor:
    """Each term's cross-entropy against ALBEF's mix of the true key and the momentum encoder's own beliefs.

    `online` and `fresh` are sorted by number, and `momentum` has a row for each of `online`.
    """
    # An older vector of something in the batch would be a negative of itself.
    keys = fresh.followed_by(queued.take(~torch.isin(queued.numbers, fresh.numbers)))
    rows, inverse = torch.searchsorted(online.numbers, terms.queries).unique(return_inverse=True)
    targets = torch.searchsorted(fresh.numbers, terms.targets)[:, None]
    spared = (keys.numbers == terms.spared[:, None]) & (terms.spared != terms.targets)[:, None]

    def logits_of(vectors: Tensor) -> Tensor:
        return ((vectors.index_select(0, rows) / temperature) @ keys.vectors.T).index_select(0, inverse)

    logits = logits_of(online.vectors)
    with torch.no_grad():
        beliefs = logits_of(momentum).masked_fill_(spared, -torch.inf).softmax(1)
    # A title finds itself without effort, so a hard label on a self-view would only push its neighbours away.
    softness = logits.new_full((len(logits),), soft_weight).masked_fill(terms.queries == terms.targets, 1)
    expected = torch.lerp(logits.gather(1, targets)[:, 0], (beliefs * logits).sum(1), softness)
    return logits.masked_fill(spared, -torch.inf).logsumexp(1) - expected
