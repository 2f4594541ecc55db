"""Reference values and leak checks on real data, which BENCH_DATA_DIR points to."""

import shutil

import pandas as pd
import pytest

import bench
from bench.errors import LeakError
from bench.runs.setup import make_setup

TFIDF = {
    "clothing": [0.3359, 0.2348, 0.3954, 0.2499],
    "electronic": [0.1517, 0.0937, 0.2117, 0.1088],
    "food": [0.3279, 0.2299, 0.3851, 0.2444],
}
RELATIONS = {"clothing": 226_339, "electronic": 172_773, "food": 163_903}
METRICS = ["recall@10", "ndcg@10", "recall@20", "ndcg@20"]


def board(dataset):
    setup = make_setup()
    return setup.board(*setup.specs([dataset]))


def test_tfidf_and_the_graphs_match_the_reference(real_data, tmp_path):
    results = bench.run("tfidf", list(TFIDF), settings="warm", out=tmp_path).set_index("dataset")
    for dataset, expected in TFIDF.items():
        assert results.loc[dataset, METRICS].tolist() == pytest.approx(expected, abs=0.0005)
        assert board(dataset).relations == RELATIONS[dataset]


def test_the_purchases_behind_the_bundles_are_removed_from_the_log(real_data, tmp_path):
    folder = shutil.copytree(real_data / "bundlerec/food", tmp_path / "food", copy_function=shutil.copyfile)
    log = pd.concat(pd.read_csv(folder / name) for name in ("user_item_pretrain.csv", "user_item.csv"))
    log.to_csv(folder / "user_item_pretrain.csv", index=False)
    leaky, clean = board(folder), board("food")
    assert leaky.facts.source_rows_removed == clean.facts.source_rows_removed + 6395
    assert leaky.key == clean.key


@pytest.mark.parametrize("name", ["outfits", "retail"])
def test_a_fifth_of_the_bundles_under_new_order_ids_is_caught(real_data, cli, tmp_path, name):
    folder = tmp_path / name
    if name == "retail":
        assert cli("data", "import", real_data / "retail/orders.csv.gz", "--to", folder).returncode == 0
    else:
        folder.mkdir()
        for table in (real_data / name).glob("*.csv"):
            shutil.copyfile(table, folder / table.name)
    assert not board(folder).facts.closely_repeated.leaks
    bundles, log = (pd.read_csv(folder / f"{table}.csv", dtype=str) for table in ("bundles", "interactions"))
    copied = bundles[bundles["bundle_id"].isin(bundles["bundle_id"].unique()[::5])]
    copied = copied[["item_id"]].assign(order_id="new-" + copied["bundle_id"])
    pd.concat([log, copied]).to_csv(folder / "interactions.csv", index=False)
    with pytest.raises(LeakError):
        board(folder)
