import numpy as np
import pytest
from scipy import stats

from bench.evaluate.ranking import rank
from bench.evaluate.uncertainty import holm, intervals, paired_p_values
from bench.protocol.queries import leave_one_out
from methods import Embeddings


def test_intervals_cover_the_truth_when_queries_depend_on_their_user():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(300), rng.integers(2, 14, 300))
    # A user's hit rate is Beta(0.3, 0.7), so the true mean is 0.3 and a user's queries are strongly alike.
    hits = (rng.random((1000, len(users))) < rng.beta(0.3, 0.7, (1000, 300))[:, users]).astype(float)

    def coverage(clusters):
        low, high = intervals(hits, clusters).T
        return np.mean((low <= 0.3) & (high >= 0.3))

    assert 0.93 <= coverage(users) <= 0.97
    assert coverage(np.arange(len(users))) < 0.75


def test_two_seeds_of_random_vectors_differ_no_more_often_than_the_level():
    rng = np.random.default_rng(0)
    bundles = np.repeat(np.arange(150), 4)
    queries = leave_one_out(bundles, np.concatenate([rng.choice(300, 4, replace=False) for _ in range(150)]))
    hits = np.array(
        [rank(Embeddings(rng.normal(size=(300, 32))).checked(300), queries).recall(20) for _ in range(1200)]
    )
    p_values = np.concatenate(
        [paired_p_values(a, b[None], bundles) for a, b in zip(hits[::2], hits[1::2], strict=True)]
    )
    assert stats.binomtest(int((p_values < 0.05).sum()), len(p_values), 0.05).pvalue > 0.01


def test_with_one_query_per_cluster_the_test_is_scipys_paired_t():
    first, second = np.random.default_rng(0).random((2, 40))
    found = paired_p_values(first, np.stack([second, first]), np.arange(40))
    assert found == pytest.approx([stats.ttest_rel(first, second).pvalue, 1])


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])
