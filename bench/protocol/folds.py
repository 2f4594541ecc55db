"""The supervised setting: each fold of the bundles is tested once, with the other folds added to the corpus."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from bench.errors import DataError
from bench.protocol.corpus import Catalogue, join
from bench.protocol.likeness import near_repeats, originals
from bench.protocol.relations import arrange, relate
from bench.protocol.trial import Trial, make_trial
from methods.corpus import Array, Corpus, Interactions
from methods.errors import UserError


def make_folds(catalogue: Catalogue, folds: int = 5, trained_on: Sequence[Catalogue] = ()) -> list[Trial]:
    """One trial for each fold. `trained_on` lists all datasets of a joint pre-training; each gives its other folds.

    The trials have the warm trial's items, numbers and `embedded`, and between them each of its queries once.
    """
    if folds < 2:
        raise UserError(f"--folds is {folds}. Give 2 or more: one fold is tested while the others are trained on.")
    trained_on = trained_on or [catalogue]
    warm = make_trial(catalogue, trained_on=trained_on)
    splits = [_Split(each, folds) for each in trained_on]
    own = next(split for split in splits if split.catalogue is catalogue)
    tested = [warm.queries[own.folds[warm.queries.groups] == fold] for fold in range(folds)]
    # Among all items, "in no training bundle" would mark the targets wherever most items are in one bundle only.
    candidates = [np.unique(queries.targets) for queries in tested]
    counts = list(map(len, candidates))
    note = (
        f"Each of {folds} folds is tested with the other folds' bundles in the training data, and ranked among its own "
        f"items ({min(counts):,} to {max(counts):,}). So these scores cannot be compared with warm ones."
    )
    return [
        replace(
            warm,
            corpus=join([split.corpus_without(fold) for split in splits]),
            candidates=candidates[fold],
            queries=tested[fold],
            notes=(note,),
        )
        for fold in range(folds)
    ]


class _Split:
    """One dataset's bundles, dealt into folds."""

    def __init__(self, catalogue: Catalogue, folds: int) -> None:
        self.catalogue = catalogue
        self.groups = _groups(catalogue.bundles)
        queries = np.bincount(self.groups[catalogue.bundles["bundle"]])
        if len(queries) < folds:
            raise DataError(
                f"'{catalogue.dataset.name}' cannot be split into {folds} folds. A user's bundles, and bundles that "
                f"nearly repeat each other, stay together, and the number of such groups is {len(queries)}. "
                "Give fewer --folds, or more bundles."
            )
        self.folds = _deal(queries, folds)[self.groups]
        self._warm = catalogue.corpus(catalogue.cold_items(0))

    def corpus_without(self, fold: int) -> Corpus:
        """The warm corpus, and each bundle of the other folds as an order. A group's orders have one user."""
        bundles = self.catalogue.bundles
        bundles = bundles[self.folds[bundles["bundle"]] != fold]
        added = arrange(bundles.assign(order=bundles["bundle"], user=self.groups[bundles["bundle"]]))
        log = self._warm.interactions
        added = replace(
            added,
            users=added.users + log.users.max(initial=-1) + 1,
            baskets=added.baskets + log.baskets.max(initial=-1) + 1,
            from_bundle=np.ones(len(added), dtype=bool),
        )
        both = Interactions(*(np.append(getattr(log, each.name), getattr(added, each.name)) for each in fields(log)))
        return replace(self._warm, interactions=both, relations=relate(both, len(self._warm)))


def _groups(bundles: pd.DataFrame) -> Array:
    """Each bundle's group. It shares one with the bundles of its user or order, and with those that it repeats."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    first = originals(bundles)
    links = [np.stack([np.arange(len(first)), first], axis=1), near_repeats(bundles)]
    for source in ("user", "order"):
        known = bundles[bundles[source] >= 0]
        links.append(np.stack([known["bundle"], known.groupby(source)["bundle"].transform("min")], axis=1))
    pairs = np.concatenate(links)
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(first), len(first)))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def _deal(sizes: Array, folds: int) -> Array:
    """Each group's fold: the largest groups come first, and each joins the fold that is smallest so far."""
    dealt, totals = np.zeros(len(sizes), dtype=np.int64), np.zeros(folds, dtype=np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        dealt[group] = totals.argmin()
        totals[dealt[group]] += sizes[group]
    return dealt
