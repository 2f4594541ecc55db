import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bench
from bench.data.demo import write_demo
from bench.protocol.queries import leave_one_out
from bench.protocol.relations import arrange
from methods.fused.blend.mixing import mixing_weights
from methods.fused.blend.relations import closeness, fit_head

NO_DOWNLOAD = {"overrides": {"blend": {"encoders": []}}}


def test_closeness_by_hand():
    run = arrange(pd.DataFrame({"item": [0, 1, 2], "user": 0, "order": -1, "time": np.nan}))
    orders = arrange(pd.DataFrame({"item": [0, 1, 2, 0, 2], "user": -1, "order": [0, 0, 0, 1, 1], "time": np.nan}))
    assert closeness(run, 3).toarray()[0].tolist() == [0, 1 / 2, 1 / 4]
    assert closeness(orders, 3).toarray()[0].tolist() == [0, 1 / 2, 1 / 2 + 1]


def test_the_head_learns_that_unlike_kinds_of_one_colour_go_together():
    kind, colour = np.arange(80) % 2, np.arange(80) // 2 % 4
    features = np.hstack([np.eye(2)[kind], np.eye(4)[colour]]).astype(np.float32)
    related = (kind[:, None] != kind) & (colour[:, None] == colour)
    head = fit_head(features, sparse.csr_array(related.astype(np.float32)))
    vectors = features @ head["head.weight"] + head["head.bias"]
    scores = vectors * head["head.signs"] @ vectors.T
    assert scores[related].min() > scores[~related].max()


def test_mixing_recovers_the_weights_that_made_the_targets():
    rng, truth = np.random.default_rng(0), np.array([1.5, -0.7, 0])
    queries = leave_one_out(np.arange(4000) // 2, np.tile([0, 1], 2000))
    scores = rng.normal(size=(3, 4000, 40)).astype(np.float32)
    logits = np.tensordot(truth, scores, 1) + rng.gumbel(size=(4000, 40))
    logits[np.arange(4000), queries.seeds] = -np.inf
    queries.targets[:] = logits.argmax(axis=1)
    assert mixing_weights(scores, queries, 0, from_orders=True) == pytest.approx(truth, abs=0.08)


def test_it_beats_its_simple_ingredients_warm_and_cold(shop, tmp_path):
    results = bench.run("blend,tfidf,cooccurrence", shop, out=tmp_path, **NO_DOWNLOAD)
    assert set(results.loc[results.groupby("setting")["recall@20"].idxmax(), "method"]) == {"blend"}


@pytest.mark.parametrize("kept", [["title"], ["image"], ["log"], ["image", "log"], ["category", "log"]], ids="+".join)
def test_it_works_with_any_subset_of_the_inputs(tmp_path, kept):
    folder = write_demo(
        tmp_path / "shop", items=80, bundles=40, users=400 if "log" in kept else 0, images="image" in kept
    )
    items = pd.read_csv(folder / "items.csv", dtype=str)
    items[["item_id", *(column for column in kept if column != "log")]].to_csv(folder / "items.csv", index=False)
    file = bench.export(folder, "blend", tmp_path / "blend.npz", profile="smoke")
    assert file.embeddings.present.mean() > 0.85
    assert abs(file.embeddings.queries).sum(axis=1).max() > 1
