"""Candidates in families of variants, such as a product's sizes, with one vector that bounds each family's scores."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from methods.baskets import marks
from methods.corpus import Array
from methods.embeddings import pick_columns, row_norms
from methods.products import DISTINCT_SHARE, ROUNDING, SPLIT_ROWS, SplitMatrix, column_counts
from methods.threads import in_threads

MOST_VARYING = 16
"""Each such column costs a step for every candidate that is scored on its own."""
MOST_MEMBERS = 64
"""All members of a query's best families are scored, so a larger family is cut into several."""


@dataclass(frozen=True)
class Families:
    """The candidates' columns are of three sorts.

    - A private column belongs to one candidate alone. It is how a query's purchases point to that candidate.
    - In a varying column, such as the sales, the members of a family differ.
    - In all other columns, they are equal up to rounding.
    """

    of_candidate: Array
    """Families are numbered in the order of their first members."""
    firsts: Array
    members: sparse.csr_array
    """Families by candidates."""
    public: Array
    """The columns that are not private. Those of `vectors` and `varying` are places among these."""
    vectors: SplitMatrix
    """Each family's vector, with its members' largest value in each varying column."""
    varying: Array
    shortfalls: Array
    """Candidates by varying columns: the distance to the family's largest value."""
    private: Array
    private_columns: sparse.csr_array
    """As rows."""

    @classmethod
    def of(cls, candidates: sparse.csr_array, of_candidate: Array) -> Families | None:
        """None where there are few variants, or where their vectors differ in many columns."""
        firsts = np.unique(of_candidate, return_index=True)[1]
        if len(firsts) > DISTINCT_SHARE * len(of_candidate):
            return None
        used, entries = column_counts(candidates)
        public, private = used[entries > 1], used[entries == 1]
        varying = np.flatnonzero(np.isin(public, _differing_columns(candidates, firsts[of_candidate])))
        if len(varying) > MOST_VARYING or not len(public):
            return None
        values = pick_columns(candidates, public[varying]).toarray()
        largest = values[firsts]
        np.maximum.at(largest, of_candidate, values)
        to_varying = marks(np.arange(len(varying)), varying, len(public))
        vectors = pick_columns(candidates[firsts], public) + sparse.csr_array(largest - values[firsts]) @ to_varying
        return cls(
            of_candidate=of_candidate,
            firsts=firsts,
            members=marks(of_candidate, np.arange(len(of_candidate)), len(of_candidate)),
            public=public,
            vectors=SplitMatrix.of(vectors),
            varying=varying,
            shortfalls=largest[of_candidate] - values,
            private=private,
            private_columns=pick_columns(candidates, private).T.tocsr(),
        )

    def __len__(self) -> int:
        return len(self.firsts)


def family_numbers(traits: Iterable[Hashable]) -> Array:
    """Candidates with equal traits share a number. The numbers rise with each family's first member."""
    seen: Counter[Hashable] = Counter()
    numbers: dict[Hashable, int] = {}
    found = []
    for each in traits:
        found.append(numbers.setdefault((each, seen[each] // MOST_MEMBERS), len(numbers)))
        seen[each] += 1
    return np.array(found)


def _differing_columns(candidates: sparse.csr_array, others: Array) -> Array:
    """Those in which some row differs by more than rounding from the row that `others` names for it."""

    def of_slice(start: int) -> Array:
        rows = candidates[start : start + SPLIT_ROWS]
        differences = rows - candidates[others[start : start + SPLIT_ROWS]]
        leeway = np.repeat(ROUNDING * row_norms(rows), np.diff(differences.indptr))
        return np.unique(differences.indices[abs(differences.data) > leeway])

    return np.concatenate(in_threads(of_slice, range(0, len(others), SPLIT_ROWS)))
