"""A grocer so small that every answer can be worked out by hand."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bench
from bench.data.folder import load_folder
from bench.data.importing import Export, Split, import_export
from bench.protocol.corpus import Catalogue
from bench.serving.kinds import Kinds
from bench.serving.orders import Orders
from bench.vectors import read_vectors
from methods import Interactions, Items, UserError

PRODUCTS = {
    "spaghetti": ("Dry spaghetti", "Pasta"),
    "penne": ("Dry penne", "Pasta"),
    "sauce": ("Tomato sauce", "Sauces"),
    "pesto": ("Basil pesto", "Sauces"),
    "007": ("=SUM(A1) parmesan", "Cheese"),
    "tinsel": ("Gold tinsel", "Christmas"),
    "tea": ("Black tea", "Drinks"),
    "scone": ("Plain scone", "Bakery"),
    "jam": ("Plum jam", "Spreads"),
    "turkey": ("Whole turkey", "Meat"),
    "cranberry": ("Cranberry jelly", "Preserves"),
}
EARLIER = (
    ["spaghetti sauce 007"] * 6
    + ["spaghetti penne"] * 5
    + ["spaghetti pesto"] * 3
    + ["spaghetti tinsel"]
    + ["tea scone jam"] * 4
    + ["tea"] * 13
)
LATEST = ["turkey cranberry"] * 5 + ["tea scone jam"] * 2 + ["spaghetti sauce"]


def write_grocer(folder, orders, products=PRODUCTS):
    start = pd.Timestamp("2024-01-01")
    lines = [(f"o{n}", item, start + pd.Timedelta(days=n)) for n, order in enumerate(orders) for item in order.split()]
    pd.DataFrame(lines, columns=["order_id", "item_id", "timestamp"]).to_csv(folder / "orders.csv", index=False)
    products = [(item, *content) for item, content in products.items()]
    pd.DataFrame(products, columns=["item_id", "title", "category"]).to_csv(folder / "products.csv", index=False)
    export = Export(folder / "orders.csv", folder / "products.csv")
    import_export(export, folder / "grocer", overwrite=True)
    return folder / "grocer"


@pytest.fixture(scope="module")
def grocer(tmp_path_factory):
    return write_grocer(tmp_path_factory.mktemp("grocer"), EARLIER + LATEST)


@pytest.fixture(scope="module")
def completer(grocer):
    with bench.Completer(grocer, "cooccurrence") as opened:
        yield opened


def test_the_latest_orders_are_served_unless_as_tested(grocer, completer):
    assert completer.complete("turkey")["item_id"].tolist() == ["cranberry"]
    with pytest.raises(UserError, match="no vector for any of the given items"):
        bench.complete(grocer, "cooccurrence", "turkey", as_tested=True)


def test_neither_a_score_of_zero_nor_a_coincidence_is_suggested(completer):
    found = completer.complete("spaghetti")
    assert found["item_id"].tolist() == ["sauce", "007", "penne", "pesto"]
    assert found["score"].tolist() == pytest.approx(np.sqrt(np.array([7, 6, 5, 3]) / 16))
    # For a product that has sold once, that one small order is all that is known.
    assert completer.complete("tinsel")["item_id"].tolist() == ["spaghetti"]


def test_complements_are_of_other_categories_and_one_of_each(completer):
    assert completer.complete("spaghetti", complements=True)["item_id"].tolist() == ["sauce", "007"]
    assert completer.complete("spaghetti,pesto", complements=True)["item_id"].tolist() == ["007"]


def test_complements_are_found_behind_any_number_of_the_seeds_kind(plugin, tmp_path):
    categories = ["A"] * 298 + ["B", "C"]
    pd.DataFrame({"item_id": range(300), "title": range(300), "category": categories}).to_csv(tmp_path / "items.csv")
    (tmp_path / "bundles.csv").write_text("bundle_id,item_id\nb,0\nb,1\n")
    body = "return Embeddings(1000 - items.titles.astype(float)[:, None], similarity='dot')"
    found = bench.complete(tmp_path, "down", "0", k=1, complements=True, plugins=[plugin("down", body)])
    assert found["item_id"].tolist() == ["298"]


def test_kinds_go_by_any_shared_category_and_else_by_title():
    titles = ["red regency teacup and saucer", "pink regency teacup and saucer", "red cake stand", "x", "y", "z"]
    columns = titles, ["", "", "", "A > B | C", "C", "A > D"], [""] * 6, [""] * 6
    kinds = Kinds(Items(np.arange(6), *(np.array(column, dtype=object) for column in columns)))
    assert kinds.same(np.array([0, 0, 3, 3, 2]), np.array([1, 2, 4, 5, 2])).tolist() == [True, False, True, False, True]


def test_a_handle_outlives_a_mistake(completer):
    for mistake, message in [({"items": "nope"}, "'nope' is not in"), ({"items": range(1001)}, "limit of 1,000")]:
        with pytest.raises(UserError, match=message):
            completer.complete(**mistake)
    assert len(completer.complete("tea")) == 2


def test_every_item_goes_to_a_file_as_text_and_replaces_none_unasked(cli, grocer, completer, tmp_path):
    asked = ["complete", "--dataset", grocer, "--method", "cooccurrence", "--every-item", "--to", "site.csv"]
    assert cli(*asked).returncode == 0
    written = pd.read_csv(tmp_path / "site.csv", dtype=str)
    one_by_one = completer.complete(bundles={item: [item] for item in sorted(PRODUCTS)})
    assert written[["bundle_id", "item_id"]].equals(one_by_one[["bundle_id", "item_id"]])
    assert set(written["title"][written["item_id"] == "007"]) == {"'=SUM(A1) parmesan"}
    with pytest.raises(UserError, match="--overwrite"):
        bench.complete(grocer, "cooccurrence", every_item=True, to=tmp_path / "site.csv")


def test_a_new_product_is_a_seed_and_a_suggestion(grocer, tmp_path):
    (tmp_path / "new.csv").write_text("item_id,title\ngreen,Green tea\n")
    with bench.Completer(grocer, "tfidf", new_items=tmp_path / "new.csv") as completer:
        assert completer.complete("green")["item_id"].tolist() == ["tea"]
        assert completer.complete("tea")["item_id"].tolist() == ["green"]
    with pytest.raises(UserError, match="closed"):
        completer.complete("tea")


def test_an_export_is_never_scored_on_orders_that_it_saw(grocer, tmp_path):
    def score(file, dataset):
        return bench.run(None, dataset, settings="warm", vectors={"v": tmp_path / file}, out=tmp_path / file[0])

    bench.export(grocer, "cooccurrence", tmp_path / "all.parquet")
    with pytest.raises(UserError, match=r"seen 8 of the test bundles.*--as-tested"):
        score("all.parquet", grocer)
    # The orders that come after the export are a fair test of it.
    later = write_grocer(tmp_path, EARLIER + LATEST + ["turkey cranberry"] * 10)
    assert score("all.parquet", later)["recall@10"].tolist() == [1]


def test_without_times_an_export_is_scored_only_on_its_own_split(tmp_path):
    lines = [(number, item) for number, order in enumerate(EARLIER + LATEST) for item in order.split()]
    pd.DataFrame(lines, columns=["order_id", "item_id"]).to_csv(tmp_path / "orders.csv", index=False)
    for name, share in {"tenth": 0.1, "half": 0.5}.items():
        import_export(Export(tmp_path / "orders.csv"), tmp_path / name, split=Split(test_share=share))
    bench.export(tmp_path / "tenth", "cooccurrence", tmp_path / "v.npz", as_tested=True)
    seen = read_vectors(tmp_path / "v.npz").seen
    own, other = (Catalogue(load_folder(name, tmp_path / name)) for name in ("tenth", "half"))
    assert seen.objection(own) == ""
    assert "other baskets" in seen.objection(other)


def test_suggestions_for_a_product_that_never_sold_are_called_a_fallback(grocer, capfd):
    assert bench.complete(grocer, "popularity", "turkey", k=1, as_tested=True)["item_id"].tolist() == ["tea"]
    assert "is a fallback" in capfd.readouterr().err


def test_next_weeks_export_encodes_only_the_new_titles(plugin, tmp_path):
    body = f"""
        def encode(rows):
            with open({str(tmp_path / "encoded")!r}, "a") as log:
                print(len(rows), file=log)
            return np.ones((len(rows), 2))
        return Embeddings(context.by_content("titles", items.titles, encode))
    """
    options = {"plugins": [plugin("reader", body)], "overwrite": True}
    bench.export(write_grocer(tmp_path, LATEST), "reader", tmp_path / "v.npz", **options)
    next_week = write_grocer(tmp_path, [*LATEST, "tea honey"], PRODUCTS | {"honey": ("Wild honey", "Spreads")})
    bench.export(next_week, "reader", tmp_path / "v.npz", **options)
    assert (tmp_path / "encoded").read_text().split() == [str(len(PRODUCTS)), "1"]


def test_curated_bundles_can_be_learned_and_are_then_not_scored(tmp_path):
    (tmp_path / "items.csv").write_text("item_id\na\nb\nc\n")
    (tmp_path / "bundles.csv").write_text("bundle_id,item_id\n1,a\n1,b\n")
    file = bench.export(tmp_path, "cooccurrence", tmp_path / "v.npz", with_bundles=True)
    assert file.embeddings.present.tolist() == [True, True, False]
    with pytest.raises(UserError, match="other baskets than this test allows"):
        bench.run(None, tmp_path, vectors={"v": tmp_path / "v.npz"}, out=tmp_path / "out")
    assert read_vectors(tmp_path / "v.npz").seen.orders_until is None


def test_proposed_bundles_come_with_their_orders_lift_and_score(cli, grocer):
    done = cli("propose", "--dataset", grocer, "--method", "cooccurrence", "--json")
    found = pd.DataFrame(json.loads(done.stdout)).groupby("bundle_id")
    by_members = {frozenset(bundle["item_id"]): bundle.iloc[0] for _, bundle in found}
    pasta, tea = frozenset({"spaghetti", "sauce", "007"}), frozenset({"tea", "scone", "jam"})
    assert set(by_members) == {pasta, tea}
    assert (by_members[pasta]["orders"], by_members[tea]["orders"]) == (6, 6)
    assert by_members[pasta]["lift"] == pytest.approx((6 / 40) / (16 / 40 * 7 / 40 * 6 / 40))
    # The cosine of tea with scone, or with jam, is c. Of scone with jam it is 1.
    c = np.sqrt(6 / 19)
    assert by_members[tea]["score"] == pytest.approx((c + 2 * (1 + c) / np.sqrt(2 + 2 * c)) / 3, abs=1e-5)
    assert "Only 2 bundles" in done.stderr


def test_neither_a_best_seller_nor_one_customers_habit_makes_a_bundle():
    baskets = [[0, 1, 2]] * 5 + [[0, 1, 3]] * 5 + [[3, 7]] * 40 + [[4, 5, 6]] * 9 + [[8, 9]] * 40
    numbers = np.repeat(np.arange(len(baskets)), list(map(len, baskets)))
    items = np.concatenate(baskets)
    users = np.where(np.isin(items, [4, 5, 6]), 50, numbers)
    log = Interactions(items, users, numbers, np.zeros(len(items)), np.zeros(len(items), dtype=bool))
    support = Orders.of(log, np.arange(10)).support(np.array([[0, 1, 2], [0, 1, 3], [4, 5, 6]]))
    assert (support.orders.tolist(), support.customers.tolist()) == ([5, 5, 9], [5, 5, 1])
    assert support.expected[1] == pytest.approx(10 * 45 / len(items))
    seeds = sparse.csr_array(np.eye(10, dtype=np.float32)[[0, 3]])
    for customers, expected in [(users, [[0, 1, 2, 3], [0, 1, 3, 7]]), (0 * users, [[0, 1, 2, 3], []])]:
        bought = Orders.of(replace(log, users=customers), np.arange(10)).bought_with(seeds).toarray()
        assert [np.flatnonzero(row).tolist() for row in bought] == expected
    assert support.surprise[0] > 3 * support.surprise[1] > support.surprise[2] == 0


def test_what_is_in_every_kind_of_order_is_no_complement():
    # Product 0 is in every other order, whatever else is. Products 1 and 2 come together.
    baskets = [[0, 1, 2, 3, 4], [1, 2, 5, 6, 7], [0, 8, 9, 10, 11], [8, 9, 12, 13, 14]] * 5
    numbers, items = np.repeat(np.arange(20), 5), np.concatenate(baskets)
    orders = Orders.of(Interactions(items, numbers, numbers, np.zeros(100), np.zeros(100, dtype=bool)), np.arange(15))
    seed = sparse.csr_array(np.eye(15, dtype=np.float32)[[1]])
    assert orders.only_by_chance(seed, np.array([[0, 2, 8, -1]])).tolist() == [[True, False, True, False]]


def test_a_backtest_counts_only_the_test_periods_orders(grocer):
    found = bench.backtest(grocer, "cooccurrence").set_index("source")[["bundles", "bought", "orders"]]
    assert found.loc["cooccurrence"].tolist() == found.loc["most frequent itemsets"].tolist() == [2, 1, 2]
    assert found.loc["best-sellers", "orders"] == 0


def test_proposals_need_no_log_and_repeat_no_curated_bundle(tmp_path):
    rows = [f"{colour}-{kind},{colour} {kind}{colour},{kind}" for colour in ("red", "blue") for kind in ("hat", "bag")]
    (tmp_path / "items.csv").write_text("\n".join(["item_id,title,category", *rows]))
    (tmp_path / "bundles.csv").write_text("bundle_id,item_id\n1,red-hat\n1,red-bag\n")
    found = bench.propose(tmp_path, "tfidf", size=2)
    assert set(found["item_id"]) == {"blue-hat", "blue-bag"}
    assert found["orders"].tolist() == [0, 0]
    assert found["lift"].isna().all()
