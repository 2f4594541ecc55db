import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench.data.load import load
from bench.data.source import Source
from bench.protocol.audit import audit
from bench.protocol.corpus import Catalogue, source_purchases
from bench.protocol.relations import REACH, Rule, arrange, keep_rows, relate, rule_of
from bench.protocol.trial import make_trial
from methods import Input

DAY = 86_400


def log_of(items, user=-1, order=-1, time=np.nan):
    return pd.DataFrame({"item": items, "user": user, "order": order, "time": time})


def edges(interactions, count=1000):
    relations = relate(interactions, count)
    return dict(zip(map(tuple, relations.pairs.tolist()), relations.counts.tolist(), strict=True))


@pytest.fixture(scope="module")
def dataset(shop):
    return load(Source("shop", "folder", shop))


def test_orders_relate_all_their_items_and_come_before_users():
    log = log_of([1, 2, 3, 1, 2, 2, 4, 5], user=0, order=[0, 1, 0, 1, 0, 1, -1, -1], time=0.0)
    assert rule_of(log) is Rule.ORDERS
    assert edges(arrange(log)) == {(1, 2): 2, (1, 3): 1, (2, 3): 1}


def test_timestamps_relate_consecutive_purchases_within_a_day():
    log = log_of([3, 1, 9, 2, 4, 8], user=[0, 0, 1, 0, 0, 1], time=[DAY + 10, 0, 0, 10, 2 * DAY + 11, np.nan])
    assert rule_of(log) is Rule.TIMED
    assert edges(arrange(log)) == {(1, 2): 1, (2, 3): 1}


def test_users_alone_relate_interleaved_rows_and_blank_users_stay_apart():
    log = log_of([1, 7, 2, 8, 5, 6, 3, 3], user=[0, 1, 0, 1, -1, -1, 0, 0])
    assert rule_of(log) is Rule.SEQUENCE
    assert edges(arrange(log)) == {(1, 2): 1, (2, 3): 1, (7, 8): 1}


def test_an_empty_or_unlinked_log_has_no_relations():
    assert edges(arrange(log_of([]))) == edges(arrange(log_of([1, 2, 3]))) == {}


def test_random_orders_give_every_pair_once():
    rng = np.random.default_rng(0)
    orders = [sorted(rng.choice(60, size, replace=False).tolist()) for size in range(1, 2 * REACH + 2)]
    log = log_of(np.concatenate(orders), order=np.repeat(np.arange(len(orders)), list(map(len, orders))))
    expected = Counter(pair for order in orders for pair in itertools.combinations(order, 2))
    assert edges(arrange(log.sample(frac=1, random_state=0))) == expected


def test_a_huge_order_gives_each_item_a_bounded_number_of_partners():
    relations = relate(arrange(log_of(np.arange(900), order=0)), 900)
    assert set(np.bincount(relations.pairs.ravel())) == {2 * REACH}


def test_dropping_a_purchase_does_not_relate_its_neighbours():
    log = arrange(log_of([1, 2, 3, 4], user=0))
    assert edges(keep_rows(log, log.items != 2)) == {(3, 4): 1}


def test_source_purchases_go_by_order_where_known_and_else_by_user(dataset):
    bundles = pd.DataFrame(
        {"bundle": [0, 0, 1, 1], "item": [1, 2, 3, 4], "user": [0, 0, 1, 1], "order": [5, 5, -1, -1]}
    )
    log = log_of([1, 2, 1, 3, 3, 9, 2], user=[0, 0, 0, 1, 2, 1, 0], order=[5, 5, 6, 7, 8, 7, -1])
    marked = source_purchases(replace(dataset, bundles=bundles, log=log))
    assert marked.tolist() == [True, True, False, True, False, False, True]


