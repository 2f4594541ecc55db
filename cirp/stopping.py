"""Early stopping, for any model that trains in rounds."""

from collections.abc import Iterable
from typing import NamedTuple

MIN_GAIN = 0.005
"""A round must beat the best score by this share to count as progress."""


class Best(NamedTuple):
    rounds: int
    score: float


def stop_early(scores: Iterable[float], patience: int) -> Best:
    """Read one score after each round of training, until `patience` rounds in a row have brought no progress."""
    best = Best(rounds=0, score=-1.0)
    for rounds, score in enumerate(scores, start=1):
        if score > best.score * (1 + MIN_GAIN):
            best = Best(rounds, score)
        if rounds - best.rounds >= patience:
            break
    return best
