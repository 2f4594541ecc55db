"""A dataset made ready for one setting: the corpus, the items to embed, and the test queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.protocol.candidates import catalogue_candidates
from bench.protocol.corpus import Catalogue, content_key, join
from bench.protocol.queries import leave_one_out
from bench.protocol.validation import Validator
from methods.corpus import Array, Corpus, Items
from methods.fingerprint import code_digest
from methods.storage import digest
from methods.validation import Queries


@dataclass(frozen=True)
class Trial:
    catalogue: Catalogue
    corpus: Corpus
    numbers: Array
    """The opaque number of each item of the catalogue."""
    embedded: Array
    """The catalogue positions of the items to embed. Candidates and queries refer to rows of this."""
    candidates: Array
    queries: Queries
    notes: tuple[str, ...] = ()
    """Sentences for the page on what was ranked, where that is not what the setting's name says."""

    def items(self, catalogue_positions: Array) -> Items:
        return replace(self.catalogue.items[catalogue_positions], ids=self.numbers[catalogue_positions])

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.corpus)

    @cached_property
    def corpus_key(self) -> str:
        return corpus_key(self.corpus)

    @cached_property
    def key(self) -> str:
        """Covers the data alone, so that stored results keep their table when the code changes."""
        log, catalogue = self.corpus.interactions, self.catalogue
        content = content_key(self.corpus.items, log), content_key(catalogue.items, catalogue.interactions)
        asked = self.embedded, self.candidates, *vars(self.queries).values()
        return digest(content, catalogue.item_ids, self.corpus.relations.pairs, *asked)


def corpus_key(corpus: Corpus) -> str:
    """Covers the protocol's code too, since relations and validation queries shape what is fitted."""
    return digest(content_key(corpus.items, corpus.interactions), corpus.domains, code_digest(__name__))


def make_trial(
    catalogue: Catalogue, cold_fraction: float = 0, whole_catalogue: bool = False, trained_on: Sequence[Catalogue] = ()
) -> Trial:
    """`cold_fraction` is 0 for the warm setting. `trained_on` lists all datasets of a joint pre-training."""
    trained_on = trained_on or [catalogue]
    corpora = [each.corpus(each.cold_items(cold_fraction)) for each in trained_on]
    corpus, cold = join(corpora), catalogue.cold_items(cold_fraction)
    own = next(place for place, each in enumerate(trained_on) if each is catalogue)
    numbers = np.where(cold, len(corpus) + np.cumsum(cold), sum(map(len, corpora[:own])) + np.cumsum(~cold)) - 1

    members = catalogue.bundles["item"].to_numpy(np.int64)
    embedded, notes = np.unique(members), tuple[str, ...]()
    if whole_catalogue and not cold_fraction:
        embedded, notes = catalogue_candidates(catalogue.items, members)
    queries = leave_one_out(catalogue.bundles["bundle"].to_numpy(np.int64), np.searchsorted(embedded, members))
    is_candidate = cold[embedded] if cold_fraction else np.ones(len(embedded), dtype=bool)
    queries = queries[is_candidate[queries.targets]]
    return Trial(catalogue, corpus, numbers, embedded, np.flatnonzero(is_candidate), queries, notes)
