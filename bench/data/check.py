"""A dataset in figures: the paper's Table 1, and how much of the data each kind of method can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tabulate import tabulate

from bench.data.parallel import in_parallel
from bench.data.wording import count, examples
from bench.dataset import Dataset
from bench.protocol.corpus import Catalogue
from bench.protocol.likeness import near_repeats, originals
from bench.protocol.relations import rule_of
from cirp.images import BadImage, open_image
from methods.corpus import Input

COVERED = {"title": Input.TEXT, "category": Input.CATEGORY, "image": Input.IMAGE, "relation": Input.RELATIONS}


@dataclass(frozen=True)
class Figures:
    name: str
    items: int
    relations: int
    bundles: int
    bundle_items: int
    bundle_rows: int
    coverage: dict[str, tuple[int, int]]
    """How many items, and how many bundle items, have each of `COVERED`."""
    notes: list[str]


def measure(dataset: Dataset, *, open_images: bool = True) -> Figures:
    """Relations are those that methods train on in the warm setting. An image counts only if it opens."""
    catalogue = Catalogue(dataset)
    corpus = catalogue.corpus(catalogue.cold_items(0))
    members = np.unique(catalogue.bundles["item"])
    has = {name: corpus.has(kind) for name, kind in COVERED.items()}
    notes = [f"Relations: {rule_of(dataset.log).description}, from {count(len(corpus.interactions), 'log row')}."]
    if sources := len(dataset.log) - len(catalogue.log):
        notes.append(f"Left out {count(sources, 'log row')} that the bundles were made from.")
    if catalogue.audit.removal.rows:
        notes.append(catalogue.audit.removal.description)
    if objection := catalogue.audit.objection:
        notes.append(f"A run would stop, because the log leaks the test bundles. {objection}")
    notes.append(_likeness(catalogue))
    if open_images:
        paths = corpus.items.images
        opens = dict(in_parallel(_opens, sorted(set(paths) - {""}), "Opening images"))
        damaged = np.array([not opens.get(path, True) for path in paths])
        has["image"] &= ~damaged
        if damaged.any():
            ids = examples(catalogue.item_ids[damaged])
            notes.append(f"The image is damaged or too large for {count(int(damaged.sum()), 'item')}: {ids}.")
    return Figures(
        name=f"{dataset.name} (synthetic)" if dataset.synthetic else dataset.name,
        items=len(corpus),
        relations=len(corpus.relations),
        bundles=catalogue.bundles["bundle"].nunique(),
        bundle_items=len(members),
        bundle_rows=len(catalogue.bundles),
        coverage={name: (int(found.sum()), int(found[members].sum())) for name, found in has.items()},
        notes=[*notes, *catalogue.notes, *filter(None, [dataset.incomplete])],
    )


def describe(datasets: Sequence[Figures]) -> str:
    sizes: list[tuple[Any, ...]] = [
        (each.name, each.items, each.relations, each.bundles, each.bundle_items, each.bundle_rows) for each in datasets
    ]
    if len(sizes) > 1:
        sizes.append(("Total", *np.sum([row[1:] for row in sizes], axis=0)))
    table_1 = [
        [name, f"{items:,}", f"{relations:,}", f"{bundles:,}", f"{members:,}", f"{rows / bundles:.2f}"]
        for name, items, relations, bundles, members, rows in sizes
    ]
    coverage = [
        [f"{each.name}, {scope}", *(_share(counts[side], total) for counts in each.coverage.values())]
        for each in datasets
        for side, (scope, total) in enumerate([("all items", each.items), ("bundle items", each.bundle_items)])
    ]
    return "\n\n".join(
        [
            _table(["Dataset", "#items", "#relations", "#bundles", "#bundle items", "avg. size"], table_1),
            _table(["Items with a", *COVERED], coverage),
            *("\n- ".join([f"{each.name}:", *each.notes]) for each in datasets),
        ]
    )


def _likeness(catalogue: Catalogue) -> str:
    first = originals(catalogue.bundles)
    identical = np.bincount(first)[first] > 1
    nearly = np.isin(first, near_repeats(catalogue.bundles)) & ~identical
    return (
        f"Bundles that are identical to another: {identical.sum():,}. "
        f"Others that nearly are (two share more than half of all their items): {nearly.sum():,}."
    )


def _opens(path: str) -> bool:
    try:
        open_image(path)
    except BadImage:
        return False
    return True


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, header, disable_numparse=True, colalign=["left", *["right"] * (len(header) - 1)])
