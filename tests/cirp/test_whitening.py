import numpy as np
from sklearn.decomposition import PCA

from cirp.whitening import Whitening

RANDOM = np.random.default_rng(0)
VECTORS = (RANDOM.normal(size=(200, 6)) @ RANDOM.normal(size=(6, 6)) + 3).astype(np.float32)


def test_full_whitening_gives_the_products_of_scikit_learn():
    ours, theirs = Whitening.fit(VECTORS, power=0.5, floor=0).apply(VECTORS), PCA(whiten=True).fit_transform(VECTORS)
    np.testing.assert_allclose(ours @ ours.T * 199 / 200, theirs @ theirs.T, atol=0.01)


def test_the_default_scales_by_the_fourth_root_of_the_floored_variance():
    vectors = np.array([[5, 1], [-3, 1], [1, 3], [1, -1]], dtype=np.float32)  # variances 8 and 2
    np.testing.assert_allclose(Whitening.fit(vectors).apply(np.array([[2, 2]])), [[8.5**-0.25, 2.5**-0.25]], rtol=1e-6)


def test_vectors_that_are_all_alike_stay_finite():
    assert np.isfinite(Whitening.fit(np.ones((3, 4), np.float32)).apply(VECTORS[:, :4])).all()
