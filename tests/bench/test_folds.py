import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench.data.check import measure
from bench.data.load import load
from bench.data.source import Source
from bench.dataset import Dataset
from bench.evaluate.ranking import rank
from bench.protocol.corpus import Catalogue
from bench.protocol.folds import make_folds
from bench.protocol.trial import make_trial
from methods import Embeddings, Input, UserError


def without_a_log(bundles, users=None, count=3000):
    numbers = np.repeat(np.arange(len(bundles)), list(map(len, bundles)))
    users = -1 if users is None else np.asarray(users)[numbers]
    rows = pd.DataFrame({"bundle": numbers, "item": np.concatenate(bundles), "user": users, "order": -1})
    ids = np.arange(count).astype(str)
    items = pd.DataFrame({"item_id": ids, "title": ids, "category": "", "image": ""})
    rows = rows.assign(time=np.nan)
    return Dataset("rooms", items, rows, rows.drop(columns="bundle").head(0))


@pytest.fixture(scope="module")
def rooms():
    """Most items are in one bundle. Some bundles repeat others, exactly or with one more item, under other users."""
    rng = np.random.default_rng(0)
    bundles = [rng.choice(2999, rng.integers(2, 7), replace=False) for _ in range(800)]
    bundles += bundles[:20] + [np.append(bundle, 2999) for bundle in bundles[20:40]]
    return Catalogue(without_a_log(bundles, rng.integers(-1, 900, len(bundles))))


def training_bundles(corpus):
    log = corpus.interactions
    return pd.Series(log.items[log.from_bundle]).groupby(log.baskets[log.from_bundle]).agg(frozenset).tolist()


def recall_over_chance(trials, score):
    """R@20 of a method that knows only how many training bundles each item is in."""
    found, chance = [], []
    for trial in trials:
        log = trial.corpus.interactions
        counts = np.bincount(log.items[log.from_bundle], minlength=len(trial.corpus))[trial.embedded, None]
        knowing = Embeddings(score(counts), queries=np.ones_like(counts), similarity="dot").checked(len(counts))
        found.append(rank(knowing, trial.queries, trial.candidates).recall(20))
        chance.append(20 / (len(trial.candidates) - trial.queries.sizes))
    return np.concatenate(found).mean() / np.concatenate(chance).mean()


def test_each_bundle_is_tested_once_and_trained_on_in_the_other_folds(rooms):
    trials, warm = make_folds(rooms, 4), make_trial(rooms)
    bundles = rooms.bundles.groupby("bundle")["item"].agg(frozenset)
    assert sorted(np.concatenate([trial.queries.groups for trial in trials])) == warm.queries.groups.tolist()
    assert np.ptp([len(trial.queries) for trial in trials]) < 7
    for trial in trials:
        tested = np.unique(trial.queries.groups)
        assert Counter(training_bundles(trial.corpus)) == Counter(bundles.drop(tested))
        pairs = {pair for bundle in bundles.drop(tested) for pair in itertools.combinations(sorted(bundle), 2)}
        assert set(map(tuple, trial.corpus.relations.pairs)) == pairs
        assert set(trial.embedded[trial.candidates]) == frozenset.union(*bundles[tested])
        assert np.array_equal(trial.corpus.items.titles, warm.corpus.items.titles)
        assert np.array_equal(trial.items(trial.embedded).ids, warm.items(warm.embedded).ids)


def test_a_users_bundles_and_near_repeats_share_a_fold(rooms):
    fold_of = {bundle: fold for fold, trial in enumerate(make_folds(rooms)) for bundle in trial.queries.groups}
    bundles = rooms.bundles.groupby("bundle").agg({"item": frozenset, "user": "max"}).itertuples()
    together = [
        fold_of[a.Index] == fold_of[b.Index]
        for a, b in itertools.combinations(bundles, 2)
        if a.user == b.user >= 0 or 2 * len(a.item & b.item) > len(a.item | b.item)
    ]
    assert len(together) > 300 and all(together)


def test_check_counts_identical_and_nearly_identical_bundles():
    notes = measure(without_a_log([[1, 2], [2, 1], [1, 2, 3], [4, 5, 6], [4, 5, 7], [8, 9]])).notes
    assert any("identical to another: 2." in note and note.endswith(": 1.") for note in notes)


@pytest.mark.parametrize("score", [lambda n: n == 0, lambda n: n > 0, lambda n: n, lambda n: -n])
def test_the_number_of_training_bundles_is_no_clue(rooms, score):
    assert recall_over_chance(make_folds(rooms), score) == pytest.approx(1, abs=0.2)


def test_being_in_no_training_bundle_is_no_clue_on_real_data(real_data):
    trials = make_folds(Catalogue(load(Source("food", "bundlerec", real_data / "bundlerec/food"))))
    assert recall_over_chance(trials, lambda n: n == 0) <= 1
    assert recall_over_chance(trials, lambda n: -n) <= 1
    among_all = [replace(trial, candidates=np.arange(len(trial.embedded))) for trial in trials]
    assert recall_over_chance(among_all, lambda n: n == 0) > 3


def test_validation_comes_from_the_training_bundles_and_ranks_their_items(rooms):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"item": rng.integers(3000, size=6000), "user": np.arange(6000) // 3, "order": -1, "time": 0.0})
    trial = make_folds(Catalogue(replace(rooms.dataset, log=log)))[0]
    validation = trial.validator(frozenset({Input.TEXT}))
    queries, kept = validation.queries, training_bundles(validation.train)
    asked = pd.Series(validation.items.ids[queries.targets]).groupby(queries.groups).agg(frozenset).tolist()
    assert Counter(asked + kept) == Counter(training_bundles(trial.corpus))
    assert not set(asked) & set(kept)
    assert set(validation.items.ids) == frozenset.union(*asked)
    assert (~validation.train.interactions.from_bundle).sum() == len(trial.catalogue.interactions)


def test_each_training_bundle_is_held_out_of_exactly_one_share(rooms):
    trial = make_folds(rooms)[0]
    first, everything = trial.validator(frozenset({Input.TEXT})), Counter(training_bundles(trial.corpus))
    shares = [everything - Counter(training_bundles(each.train)) for each in (first, *first.others())]
    assert len(shares) > 1 and sum(shares, Counter()) == everything


def test_joint_pretraining_gives_each_fold_one_corpus(rooms):
    other = Catalogue(without_a_log(np.arange(40).reshape(-1, 2), count=40))
    first, second = (make_folds(each, 2, [rooms, other]) for each in (rooms, other))
    assert first[0].corpus_key == second[0].corpus_key != second[1].corpus_key
    tested = second[0].items(second[0].embedded).ids[second[0].candidates]
    assert len(tested) == 20 and not np.isin(tested, second[0].corpus.interactions.items).any()
    assert np.isin(tested, second[1].corpus.interactions.items).all()


@pytest.mark.parametrize(("folds", "message"), [(1, "2 or more"), (3, "number of such groups is 2")])
def test_folds_that_cannot_be_made_are_refused(folds, message):
    with pytest.raises(UserError, match=message):
        make_folds(Catalogue(without_a_log([[1, 2], [3, 4], [5, 6]], users=[0, 0, 1])), folds)
