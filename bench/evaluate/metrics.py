"""Recall and NDCG for one target per query, as expectations over the orders of ties."""

from dataclasses import dataclass

import numpy as np

from methods.corpus import Array

DEFAULT_KS = (10, 20)


@dataclass(frozen=True)
class Ranks:
    above: Array
    """For each query, how many candidates score higher than the target."""
    tied: Array
    """How many score the same, the target included."""

    def recall(self, k: int) -> Array:
        return (np.minimum(self.above + self.tied, k) - np.minimum(self.above, k)) / self.tied

    def ndcg(self, k: int) -> Array:
        k = min(k, int((self.above + self.tied).max(initial=1)))
        gain_up_to = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        return (gain_up_to[np.minimum(self.above + self.tied, k)] - gain_up_to[np.minimum(self.above, k)]) / self.tied

    def per_query(self, ks: tuple[int, ...] = DEFAULT_KS) -> dict[str, Array]:
        return {f"{metric.__name__}@{k}": metric(k) for k in ks for metric in (self.recall, self.ndcg)}

    def means(self, ks: tuple[int, ...] = DEFAULT_KS) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.per_query(ks).items()}
