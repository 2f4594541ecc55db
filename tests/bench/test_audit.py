"""The leak audit, in both directions: copies go, and honest repeats stay."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import bench
from bench.data.importing import Export, import_export
from bench.data.load import load
from bench.data.source import Source
from bench.dataset import Dataset
from bench.errors import LeakError
from bench.evaluate.ranking import rank
from bench.protocol.corpus import Catalogue
from bench.protocol.facts import facts_of
from bench.protocol.relations import arrange
from bench.protocol.repeats import Baskets, Fit, Sets
from bench.protocol.trial import make_trial
from bench.report.data_section import data_section
from methods import Embeddings

DAY = 86_400
COOCCURRENCE = {"clothing": 0.0782, "electronic": 0.0993, "food": 0.2067, "outfits": 0.2014}


def rows_of(baskets, by="order", first=0, time=np.nan):
    numbers = first + np.repeat(np.arange(len(baskets)), list(map(len, baskets)))
    items = np.array([item for basket in baskets for item in basket], dtype=np.int64)
    return pd.DataFrame({"item": items, "user": -1, "order": -1, "bundle": -1, "time": time} | {by: numbers})


def shop_of(log, bundles, count=2000):
    items = pd.DataFrame({"item_id": np.arange(count).astype(str), "title": "", "category": "", "image": ""})
    return Dataset("shop", items, bundles, log)


def random_baskets(rng, number, count=2000):
    return [rng.choice(count, rng.integers(2, 7), replace=False) for _ in range(number)]


def with_copies(dataset, share, extra=0, by="order", time=np.nan, times=1):
    rng = np.random.default_rng(extra)
    bundles = [items.to_numpy() for _, items in dataset.bundles.groupby("bundle")["item"]]
    chosen = np.repeat(rng.choice(len(bundles), round(share * len(bundles)), replace=False), times)
    copies = [rng.permutation([*bundles[n], *rng.choice(dataset.log["item"], extra)]) for n in chosen]
    return replace(dataset, log=pd.concat([dataset.log, rows_of(copies, by, 10**7, time)], ignore_index=True))


def cooccurrence(catalogue):
    """R@20 of the cosine between items' baskets."""
    trial = make_trial(catalogue)
    log = trial.corpus.interactions
    shape = (len(trial.corpus), log.baskets.max() + 1)
    baskets = csr_array((np.ones(len(log), dtype=bool), (log.items, log.baskets)), shape)[trial.embedded]
    counts = np.diff(baskets.indptr)
    embeddings = Embeddings(baskets.multiply(counts.clip(1)[:, None] ** -0.5), missing=counts == 0)
    return rank(embeddings.checked(len(counts)), trial.queries).recall(20).mean()


def test_the_shares_by_hand():
    log = rows_of([[1, 2, 3], [4, 5, 6, 7, 8], [1, 2], [10, 11]])
    facts = facts_of(Catalogue(shop_of(log, rows_of([[2, 3], [4, 8], [1, 4], [12, 13]], "bundle"))), False)
    assert (facts.inside_a_basket.bundles, facts.closely_repeated.bundles) == (2 / 4, 1 / 4)
    assert facts.copies_removed.rows == 0


@pytest.mark.parametrize("by", ["order", "user"])
def test_the_search_agrees_with_a_plain_one(by):
    rng = np.random.default_rng(0)
    log = arrange(rows_of([rng.choice(20, rng.integers(2, 14), replace=False) for _ in range(60)], by))
    wanted = random_baskets(rng, 300, 20)
    sizes = np.array(list(map(len, wanted)))
    repeats = Baskets(log, 20).repeats(Sets(np.concatenate(wanted), sizes, np.full(300, np.nan), np.full(300, -1)))
    expected = set()
    for basket in range(60):
        bought = log.items[log.baskets == basket].tolist()
        for number, items in enumerate(wanted):
            if set(items) <= set(bought):
                close = by == "user" and np.ptp(list(map(bought.index, items))) < 2 * len(items)
                fit = Fit.USER if len(bought) <= 2 * len(items) else Fit.STRETCH if close else Fit.INSIDE
                expected.add((number, basket, fit))
    assert set(zip(repeats.sets, repeats.baskets, repeats.fits, strict=True)) == expected


@pytest.mark.parametrize(("share", "extra", "times"), [(0.02, 2, 1), (0.05, 1, 2), (1, 0, 1)])
@pytest.mark.parametrize(
    ("by", "log_time", "copy_time"), [("order", np.nan, np.nan), ("user", np.nan, np.nan), ("user", 0.0, 0.0)]
)
def test_copies_leave_no_trace(by, log_time, copy_time, share, extra, times):
    rng = np.random.default_rng(0)
    # So many items that nothing recurs by accident.
    baskets = random_baskets(rng, 1900, count=20_000)
    clean = shop_of(rows_of(baskets[:1500], by, time=log_time), rows_of(baskets[1500:], "bundle"), count=20_000)
    leaky = Catalogue(with_copies(clean, share, extra, by, copy_time, times))
    assert make_trial(leaky).key == make_trial(Catalogue(clean)).key
    page = "".join(data_section(facts_of(leaky, False)))
    assert f"{len(leaky.dataset.log) - len(clean.log):,} purchases that repeat" in page


