import numpy as np
import pytest
from scipy import sparse

from methods import products
from methods.embeddings import best_columns, pick_columns, row_norms


def split_rows(matrix, rows):
    split = products.SplitMatrix.of(sparse.csr_array(matrix, dtype=np.float32))
    return split, split.split_alike(sparse.csr_array(rows, dtype=np.float32))


@pytest.mark.parametrize("piece", [1, 700, 2**19])
@pytest.mark.parametrize("seed", range(4))
def test_a_split_matrix_multiplies_like_a_dense_one(monkeypatch, piece, seed):
    monkeypatch.setattr(products, "PIECE_NUMBERS", piece)
    monkeypatch.setattr(products, "SPLIT_ROWS", 70)
    monkeypatch.setattr(products, "COUNTED_AT_ONCE", 90)
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(200, 60)) * (rng.random((200, 60)) < rng.choice([0, 0.03, 0.5][: seed + 1], 60))
    rows = rng.normal(size=(30, 60)) * (rng.random((30, 60)) < rng.choice([0, 0.4], (30, 1)))
    split, prepared = split_rows(matrix, rows)
    assert split.products_with(prepared) == pytest.approx(rows @ matrix.T, abs=1e-4)
    some = np.array([70, 2, 199])
    assert split[some].products_with(prepared) == pytest.approx(rows @ matrix[some].T, abs=1e-4)


@pytest.mark.parametrize("width", [5, 1500, 5003])
def test_the_best_columns_are_those_of_a_stable_sort(width):
    scores = np.random.default_rng(width).integers(0, 400, (20, width)).astype(np.float32)
    scores[0, -1], scores[1] = 999, 0
    assert np.array_equal(best_columns(scores, 12), np.argsort(-scores, axis=1, kind="stable")[:, :12])


@pytest.mark.parametrize("width", [40, 20_000])
def test_picked_columns_are_the_dense_matrixs(width):
    matrix = sparse.random_array((9, width), density=10 / width, format="csr", rng=0)
    wanted = np.union1d(matrix.indices[::2], [0, width - 1])
    assert np.array_equal(pick_columns(matrix, wanted).toarray(), matrix.toarray()[:, wanted])


@pytest.mark.parametrize(("noise", "distinct"), [(0, 3), (1e-7, 3), (1e-4, 12)])
def test_only_rows_that_differ_by_rounding_are_multiplied_once(noise, distinct):
    rng = np.random.default_rng(0)
    matrix = np.hstack([rng.normal(size=(50, 9)), np.eye(50)])
    titles = rng.normal(size=(3, 9))[rng.permutation(12) % 3] * (1 + noise * rng.normal(size=(12, 9)))
    rows = np.hstack([titles, np.eye(12, 50)])
    split, prepared = split_rows(matrix, rows)
    assert len(prepared.distinct) == distinct
    assert split.products_with(prepared) == pytest.approx(rows @ matrix.T, abs=1e-5)


def test_a_chain_of_nearly_equal_rows_is_not_taken_for_one():
    rows = 1 + 2.0**-23 * np.arange(1000)[:, None]
    split, prepared = split_rows(np.ones((1, 1)), rows)
    assert split.products_with(prepared) == pytest.approx(rows, abs=1e-6)


@pytest.mark.parametrize("width", [40, 2**40])
def test_a_product_costs_nothing_for_unused_columns(width):
    right = sparse.csr_array(([1.0, 2, 3], [width - 1, 5, width - 1], [0, 2, 3]), (2, width))
    found = products.product_of_used(sparse.csr_array([[1.0, 10]]), right)
    assert found.shape == (1, width)
    assert dict(zip(found.indices, found.data, strict=True)) == {5: 2, width - 1: 31}


def test_sparse_rows_have_the_dense_ones_norms(monkeypatch):
    monkeypatch.setattr("methods.embeddings.NORM_ROWS", 2)
    data, columns = np.array([3, 4, 1, 1, -2], np.float32), [1, 0, 2, 2, 0]  # unsorted, and with one place twice
    matrix = sparse.csr_array((data, columns, [0, 0, 2, 2, 4, 5, 5]), shape=(6, 3))
    assert row_norms(matrix).tolist() == [0, 5, 0, 2, 2, 0]
    assert matrix.indices.tolist() == columns


@pytest.mark.parametrize("piece", [1, 20, 2**19])
def test_a_threaded_product_is_scipys(monkeypatch, piece):
    monkeypatch.setattr(products, "PIECE_NUMBERS", piece)
    left, right = sparse.random_array((11, 9), density=0.3, format="csr", rng=0), np.arange(54.0).reshape(9, 6)
    assert np.array_equal(products.threaded_product(left, right), left @ right)
