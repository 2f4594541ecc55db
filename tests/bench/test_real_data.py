"""Reference values on real data, which BENCH_DATA_DIR points to."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.data.load import load
from bench.data.source import Source
from bench.protocol.corpus import Catalogue
from bench.protocol.facts import facts_of
from bench.protocol.trial import make_trial
from bench.results.store import Store

TFIDF = {
    "clothing": [0.3359, 0.2348, 0.3954, 0.2499],
    "electronic": [0.1517, 0.0937, 0.2117, 0.1088],
    "food": [0.3279, 0.2299, 0.3851, 0.2444],
}
RELATIONS = {"clothing": 226_339, "electronic": 172_773, "food": 163_903}
METRICS = ["recall@10", "ndcg@10", "recall@20", "ndcg@20"]


def catalogue_in(folder):
    return Catalogue(load(Source(folder.name, "bundlerec", folder)))


def test_tfidf_and_the_graphs_match_the_reference(real_data, tmp_path):
    results = bench.run("tfidf", list(TFIDF), settings="warm", out=tmp_path).set_index("dataset")
    for dataset, expected in TFIDF.items():
        assert results.loc[dataset, METRICS].tolist() == pytest.approx(expected, abs=0.0005)
        assert len(make_trial(catalogue_in(real_data / "bundlerec" / dataset)).corpus.relations) == RELATIONS[dataset]


def test_the_published_ranks_come_out_again(real_data, tmp_path):
    """It holds `SAME_PROTOCOL` to its word. On another kind of processor, it also checks the order of ties."""
    bench.run("popularity,cooccurrence,itemknn,tfidf", "food", out=tmp_path)
    published = {table.board.key: table.results for table in Store(Path(__file__).parents[2] / "leaderboard").tables()}
    compared = 0
    for table in Store(tmp_path).tables():
        expected = {result.method: result.outcome for result in published[table.board.key]}
        for result in (each for each in table.results if each.outcome.status == "ok"):
            found, wanted = result.outcome, expected[result.method]
            differs = np.not_equal(found.above, wanted.above) | np.not_equal(found.tied, wanted.tied)
            assert differs.mean() < 0.001, result.method  # rounding may move a score across the margin of a tie
            compared += 1
    assert compared == 5


def test_the_purchases_behind_the_bundles_are_removed_from_the_log(real_data, tmp_path):
    folder = shutil.copytree(real_data / "bundlerec/food", tmp_path / "food", copy_function=shutil.copyfile)
    log = pd.concat(pd.read_csv(folder / name) for name in ("user_item_pretrain.csv", "user_item.csv"))
    log.to_csv(folder / "user_item_pretrain.csv", index=False)
    leaky, clean = catalogue_in(folder), catalogue_in(real_data / "bundlerec/food")
    assert facts_of(leaky, True).source_rows_removed == facts_of(clean, True).source_rows_removed + 6395
    assert make_trial(leaky).key == make_trial(clean).key


def test_items_without_a_title_are_not_ranked_where_only_bundle_items_have_one(real_data):
    trial = make_trial(catalogue_in(real_data / "bundlerec/food"), whole_catalogue=True)
    assert len(trial.candidates) == 3767
    assert "51,115 items without one are not ranked" in trial.notes[0]
