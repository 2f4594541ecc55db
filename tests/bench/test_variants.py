import numpy as np
import pytest
from scipy import sparse

from bench.evaluate.scoring import Scorer
from bench.serving import variants
from methods import Embeddings

ITEMS, TITLES, COUNT = 120, 20, 5


def counting_scorer(embeddings, monkeypatch):
    """A scorer, and a list that gets the number of rows of each of its products."""
    scorer, multiplied = Scorer(embeddings, np.arange(ITEMS)), []
    product = scorer.product
    monkeypatch.setattr(scorer, "product", lambda rows: multiplied.append(rows.shape[0]) or product(rows))
    return scorer, multiplied


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("purchases_per_item", [0, 6, 100])
def test_variants_get_the_best_of_the_plain_product(monkeypatch, seed, purchases_per_item):
    """Whole numbers make the sums exact, and ties frequent. Many negative corrections force the second search."""
    monkeypatch.setattr(variants, "BLOCK_SCORES", ITEMS)  # eight titles at a time
    random = np.random.default_rng(seed)
    titles = random.integers(-2, 3, (TITLES, 12))[np.sort(random.integers(TITLES, size=ITEMS))]
    purchases = random.integers(-40, 4, (ITEMS, ITEMS)) * (random.random((ITEMS, ITEMS)) < purchases_per_item / ITEMS)
    vectors, queries = np.hstack([titles, np.eye(ITEMS)]), np.hstack([titles, purchases])
    embeddings = Embeddings(sparse.csr_array(vectors), queries=sparse.csr_array(queries), similarity="dot").checked(
        ITEMS
    )
    scorer, multiplied = counting_scorer(embeddings, monkeypatch)

    columns, scores = variants.VariantSearch(scorer.vectors)(scorer, embeddings.queries, COUNT)

    plain = queries @ vectors.T
    np.testing.assert_array_equal(columns, np.argsort(-plain, axis=1, kind="stable")[:, :COUNT])
    np.testing.assert_array_equal(scores, np.take_along_axis(plain, columns, axis=1))
    assert purchases_per_item or sum(multiplied) <= TITLES


def test_the_width_of_hashed_vectors_costs_nothing():
    items = np.arange(ITEMS)
    columns = np.stack([items // 6, 2**40 - 1 - items], axis=1)  # a title, and a column of its own
    vectors = sparse.csr_array((np.ones(2 * ITEMS), columns.ravel(), 2 * np.arange(ITEMS + 1)), (ITEMS, 2**40))
    scorer = Scorer(Embeddings(vectors, similarity="dot").checked(ITEMS), items)
    best, scores = variants.VariantSearch(scorer.vectors)(scorer, scorer.vectors, 7)
    np.testing.assert_array_equal(best[:, 0], items)
    np.testing.assert_array_equal(scores, [[2, 1, 1, 1, 1, 1, 0]] * ITEMS)


@pytest.mark.parametrize(("noise", "products"), [(1e-7, TITLES), (1e-4, ITEMS)])
def test_only_variants_that_differ_by_rounding_share_their_product(monkeypatch, noise, products):
    random = np.random.default_rng(0)
    titles = random.normal(size=(TITLES, 64)).repeat(ITEMS // TITLES, axis=0)
    vectors = titles * (1 + noise * random.normal(size=titles.shape))
    scorer, multiplied = counting_scorer(Embeddings(sparse.csr_array(vectors)).checked(ITEMS), monkeypatch)

    _, scores = variants.VariantSearch(scorer.vectors)(scorer, scorer.vectors, 9)

    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(scores, -np.sort(-unit @ unit.T)[:, :9], atol=2e-6)
    assert sum(multiplied) == products
