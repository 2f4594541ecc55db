"""The losses of the paper's section 3.3.2. Each gives one value for each pair of the batch."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

MOST_CONTENTS = 2**31
RULED_OUT = -1e4
"""A logit far below any cosine over a temperature. Minus infinity would turn a label of 0 into NaN."""


class Keys(NamedTuple):
    """Unit vectors from the momentum encoder, each with the number of its title or image."""

    numbers: Tensor
    vectors: Tensor


@dataclass(frozen=True, eq=False)
class View:
    """The titles, or the images, of one side of the pairs."""

    numbers: Tensor
    online: Tensor
    momentum: Tensor
    keys: Keys
    """What it must be found among: this view in all processes, and then the queue."""


class Item(NamedTuple):
    """An item that lacks its image shows its title as `v`, and the other way round."""

    v: View
    t: View

    def x(self) -> View:
        """The item's own vector (Eq. 8), under a number for its title and image together."""
        v, t = self
        if v is t:
            return t

        def numbers(first: Tensor, second: Tensor) -> Tensor:
            return first * MOST_CONTENTS + second

        keys = Keys(numbers(v.keys.numbers, t.keys.numbers), functional.normalize(v.keys.vectors + t.keys.vectors))
        online, momentum = functional.normalize(v.online + t.online), functional.normalize(v.momentum + t.momentum)
        return View(numbers(v.numbers, t.numbers), online, momentum, keys)


@dataclass(frozen=True)
class Losses:
    """The losses of one batch."""

    temperature: Tensor
    soft_weight: float
    _computed: dict[tuple[View, View], Tensor] = field(default_factory=dict)

    def itc(self, i: Item) -> Tensor:
        """Image-text contrast (Eq. 4)."""
        return self.contrast(i.v, i.t)

    def cic(self, i: Item, j: Item) -> Tensor:
        """Cross-item contrast (Eq. 5)."""
        return self.contrast(i.v, j.t) + self.contrast(i.t, j.v)

    def cic_of_items(self, i: Item, j: Item) -> Tensor:
        """Not the paper's: Eq. 5 between the vectors that are ranked in the end. On titles alone, it is Eq. 5."""
        return 2 * self.contrast(i.x(), j.x())

    def contrast(self, a: View, b: View) -> Tensor:
        """ALBEF's Contrast: the mean of the two directions."""
        return (self._once(a, b) + self._once(b, a)) / 2

    def seek(self, query: View, target: View) -> Tensor:
        """The cross-entropy of finding the target among its keys. Labels mix the truth with the momentum's beliefs."""
        keys = target.keys
        true = keys.numbers == target.numbers[:, None]  # a title may be there more than once
        itself = (keys.numbers == query.numbers[:, None]) & ~true

        def logits(vectors: Tensor) -> Tensor:
            return (vectors / self.temperature @ keys.vectors.T).masked_fill(itself, RULED_OUT)

        with torch.no_grad():
            # A title finds itself without effort, so there a hard label would only push its neighbours away.
            softness = torch.where(query.numbers == target.numbers, 1, self.soft_weight)[:, None]
            labels = (1 - softness) * true / true.sum(1, keepdim=True) + softness * logits(query.momentum).softmax(1)
        return functional.cross_entropy(logits(query.online), labels, reduction="none")

    def _once(self, query: View, target: View) -> Tensor:
        """Where no item has an image, `v` is `t`, and each direction would be computed twice."""
        if (query, target) not in self._computed:
            self._computed[query, target] = self.seek(query, target)
        return self._computed[query, target]
