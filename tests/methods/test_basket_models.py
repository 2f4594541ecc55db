from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

from bench.protocol.relations import arrange, relate
from bench.protocol.validation import Validator
from bench.runs.experiment import model_of
from cirp.whitening import Whitening
from methods import Corpus, Input, Items, UserError, baskets
from methods.baseline.ease import Ease, regression
from methods.baseline.itemknn import ItemKnn
from methods.baseline.rules import Rules
from methods.records import fitted_record

BOUGHT = np.random.default_rng(0).random((60, 12)) < np.linspace(0.5, 0.1, 12)
DAMPED = BOUGHT / np.sqrt(BOUGHT.sum(axis=1, keepdims=True).clip(1))


def corpus_of(items, order=-1, user=-1, time=np.nan):
    log, count = arrange(pd.DataFrame({"item": items, "user": user, "order": order, "time": time})), max(items) + 1
    return Corpus(Items(np.arange(count), *np.full((4, count), "", object)), log, relate(log, count), np.zeros(count))


def table(method, corpus=None, **settings):
    corpus = corpus or corpus_of(*np.nonzero(BOUGHT)[::-1])
    return method.fit(corpus, **{"recency": 0, "damping": 0.5, **settings}).toarray()


@pytest.mark.parametrize("block", [20, 10**6])
def test_itemknn_is_scikit_learns_cosine_of_damped_baskets(monkeypatch, block):
    monkeypatch.setattr(baskets, "BLOCK_PAIRS", block)
    expected = cosine_similarity(DAMPED.T) - np.eye(12)
    assert table(ItemKnn, shrinkage=1e-9, balance=0.5) == pytest.approx(expected, abs=1e-5)


def test_a_seed_keeps_its_most_frequent_partners(monkeypatch):
    monkeypatch.setattr(baskets, "NEIGHBOURS", 3)
    counts = DAMPED.T @ DAMPED * (1 - np.eye(12))
    kept = baskets.pair_counts(sparse.csr_array(DAMPED)).toarray()
    assert kept == pytest.approx(np.where(counts >= np.sort(counts)[:, [-3]], counts, 0))


def test_of_partners_that_tie_for_the_last_place_the_first_stay(monkeypatch):
    monkeypatch.setattr(baskets, "NEIGHBOURS", 20)
    table = np.random.default_rng(0).integers(-3, 4, (30, 300)) * (np.arange(300) < 10 * np.arange(30)[:, None])
    places = np.argsort(np.argsort(-abs(table), kind="stable"))
    assert np.array_equal(baskets.strongest(sparse.csr_array(table, dtype="f")).toarray(), table * (places < 20))


def test_rules_by_hand():
    corpus = corpus_of([0, 1, 0, 1, 1, 0, 2], order=[0, 0, 1, 1, 1, 2, 2])
    assert table(Rules, corpus, min_support=1, shrinkage=1, damping=0)[0] == pytest.approx([0, 2 / 4, 1 / 4])
    assert table(Rules, corpus, min_support=2, shrinkage=1, damping=0)[0] == pytest.approx([0, 2 / 4, 0])


def test_ease_is_a_ridge_regression_among_best_sellers_and_on_the_seed_alone_beyond():
    found, best = table(Ease, l2=2, best_sellers=8), np.argsort(-(DAMPED**2).sum(axis=0))[:8]
    for seed, target in np.argwhere(~np.eye(12, dtype=bool)):
        inputs = [item for item in best if item != target] if {seed, target} <= set(best) else [seed]
        weights = Ridge(alpha=2, fit_intercept=False).fit(DAMPED[:, inputs], DAMPED[:, target]).coef_
        assert found[seed, target] == pytest.approx(weights[inputs.index(seed)], abs=1e-5)


def test_purchases_in_a_history_count_less_the_further_apart():
    counts = baskets.pair_counts(baskets.basket_matrix(corpus_of(range(9), user=0), damping=0)).toarray()
    assert counts[1] * 6 == pytest.approx([5, 0, 5, 4, 3, 2, 1, 0, 0])


def test_recency_favours_the_later_order():
    corpus = corpus_of([0, 1, 0, 2], order=[0, 0, 1, 1], time=[0, 0, 9, 9])
    _, early, late = table(Rules, corpus, min_support=1, shrinkage=1, recency=2)[0]
    assert late == pytest.approx(2 * early)


def test_validation_holds_out_the_latest_orders():
    rng, orders = np.random.default_rng(0), np.arange(3000) // 3
    times = rng.permutation(1000).astype(float)[orders]
    validation = Validator(corpus_of(rng.integers(200, size=3000), orders, time=times))(frozenset({Input.INTERACTIONS}))
    assert set(validation.train.interactions.times) == set(range(800))


@pytest.mark.parametrize(("name", "fixed"), [("itemknn", "balance"), ("ease", "recency"), ("als", "l2")])
def test_open_settings_are_chosen_on_validation_and_named(shop, name, fixed):
    model = model_of(name, shop, profile="smoke", overrides={name: {fixed: 0.4}})
    method, context = model.method, model.context
    settings, validation = method.settings(context), context.validation(Input.INTERACTIONS)
    defaults = settings | {key: values[0] for key, values in method.choices.items() if key != fixed}
    chosen, default = (
        validation.score(method.trial(validation.train, validation.items, each, context))
        for each in (settings, defaults)
    )
    assert chosen >= default > 0.05
    assert settings[fixed] == 0.4
    (note,) = context.provenance.notes
    assert [key in note for key in method.choices] == [getattr(method.config, key) is None for key in method.choices]


def test_a_whitened_row_is_its_encoder_whitened_on_the_corpus(shop):
    model = model_of("sbert-whitened", shop, profile="smoke")
    items = model.context.corpus.items
    frozen = model.context.of("sbert").embed(items)
    expected = Whitening.fit(frozen.vectors[frozen.present]).apply(frozen.vectors) * frozen.present[:, None]
    assert model.embed(items[:9]).vectors == pytest.approx(expected[:9], abs=1e-4)


@dataclass
class Leaf:
    table: sparse.csr_array
    weight: float


@dataclass
class Tree:
    leaves: dict[str, Leaf]
    none: dict[str, float]
    absent: Leaf | None
    name: str


def test_a_typed_record_comes_back_from_the_cache_whole(shop):
    tree = Tree({"a.b": Leaf(sparse.csr_array(DAMPED), 0.5)}, {}, None, "oak")
    context = model_of("random", shop).context
    fitted_record(context, "tree", Tree, lambda: tree)
    again = fitted_record(context, "tree", Tree, pytest.fail)
    assert (again.none, again.absent, again.name, again.leaves["a.b"].weight) == ({}, None, "oak", 0.5)
    assert np.array_equal(again.leaves["a.b"].table.toarray(), DAMPED)


def test_a_penalty_that_is_lost_in_rounding_is_refused():
    with pytest.raises(UserError, match="Give a larger one"):
        regression(np.full((3, 3), 2.0**24, np.float32), l2=0.01)


def test_a_dense_table_keeps_each_rows_largest_entries_of_either_sign(monkeypatch):
    monkeypatch.setattr(baskets, "NEIGHBOURS", 2)
    kept = baskets.strongest_of_dense(np.float32([[1, -3, 2, 0], [0, 0, 5, 0]]))
    assert kept.nnz == 3 and kept.toarray().tolist() == [[0, -3, 2, 0], [0, 0, 5, 0]]