@pytest.mark.parametrize("by", ["order", "user"])
@pytest.mark.parametrize(("copy_time", "stay"), [(DAY, True), (9 * DAY, False), (np.nan, False)])
def test_only_a_repeat_that_is_known_to_be_earlier_is_above_suspicion(by, copy_time, stay):
    rng = np.random.default_rng(0)
    log, bundles = rows_of(random_baskets(rng, 1500), by, time=0.0), rows_of(random_baskets(rng, 400), "bundle")
    leaky = with_copies(shop_of(log, bundles.assign(time=9 * DAY)), 0.2, by=by, time=copy_time)
    facts = facts_of(Catalogue(leaky), False)
    assert (facts.log_rows, facts.log_is_earlier) == (len(leaky.log if stay else log), stay)


@pytest.mark.parametrize("kits", [30, 300, 1000, 10_000])
def test_a_shop_whose_orders_recur_by_themselves_keeps_them(kits):
    rng = np.random.default_rng(kits)
    choice = random_baskets(rng, kits)
    orders = [choice[kit] for kit in rng.integers(kits, size=1900)]
    facts = facts_of(Catalogue(shop_of(rows_of(orders[:1500]), rows_of(orders[1500:], "bundle"))), False)
    assert facts.closely_repeated.bundles > 0.1
    assert facts.copies_removed.rows == 0


def test_subscribers_earlier_orders_are_signal(tmp_path):
    rng = np.random.default_rng(0)
    once = rows_of(random_baskets(rng, 1000))
    monthly = random_baskets(rng, 100)
    subscribed = [rows_of(monthly, first=1000 + 100 * month, time=300 + 30 * month) for month in range(3)]
    lines = pd.concat([once.assign(time=once["order"] // 3), *subscribed])
    lines = pd.DataFrame({"sku": lines["item"], "order": lines["order"], "date": 1_700_000_000 + DAY * lines["time"]})
    lines.to_csv(tmp_path / "orders.csv", index=False)
    import_export(Export(tmp_path / "orders.csv"), tmp_path / "shop")
    dataset = load(Source("shop", "folder", tmp_path / "shop"))
    facts = facts_of(Catalogue(dataset), False)
    assert facts.closely_repeated.leaks and facts.log_rows == len(dataset.log)
    assert "The log ends before the first test bundle" in "".join(data_section(facts))


def test_many_repeats_of_many_bundles_stop_a_run_unless_they_have_no_owner():
    rng = np.random.default_rng(0)
    log, bundles = rows_of(random_baskets(rng, 3000)), rows_of(random_baskets(rng, 100), "bundle")
    leaky = with_copies(shop_of(log, bundles), 0.5, times=5)
    facts = facts_of(Catalogue(leaky), False)
    assert (facts.log_rows, facts.copies_removed.bundles, facts.copies_removed.every_repeat) == (len(log), 50, True)
    with pytest.raises(LeakError, match="repeat 50% of the bundles"):
        facts_of(Catalogue(replace(leaky, bundles=bundles.assign(user=bundles["bundle"]))), False)


def test_a_tiny_log_of_nothing_but_copies_is_emptied():
    bundles = np.arange(36).reshape(12, 3)
    log = rows_of([[*bundle, 100 + number] for number, bundle in enumerate(bundles)], "user")
    facts = facts_of(Catalogue(shop_of(log, rows_of(bundles, "bundle"))), False)
    assert (facts.log_rows, facts.copies_removed.bundles) == (0, 12)


def test_a_run_on_a_log_that_holds_the_bundles_gives_the_clean_score_and_says_why(shop, tmp_path):
    folder = shutil.copytree(shop, tmp_path / "leaky")
    bundles, log = pd.read_csv(folder / "bundles.csv"), pd.read_csv(folder / "interactions.csv")
    copied = bundles.assign(user_id="new" + bundles["bundle_id"].astype(str), timestamp=log["timestamp"][0])
    pd.concat([log, copied[list(log)]]).to_csv(folder / "interactions.csv", index=False)
    results = bench.run("cooccurrence", [folder, shop], settings="warm", out=tmp_path / "out")
    assert results["ndcg@20"][0] == results["ndcg@20"][1]
    assert f"{len(copied)} purchases that repeat 150 of the bundles" in (tmp_path / "out/leaky.md").read_text("utf-8")


@pytest.mark.parametrize("name", COOCCURRENCE)
def test_real_data_keeps_its_score_with_and_without_copies(real_data, name):
    layout, folder, by = ("folder", name, "order") if name == "outfits" else ("bundlerec", f"bundlerec/{name}", "user")
    dataset = load(Source(name, layout, real_data / folder))
    dataset = replace(dataset, items=dataset.items.assign(image=""))
    clean = Catalogue(dataset)
    assert clean.audit.removal.rows == 0
    assert cooccurrence(clean) == pytest.approx(COOCCURRENCE[name], abs=0.0001)
    leaky = Catalogue(with_copies(dataset, 0.01 if name == "outfits" else 0.05, 2, by))
    assert cooccurrence(leaky) == pytest.approx(COOCCURRENCE[name], abs=0.01)
