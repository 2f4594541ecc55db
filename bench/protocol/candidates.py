"""Which items to rank when the whole catalogue is asked for."""

import numpy as np

from bench.protocol.relations import scramble
from methods.corpus import Array, Input, Items

CONTENT = {Input.TEXT: "a title", Input.IMAGE: "an image", Input.CATEGORY: "a category"}
CLUE_RATIO, CLUE_GAP, CLUE_ERRORS = 1.2, 0.05, 4
"""A trait is a clue if its share of the targets exceeds its share of the candidates by all three of these."""


def catalogue_candidates(items: Items, targets: Array) -> tuple[Array, tuple[str, ...]]:
    """The positions of the items to rank, and a note for each kind that was left out.

    That is every item, unless having or lacking some content marks the targets. Then items that are unlike the targets
    in this are left out, until the trait is as common among the candidates. A target is never left out.
    """
    is_target = np.bincount(targets, minlength=len(items)) > 0
    ranked, notes = np.ones(len(items), dtype=bool), []
    for kind, content in CONTENT.items():
        for trait, such, other in ((items.has(kind), "with", "without"), (~items.has(kind), "without", "with")):
            of_targets, of_ranked = trait[targets].mean(), trait[ranked].mean()
            if not _is_clue(of_targets, of_ranked, int(is_target.sum())):
                continue
            surplus = ranked.sum() - round(trait[ranked].sum() / of_targets)
            spare = np.flatnonzero(ranked & ~trait & ~is_target)
            left_out = spare[np.argsort(scramble(spare))[:surplus]]
            ranked[left_out] = False
            if len(left_out):
                notes.append(
                    f"Items {such} {content} are {of_targets:.0%} of the targets but {of_ranked:.0%} of the catalogue, "
                    f"which would give the answers away. So {len(left_out):,} items {other} one are not ranked."
                )
    if notes:
        notes.append(f"That leaves {ranked.sum():,} of the catalogue's {len(items):,} items as candidates.")
    return np.flatnonzero(ranked), tuple(notes)


def _is_clue(of_targets: float, of_candidates: float, distinct_targets: int) -> bool:
    error = np.sqrt(of_candidates * (1 - of_candidates) / distinct_targets)
    return of_targets > max(CLUE_RATIO * of_candidates, of_candidates + CLUE_GAP, of_candidates + CLUE_ERRORS * error)
