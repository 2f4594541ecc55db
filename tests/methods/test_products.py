import numpy as np
import pytest
from scipy import sparse

from methods import products
from methods.embeddings import best_columns, pick_columns


@pytest.mark.parametrize("piece", [1, 700, 2**19])
@pytest.mark.parametrize("seed", range(4))
def test_a_split_matrix_multiplies_like_a_dense_one(monkeypatch, piece, seed):
    monkeypatch.setattr(products, "PIECE_NUMBERS", piece)
    monkeypatch.setattr(products, "SPLIT_ROWS", 70)
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(200, 60)) * (rng.random((200, 60)) < rng.choice([0, 0.03, 0.5][: seed + 1], 60))
    rows = rng.normal(size=(30, 60)) * (rng.random((30, 60)) < rng.choice([0, 0.4], (30, 1)))
    split = products.SplitMatrix.of(sparse.csr_array(matrix, dtype=np.float32))
    assert split.products_with(sparse.csr_array(rows, dtype=np.float32)) == pytest.approx(rows @ matrix.T, abs=1e-4)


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


def test_runs_of_equal_rows_get_their_own_products():
    rng = np.random.default_rng(0)
    matrix = np.hstack([rng.normal(size=(50, 4)), np.eye(50)]).astype(np.float32)
    rows = np.hstack([np.repeat(rng.normal(size=(3, 4)), [5, 1, 6], axis=0), np.eye(12, 50)]).astype(np.float32)
    found = products.SplitMatrix.of(sparse.csr_array(matrix)).products_with(sparse.csr_array(rows))
    assert found == pytest.approx(rows @ matrix.T, abs=1e-5)


@pytest.mark.parametrize("piece", [1, 20, 2**19])
def test_a_threaded_product_is_scipys(monkeypatch, piece):
    monkeypatch.setattr(products, "PIECE_NUMBERS", piece)
    left, right = sparse.random_array((11, 9), density=0.3, format="csr", rng=0), np.arange(54.0).reshape(9, 6)
    assert np.array_equal(products.threaded_product(left, right), left @ right)
