"""What the top of a ranking looks like to a shop: more of the same, or other kinds of product?"""

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from bench.evaluate.best import best_candidates
from methods.corpus import Array, Items
from methods.embeddings import Embeddings
from methods.validation import Queries

TOP = 20
MOST_QUERIES = 1_000


class Suggestions(BaseModel):
    """Of the first 20 suggestions for at most 1,000 evenly spaced queries."""

    in_seed_category: float | None
    """The share that are in a category of one of their seeds. None without categories."""
    coverage: float
    """The share of the candidates that are suggested at least once."""


def describe_suggestions(embeddings: Embeddings, items: Items, queries: Queries, candidates: Array) -> Suggestions:
    sample = queries[:: -(-len(queries) // MOST_QUERIES)]
    best, _ = best_candidates(embeddings, sample, candidates, TOP)
    query, suggested = np.nonzero(best >= 0)[0], best[best >= 0]
    known, shared = _shares_a_category(items, sample[query], suggested)
    return Suggestions(
        in_seed_category=round(shared[known].mean(), 6) if known.any() else None,
        coverage=round(len(np.unique(suggested)) / len(candidates), 6),
    )


def outside_seed_categories(items: Items, queries: Queries) -> Array:
    """Marks the queries whose target is in none of its seeds' categories."""
    known, shared = _shares_a_category(items, queries, queries.targets)
    return known & ~shared


def _shares_a_category(items: Items, queries: Queries, others: Array) -> tuple[Array, Array]:
    """For each query and its other item: whether both sides have a category, and whether they have one in common.

    A category is a whole path, such as `Baking > Mixes > Cake mix`.
    """
    columns: dict[str, int] = {}
    marks = [
        (row, columns.setdefault(path, len(columns)))
        for row in np.union1d(queries.seeds, others)
        for path in str(items.categories[row]).split(" | ")
        if path
    ]
    places = np.array(marks, dtype=np.int64).reshape(-1, 2).T
    member = sparse.csr_array((np.ones(len(marks)), tuple(places)), (len(items), len(columns)))
    seeds = sparse.csr_array((np.ones(len(queries.seeds)), queries.seeds, queries.offsets), (len(queries), len(items)))
    of_seeds, of_others = seeds @ member, member[others]
    return (of_seeds.sum(axis=1) > 0) & (of_others.sum(axis=1) > 0), (of_seeds * of_others).sum(axis=1) > 0
