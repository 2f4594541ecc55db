import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench.data.importing import Export, import_export
from bench.data.load import load
from bench.data.source import Source
from bench.errors import DataError
from bench.evaluate.ranking import rank
from bench.protocol.corpus import LARGEST_BUNDLE, Catalogue, source_purchases
from bench.protocol.facts import facts_of
from bench.protocol.relations import REACH, Rule, arrange, keep_rows, relate, rule_of
from bench.protocol.trial import make_trial
from methods import Embeddings, Input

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


def seen_by_methods(folder):
    """All that a method trains on, chooses on or is asked, and what is stored about it."""
    trial = make_trial(Catalogue(load(Source("shop", "folder", folder))))
    validation = trial.validator(frozenset({Input.RELATIONS}))
    parts = (trial.corpus.interactions, trial.corpus.relations, trial.queries, validation.train.interactions)
    arrays = [array for part in (*parts, validation.queries) for array in vars(part).values()]
    buyers = pd.factorize(trial.catalogue.bundles["user"])[0]
    return trial.key, facts_of(trial.catalogue, False), [array.tobytes() for array in (*arrays, buyers)]


def order_lines(rng):
    """Lines with all that could depend on their order: ties, repeats, huge orders and partly named customers."""
    sizes = rng.choice([1, 2, 2, 3, 5, 12, 40], 900)
    orders = np.repeat(np.arange(len(sizes)), sizes)
    customers = rng.integers(150, size=len(sizes))[orders].astype(str)
    seconds = 1_700_000_000 + DAY * rng.integers(30, size=len(sizes))[orders] + 60 * rng.integers(2, size=len(orders))
    lines = pd.DataFrame({"order_id": orders, "user_id": customers, "timestamp": seconds})
    lines.loc[(rng.random(len(lines)) < 0.2) | (orders % 9 == 0), "user_id"] = ""
    return lines.assign(item_id=rng.zipf(1.2, len(lines)) % 200)


@pytest.mark.parametrize("columns", ["order_id user_id timestamp", "order_id timestamp", "user_id timestamp"])
def test_shuffling_an_exports_lines_changes_nothing(tmp_path, columns):
    rng = np.random.default_rng(len(columns))
    lines, seen = order_lines(rng)[["item_id", *columns.split()]], []
    for name in "ab":
        lines.sample(frac=1, random_state=rng).to_csv(tmp_path / f"{name}.csv", index=False)
        import_export(Export(tmp_path / f"{name}.csv"), tmp_path / name)
        seen.append(seen_by_methods(tmp_path / name))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("columns", ["order_id user_id", "order_id", "user_id timestamp", "user_id"])
def test_shuffling_a_folders_rows_changes_nothing(tmp_path, columns):
    rng = np.random.default_rng(len(columns))
    log, seen = order_lines(rng)[["item_id", *columns.split()]].drop_duplicates(), []
    # Some bundles are identical, and each names its user on one row.
    rows = [(n, 30 + n % 40 + step, "" if step else f"u{n % 7}") for n in range(60) for step in (0, 50, 100)]
    bundles = pd.DataFrame(rows, columns=["bundle_id", "item_id", "user_id"])
    for name in "ab":
        (tmp_path / name).mkdir()
        shuffled = log.sample(frac=1, random_state=rng)
        if columns == "user_id":
            # Here a user's rows tell the time, so they keep their order among themselves.
            turns = shuffled.groupby("user_id").cumcount()
            in_order = log.set_index(["user_id", log.groupby("user_id").cumcount()])
            shuffled = in_order.loc[list(zip(shuffled["user_id"], turns, strict=True))].reset_index("user_id")
        shuffled.to_csv(tmp_path / name / "interactions.csv", index=False)
        bundles.sample(frac=1, random_state=rng).to_csv(tmp_path / name / "bundles.csv", index=False)
        pd.DataFrame({"item_id": rng.permutation(200)}).to_csv(tmp_path / name / "items.csv", index=False)
        seen.append(seen_by_methods(tmp_path / name))
    assert seen[0] == seen[1]


def catalogue_of(dataset, count, bundles, **content):
    items = pd.DataFrame({"item_id": np.arange(count).astype(str), "title": "", "category": "", "image": ""} | content)
    numbers = np.repeat(np.arange(len(bundles)), list(map(len, bundles)))
    rows = log_of(np.concatenate(bundles)).assign(bundle=numbers)
    return Catalogue(replace(dataset, items=items, bundles=rows))


@pytest.mark.parametrize(
    ("kind", "column"), [(Input.TEXT, "title"), (Input.CATEGORY, "category"), (Input.IMAGE, "image")]
)
@pytest.mark.parametrize(("of_members", "of_others"), [(1, 0), (1, 0.3), (0.8, 0.1), (0.5, 1)])
def test_having_content_does_not_give_the_targets_away(dataset, kind, column, of_members, of_others):
    has = np.random.default_rng(0).random(2000) < np.where(np.arange(2000) < 200, of_members, of_others)
    catalogue = catalogue_of(dataset, 2000, np.arange(200).reshape(-1, 2), **{column: np.where(has, __file__, "")})
    trial = make_trial(catalogue, whole_catalogue=True)
    known = trial.items(trial.embedded).has(kind)[:, None]
    for scores in (known, ~known):
        knowing = Embeddings(scores, queries=np.ones_like(scores), similarity="dot").checked(len(scores))
        recall = rank(knowing, trial.queries, trial.candidates).recall(20).mean()
        assert recall == pytest.approx(20 / len(trial.candidates), rel=0.03)
    assert f"leaves {len(trial.candidates):,} of the catalogue's 2,000 items" in trial.notes[-1]
    if of_members == 1:
        assert len(trial.candidates) == has.sum()


@pytest.mark.parametrize("untitled", [np.arange(1900, 2000), np.arange(5), np.arange(0, 2000, 2)])
def test_the_whole_catalogue_is_ranked_where_a_missing_title_tells_little(dataset, untitled):
    titles = np.where(np.isin(np.arange(2000), untitled), "", "A title")
    trial = make_trial(catalogue_of(dataset, 2000, np.arange(200).reshape(-1, 2), title=titles), whole_catalogue=True)
    assert (len(trial.candidates), trial.notes) == (2000, ())


def test_a_huge_bundle_is_left_out_with_a_note(dataset):
    small, too_large = list(np.arange(100).reshape(-1, 2)), np.arange(LARGEST_BUNDLE + 1)
    catalogue = catalogue_of(dataset, 2000, [too_large, *small])
    assert len(make_trial(catalogue).queries) == 100
    assert "more than 1,000 items are not tested" in facts_of(catalogue, False).notes[-1]
    assert "1,000 items makes 91% of the queries" in catalogue_of(dataset, 2000, [too_large[1:], *small]).notes[-1]
    with pytest.raises(DataError, match="Every bundle"):
        make_trial(catalogue_of(dataset, 2000, [too_large]))
