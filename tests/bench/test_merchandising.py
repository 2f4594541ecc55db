"""A grocer so small that every answer can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.data.importing import Export, Split, import_export
from bench.serving.kinds import Kinds
from bench.vectors import read_vectors
from methods import Items, UserError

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


def write_grocer(folder, orders, test_share=0.2):
    start = pd.Timestamp("2024-01-01")
    lines = [(f"o{n}", item, start + pd.Timedelta(days=n)) for n, order in enumerate(orders) for item in order.split()]
    pd.DataFrame(lines, columns=["order_id", "item_id", "timestamp"]).to_csv(folder / "orders.csv", index=False)
    products = [(item, *content) for item, content in PRODUCTS.items()]
    pd.DataFrame(products, columns=["item_id", "title", "category"]).to_csv(folder / "products.csv", index=False)
    export = Export(folder / "orders.csv", folder / "products.csv")
    import_export(export, folder / "grocer", split=Split(test_share=test_share))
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


def test_curated_bundles_can_be_learned_and_are_then_not_scored(tmp_path):
    (tmp_path / "items.csv").write_text("item_id\na\nb\nc\n")
    (tmp_path / "bundles.csv").write_text("bundle_id,item_id\n1,a\n1,b\n")
    file = bench.export(tmp_path, "cooccurrence", tmp_path / "v.npz", with_bundles=True)
    assert file.embeddings.present.tolist() == [True, True, False]
    with pytest.raises(UserError, match="seen 1 of the test bundles"):
        bench.run(None, tmp_path, vectors={"v": tmp_path / "v.npz"}, out=tmp_path / "out")
    assert read_vectors(tmp_path / "v.npz").seen.orders_until is None
