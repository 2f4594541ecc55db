"""Learns how much each part counts, on validation queries."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from methods import Queries
from methods.corpus import Array
from methods.fused.blend.parts import Parts, mean_scores, seed_means

HALF_GAIN_RANK = 10
"""A target gains 1 in first place and half as much at this rank: a smooth stand-in for recall at 10 to 20."""


@dataclass(frozen=True)
class Contest:
    """By how much each part puts each rival above each query's target, in units of the part's spread."""

    spreads: dict[str, float]
    leads: Array
    """Shaped (parts, queries, rivals)."""
    counts: Array
    """How many candidates each rival stands for in each query. It is 0 for the query's own items."""

    @classmethod
    def of(cls, parts: Parts, queries: Queries, rivals: Array, stands_for: Array) -> Contest:
        """All items are given as rows of the parts."""
        means = seed_means(queries, next(iter(parts.values())).seeds.shape[0])
        spreads: dict[str, float] = {}
        leads = np.empty((len(parts), len(queries), len(rivals)), np.float32)
        for name, part in parts.items():
            scores = mean_scores(part, queries, rivals)
            own = np.asarray(((means @ part.seeds) * part.candidates[queries.targets]).sum(axis=1))
            if (spread := float(scores.std(axis=1).mean())) > 1e-6:  # a part that ranks nothing drops out
                leads[len(spreads)] = (scores - own[:, None]) / spread
                spreads[name] = spread
        own_items = (means[:, rivals].toarray() > 0) | (queries.targets[:, None] == rivals)
        return cls(spreads, leads[: len(spreads)], np.where(own_items, 0, stands_for).astype(np.float32))

    def best_weights(self, importance: Array, shrinkage: float) -> dict[str, float]:
        """The weights that rank the targets best. `importance` says how much each query counts."""

        def loss_and_gradient(weights: Array) -> tuple[float, Array]:
            gain, gradient = self._gain(weights, importance)
            return shrinkage * float(weights @ weights) - gain, 2 * shrinkage * weights - gradient

        start, limits = np.full(len(self.leads), 0.1), {"maxiter": 30, "ftol": 1e-5}
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits)
        return dict(zip(self.spreads, found.x.tolist(), strict=True))

    def share_kept(self, weights: Mapping[str, float], without: Collection[str], importance: Array) -> float:
        """How much of the weights' gain is left without some parts."""
        whole = np.array([weights[name] for name in self.spreads])
        fewer = np.where([name in without for name in self.spreads], 0, whole)
        return self._gain(fewer, importance)[0] / self._gain(whole, importance)[0]

    def _gain(self, weights: Array, importance: Array) -> tuple[float, Array]:
        """The targets' mean gain, and its gradient."""
        leads, shares = self.leads.reshape(len(self.leads), -1), (importance / importance.sum()).astype(np.float32)
        # A rival is ahead by a smooth step, which is the logistic function.
        ahead = (1 + np.tanh(weights.astype(np.float32) @ leads / 2).reshape(self.counts.shape)) / 2
        counted = ahead * self.counts
        gains = HALF_GAIN_RANK / (HALF_GAIN_RANK + counted.sum(axis=1))
        slopes = counted * (1 - ahead) * (shares * gains**2 / HALF_GAIN_RANK)[:, None]
        return float(shares @ gains), -(leads @ slopes.ravel())

    def in_own_units(self, weights: Mapping[str, float]) -> dict[str, float]:
        return {name: weight / self.spreads[name] for name, weight in weights.items()}
