import numpy as np
import pytest
from scipy import sparse

from bench.evaluate.scoring import Scorer
from bench.serving import variants
from bench.serving.families import Families, family_numbers
from methods import Embeddings

ITEMS, TITLES, COUNT = 120, 30, 5
FAMILIES = np.arange(ITEMS) // (ITEMS // TITLES)


def search(monkeypatch, embeddings, families=FAMILIES, count=COUNT):
    """The best columns and scores for every item, and how many of them were searched in full."""
    monkeypatch.setattr(variants, "SPARE", 5)
    scorer, in_full = Scorer(embeddings.checked(ITEMS), np.arange(ITEMS)), []
    product = scorer.product
    monkeypatch.setattr(scorer, "product", lambda rows: in_full.append(rows.shape[0]) or product(rows))
    return *variants.VariantSearch(scorer.vectors, families)(scorer, scorer.seed_side, count), sum(in_full)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("purchases_per_item", [0, 6, 100])
@pytest.mark.parametrize("lowest_weight", [-1, 0])
def test_variants_get_the_best_of_the_plain_product(monkeypatch, seed, purchases_per_item, lowest_weight):
    """Whole numbers make the sums exact, and ties frequent. Many negative corrections force the full search."""
    monkeypatch.setattr(variants, "BLOCK_SCORES", ITEMS)  # eight groups at a time
    random = np.random.default_rng(seed)
    families = np.append(np.arange(TITLES), random.integers(TITLES, size=ITEMS - TITLES))
    titles = random.integers(-2, 3, (TITLES, 3 * seed + 1))
    sales, weights = random.integers(-2, 3, (ITEMS, 2)), random.integers(lowest_weight, 3, (TITLES, 2))
    purchases = random.integers(-40, 4, (ITEMS, ITEMS)) * (random.random((ITEMS, ITEMS)) < purchases_per_item / ITEMS)
    vectors = np.hstack([titles[families], sales, np.eye(ITEMS)])
    queries = np.hstack([titles[FAMILIES], weights[FAMILIES], purchases])
    embeddings = Embeddings(sparse.csr_array(vectors), queries=sparse.csr_array(queries), similarity="dot")

    columns, scores, in_full = search(monkeypatch, embeddings, families)

    plain = queries @ vectors.T
    np.testing.assert_array_equal(columns, np.argsort(-plain, axis=1, kind="stable")[:, :COUNT])
    np.testing.assert_array_equal(scores, np.take_along_axis(plain, columns, axis=1))
    assert purchases_per_item or lowest_weight < 0 or in_full < ITEMS / 2


def test_the_width_of_hashed_vectors_costs_nothing(monkeypatch):
    items = np.arange(ITEMS)
    columns = np.stack([FAMILIES, 2**40 - 1 - items], axis=1)  # a title, and a column of its own
    vectors = sparse.csr_array((np.ones(2 * ITEMS), columns.ravel(), 2 * np.arange(ITEMS + 1)), (ITEMS, 2**40))
    best, scores, in_full = search(monkeypatch, Embeddings(vectors, similarity="dot"))
    np.testing.assert_array_equal(best[:, 0], items)
    np.testing.assert_array_equal(scores, [[2, 1, 1, 1, 0]] * ITEMS)
    assert not in_full


@pytest.mark.parametrize(("noise", "groups", "searched_in_full"), [(1e-7, TITLES, 0), (1e-4, 0, ITEMS)])
def test_only_variants_that_differ_by_rounding_share_their_product(monkeypatch, noise, groups, searched_in_full):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(TITLES, 64))[FAMILIES] * (1 + noise * random.normal(size=(ITEMS, 64)))
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    multiplied, of = [], variants.GroupScores.of
    monkeypatch.setattr(
        variants.GroupScores, "of", lambda rows, *rest: multiplied.append(rows.shape[0]) or of(rows, *rest)
    )

    _, scores, in_full = search(monkeypatch, Embeddings(sparse.csr_array(unit)), count=9)

    np.testing.assert_allclose(scores, -np.sort(-unit @ unit.T)[:, :9], atol=2e-6)
    assert (sum(multiplied), in_full) == (groups, searched_in_full)


def test_a_large_family_is_cut(monkeypatch):
    monkeypatch.setattr("bench.serving.families.MOST_MEMBERS", 2)
    assert family_numbers("abaaabca").tolist() == [0, 1, 0, 2, 2, 1, 3, 4]


def test_a_familys_bound_by_hand():
    title, sales = [[1], [1], [1], [2]], [[3], [7], [0], [5]]
    families = Families.of(sparse.csr_array(np.hstack([title, sales, np.eye(4)]), dtype="f"), np.array([0, 0, 0, 1]))
    assert families.vectors.dense_part.tolist() == [[1, 7], [2, 5]]
    assert families.shortfalls.tolist() == [[4], [0], [7], [0]]
    assert families.private.tolist() == [2, 3, 4, 5]
