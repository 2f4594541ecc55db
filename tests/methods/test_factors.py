import numpy as np
import pytest
from scipy import sparse

from methods.fused.blend import factors
from methods.fused.blend.dense import FoldIn
from methods.fused.blend.parts import Part

COUNT, LANDMARKS, WIDTH, PARTNERS = 600, 500, 96, 3


def factorise(parts, width, depth=PARTNERS):
    return factors.factorise(parts, np.full(parts[0].seeds.shape[0], depth), width, 0, lambda _: None)


def partners_found(scores, table):
    best = np.argsort(-scores, axis=1)[:, :PARTNERS]
    return np.count_nonzero(np.take_along_axis(table, best, axis=1)) / best.size


@pytest.fixture(scope="module")
def table():
    """Each seed has a few partners among the landmarks, with no pattern that a few directions could hold."""
    rng, scores = np.random.default_rng(0), np.zeros((COUNT, LANDMARKS), np.float32)
    for row in scores:
        row[rng.choice(LANDMARKS, PARTNERS, replace=False)] = rng.uniform(1, 2, PARTNERS)
    return scores


@pytest.mark.parametrize("rank", [0, 2, 12])
def test_a_table_of_low_rank_is_rebuilt_exactly_also_for_other_items(rank):
    seeds, candidates = np.random.default_rng(rank).normal(size=(2, 60, 12)).astype(np.float32) * (np.arange(12) < rank)
    found = factorise([Part(seeds[:40], candidates[:40])], width=16)
    other_seeds = FoldIn([candidates[:40]], found.candidates, found.strengths)([seeds[40:]])
    other_candidates = FoldIn([seeds[:40]], found.seeds, found.strengths)([candidates[40:]])
    rebuilt = np.vstack([found.seeds, other_seeds]) @ np.vstack([found.candidates, other_candidates]).T
    assert rebuilt == pytest.approx(seeds @ candidates.T, abs=2e-3)


def test_the_best_pairs_survive_where_an_svd_loses_them(table):
    own, marks = table[:LANDMARKS], sparse.eye_array(LANDMARKS, dtype=np.float32, format="csr")
    left, values, right = np.linalg.svd(own)
    assert partners_found(left[:, :WIDTH] * values[:WIDTH] @ right[:WIDTH], own) < 0.8
    found = factorise([Part(sparse.csr_array(own), marks)], WIDTH)
    assert partners_found(found.seeds @ found.candidates.T, own) > 0.9


def test_an_item_that_is_no_landmark_scores_its_partners_nearly_as_high(table, monkeypatch):
    monkeypatch.setattr("methods.fused.blend.dense.LEAST_DEPTH", PARTNERS)
    marks, others = sparse.eye_array(LANDMARKS, dtype=np.float32, format="csr"), table[LANDMARKS:]
    found = factorise([Part(sparse.csr_array(table[:LANDMARKS]), marks)], WIDTH)
    seeds = FoldIn([marks], found.candidates, found.strengths)([sparse.csr_array(others)])
    assert np.median((seeds @ found.candidates.T)[others > 0] / others[others > 0]) > 0.75


def test_enough_steps_reach_the_weighted_least_squares(monkeypatch):
    monkeypatch.setattr(factors, "STEPS", 6)
    rng = np.random.default_rng(0)
    scores, columns = rng.normal(size=(5, 30)).astype(np.float32), np.linalg.qr(rng.normal(size=(30, 6)))[0]
    is_best = scores > 1
    solver = factors.Solver([np.eye(30, dtype=np.float32)], columns.astype(np.float32))
    found = solver([scores], sparse.csr_array(scores * is_best))
    for row, roots, vector in zip(scores, np.sqrt(1 + factors.EMPHASIS * is_best), found, strict=True):
        assert vector == pytest.approx(np.linalg.lstsq(columns * roots[:, None], row * roots)[0], abs=1e-3)
