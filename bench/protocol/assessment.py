"""From a method's embeddings to the ranks of a task's test queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.evaluate.metrics import Ranks
from bench.evaluate.ranking import rank
from bench.evaluate.suggestions import Suggestions, describe_suggestions
from bench.protocol.trial import Trial
from methods.embeddings import Embeddings


@dataclass(frozen=True)
class Assessment:
    ranks: Ranks
    without_vector: int
    """How many candidates have no vector."""
    suggestions: Suggestions | None


def assess(trial: Trial, embeddings: Embeddings, advance: Callable[[int], None] = lambda _: None) -> Assessment:
    """`embeddings` are those of `trial.embedded`."""
    return Assessment(
        rank(embeddings, trial.queries, trial.candidates, advance),
        int((~embeddings.present[trial.candidates]).sum()),
        describe_suggestions(embeddings, trial.items(trial.embedded), trial.queries, trial.candidates),
    )


def joined(folds: Sequence[Assessment]) -> Assessment:
    """All folds' ranks, one after the other. Each fold has candidates of its own, so there is no joint coverage."""
    if len(folds) == 1:
        return folds[0]
    above, tied = np.concatenate([[fold.ranks.above, fold.ranks.tied] for fold in folds], axis=1)
    return Assessment(Ranks(above, tied), sum(fold.without_vector for fold in folds), None)