def test_cold_items_leave_the_corpus_and_are_the_only_candidates(dataset):
    named = replace(dataset, items=dataset.items.assign(title=dataset.items["item_id"]))
    warm, cold = make_trial(Catalogue(named)), make_trial(Catalogue(named), 0.5)
    candidates = cold.items(cold.embedded)[cold.candidates]
    assert len(candidates) == -(-len(warm.candidates) // 2)
    assert (cold.corpus.rows(candidates) == -1).all()
    assert set(cold.corpus.items.titles) == set(named.items["item_id"]) - set(candidates.titles)
    assert np.isin(cold.queries.targets, cold.candidates).all()

    def named_edges(trial):
        return {tuple(pair) for pair in trial.corpus.items.titles[trial.corpus.relations.pairs]}

    assert named_edges(cold) == {pair for pair in named_edges(warm) if not set(pair) & set(candidates.titles)}


def test_the_files_row_order_does_not_reach_the_method(dataset):
    order = np.random.default_rng(0).permutation(len(dataset.items))
    moved = np.argsort(order)
    shuffled = replace(
        dataset,
        items=dataset.items.iloc[order].reset_index(drop=True),
        bundles=dataset.bundles.assign(item=moved[dataset.bundles["item"]]),
        log=dataset.log.assign(item=moved[dataset.log["item"]]),
    )
    assert make_trial(Catalogue(shuffled), 0.5).key == make_trial(Catalogue(dataset), 0.5).key


def test_joint_pretraining_gives_all_datasets_one_corpus(dataset):
    both = [Catalogue(dataset), Catalogue(replace(dataset, items=dataset.items.assign(title="other")))]
    first, second = (make_trial(catalogue, 0.5, trained_on=both) for catalogue in both)
    alone = make_trial(both[0], 0.5).corpus
    assert first.corpus_key == second.corpus_key
    assert len(first.corpus.relations) == 2 * len(alone.relations)
    assert np.array_equal(relate(first.corpus.interactions, len(first.corpus)).pairs, first.corpus.relations.pairs)
    rows = second.corpus.rows(second.items(second.embedded))
    assert set(second.corpus.items.titles[rows[rows >= 0]]) == {"other"}
    assert (rows[second.candidates] == -1).all()


def test_validation_holds_out_whole_baskets_with_their_edges(dataset):
    # No pair is bought twice, so any held-out pair among the training edges would be a leak.
    pairs = np.array(list(itertools.combinations(range(70), 2)))
    trial = make_trial(Catalogue(replace(dataset, log=log_of(pairs.ravel(), order=np.arange(pairs.size) // 2))))
    validation = trial.validator(frozenset({Input.RELATIONS}))
    ids, queries = validation.items.ids, validation.queries
    asked = {tuple(sorted(pair)) for pair in zip(ids[queries.seeds], ids[queries.targets], strict=True)}
    trained = set(map(tuple, validation.train.relations.pairs))
    assert not asked & trained
    assert len(asked | trained) == len(pairs)
    assert len(validation.items) == 70


def test_a_small_log_gives_no_validation(dataset):
    trial = make_trial(Catalogue(replace(dataset, log=dataset.log.head(300))))
    assert trial.validator(frozenset({Input.RELATIONS})) is None


def test_the_audit_by_hand():
    orders = [[1, 2, 3], [4, 5, 6, 7, 8], [1, 2], [10, 11]]
    log = arrange(log_of(np.concatenate(orders), order=np.repeat(range(4), list(map(len, orders)))))
    inside, close = audit(log, np.repeat(range(4), 2), np.array([2, 3, 4, 8, 1, 4, 12, 13]), 14)
    assert (inside.bundles, close.bundles) == (2 / 4, 1 / 4)
    assert (inside.control, close.control) == (1 / 2, 1 / 2)


def test_a_shop_whose_orders_recur_by_themselves_is_no_leak():
    rng = np.random.default_rng(0)
    baskets = np.array([rng.choice(25, 3, replace=False) for _ in range(1900)])
    log = arrange(log_of(baskets[:1500].ravel(), order=np.arange(4500) // 3))
    _, close = audit(log, np.arange(1200) // 3, baskets[1500:].ravel(), 25)
    assert close.bundles > 0.4
    assert not close.leaks
