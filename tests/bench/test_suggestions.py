import numpy as np
import pytest

from bench.evaluate import suggestions
from bench.evaluate.best import best_candidates
from bench.protocol.queries import leave_one_out
from methods import Embeddings, Items


def items_in(*categories):
    blank = np.full(len(categories), "", dtype=object)
    return Items(np.arange(len(categories)), blank, np.array(categories, dtype=object), blank, blank)


def test_targets_outside_the_seeds_categories_by_hand():
    items = items_in("Bake > Mix", "Bake > Mix | Sale", "Bake > Icing", "", "Sale")
    queries = leave_one_out(np.array([0, 0, 0, 1, 1, 2, 2]), np.array([0, 1, 2, 2, 3, 1, 4]))
    assert np.flatnonzero(suggestions.outside_seed_categories(items, queries)).tolist() == [2]


def test_the_share_in_a_seeds_category_and_the_coverage_by_hand(monkeypatch):
    monkeypatch.setattr(suggestions, "TOP", 2)
    best_sellers = Embeddings(np.array([[1], [2], [5], [4], [3]]), queries=np.ones((5, 1)), similarity="dot").checked(5)
    queries = leave_one_out(np.array([0, 0]), np.array([0, 2]))  # given 2, it suggests 3 and 4; given 0, 2 and 3
    found = suggestions.describe_suggestions(best_sellers, items_in(*"abcac"), queries, np.arange(5))
    assert (found.in_seed_category, found.coverage) == (2 / 4, 3 / 5)


def test_the_best_candidates_are_those_of_a_full_sort():
    rng = np.random.default_rng(0)
    vectors, queries = rng.normal(size=(50, 6)), leave_one_out(np.arange(30) // 3, rng.permutation(50)[:30])
    rows, scores = best_candidates(Embeddings(vectors, similarity="dot").checked(50), queries, np.arange(50), 5)
    for number in range(len(queries)):
        seeds = queries[number : number + 1].seeds
        expected = vectors @ vectors[seeds].mean(axis=0)
        expected[seeds] = -np.inf
        assert rows[number].tolist() == np.argsort(-expected)[:5].tolist()
        assert scores[number] == pytest.approx(expected[rows[number]], abs=1e-5)
