from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.data.demo import write_demo
from bench.evaluate.ranking import rank
from bench.protocol.queries import leave_one_out
from bench.runs.experiment import Experiment, model_of
from methods import Embeddings, Input, Queries
from methods.fused.blend import signals, weights
from methods.fused.blend.content import HASH_WIDTH
from methods.fused.blend.encoders import affordable
from methods.fused.blend.head import Head
from methods.fused.blend.mixing import Contest
from methods.fused.blend.model import BlendModel
from methods.fused.blend.parts import Part
from methods.fused.rerank.features import Evidence

NO_DOWNLOAD = {"overrides": {"blend": {"encoders": []}}}


@pytest.fixture(scope="module")
def blend(shop):
    model = model_of("blend", shop, **NO_DOWNLOAD)
    return BlendModel.fitted(model.method.config, model.context)


def ndcg(method, shop):
    experiment = Experiment.warm(method, shop, **NO_DOWNLOAD)
    trial = experiment.task.trial
    embeddings = experiment.model(lambda *_: None).embed(trial.items(trial.embedded))
    return rank(embeddings, trial.queries, trial.candidates).ndcg(20).mean()


def test_the_head_learns_that_unlike_kinds_of_one_colour_go_together():
    kind, colour = np.arange(80) % 2, np.arange(80) // 2 % 4
    features = np.hstack([np.eye(2)[kind], np.eye(4)[colour]]).astype(np.float32)
    related = (kind[:, None] != kind) & (colour[:, None] == colour)
    scores = (
        Head.fit(features, sparse.csr_array(related.astype(np.float32))).part(features).scores(*[np.arange(80)] * 2)
    )
    assert scores[related].min() > scores[~related].max()


def test_mixing_recovers_the_direction_of_the_weights_that_made_the_targets():
    rng, truth = np.random.default_rng(0), np.array([1.5, -0.7, 0])
    scores = rng.normal(size=(3, 2000, 100)).astype(np.float32) * np.float32([1, 2, 30])[:, None, None]
    targets = (np.tensordot(truth, scores, 1) + rng.gumbel(size=(2000, 100))).argmax(axis=1)
    # Items 0 to 99 are the candidates, and each query has a seed of its own.
    parts = {str(n): Part(np.vstack([np.eye(100), each]), np.eye(2100, 100)) for n, each in enumerate(scores)}
    queries = Queries(100 + np.arange(2000), np.arange(2001), targets, np.arange(2000))
    contest = Contest.of(parts, queries, np.arange(100), np.ones(100))
    found = np.array([*contest.in_own_units(contest.best_weights(np.ones(2000), 1e-4)).values()])
    assert found * 1.5 / found[0] == pytest.approx(truth, abs=0.08)
    learned = contest.best_weights(np.ones(2000), 1e-4)
    useful, idle = (contest.share_kept(learned, [name], np.ones(2000)) for name in "02")
    assert useful < 0.9 and idle == pytest.approx(1, abs=0.002)


def test_the_vectors_give_the_weighted_sum_of_the_parts_whatever_the_chunks(blend, monkeypatch):
    items, rows = blend.signals.context.corpus.items[:50], np.arange(50)
    sold, parts = blend.signals.purchases.sold(items.ids), blend.signals.parts(items, blend.signals.purchases)
    expected = sum(part.scores(rows, rows) * blend.weights.of(name, sold) for name, part in parts.items())
    monkeypatch.setattr("methods.fused.blend.parts.CHUNK", 16)
    found = blend.embed(items)
    assert blend.weights.sold != blend.weights.new
    from_known = blend.embed(items, parts)
    assert abs(from_known.vectors - found.vectors).max() < 1e-4 and abs(from_known.queries - found.queries).max() < 1e-4
    assert (found.queries @ found.vectors.T).toarray() == pytest.approx(expected * found.present[:, None], abs=1e-3)
    assert blend.signals.parts(items, blend.signals.purchases)["head"].seeds == pytest.approx(
        parts["head"].seeds, abs=1e-5
    )


def test_the_rankers_features_are_the_mean_and_the_most_over_the_seeds(blend, monkeypatch):
    monkeypatch.setattr("methods.fused.rerank.features.BLOCK", 2)
    corpus, purchases = blend.signals.context.corpus, blend.signals.purchases
    items, queries = corpus.items[:30], leave_one_out(np.array([0, 0, 0, 1, 1]), np.arange(5))
    words = blend.signals.parts(items, purchases)["characters"]
    shortlists, table = np.arange(5, 30).reshape(5, 5), (words.seeds @ words.candidates.T).toarray()
    evidence = Evidence.of(items, {"characters": words}, blend.weights, purchases, corpus)
    features = evidence.features(queries.padded_seeds, shortlists)
    for number, seeds in enumerate(np.split(queries.seeds, queries.offsets[1:-1])):
        by_seed = table[seeds][:, shortlists[number]]
        assert pytest.approx(np.array([by_seed.mean(0), by_seed.max(0)]), abs=1e-6) == features[number, :, 6:8].T


def test_it_beats_its_ingredients_and_its_dense_form_keeps_up(shop):
    whole = ndcg("blend", shop)
    assert whole > max(ndcg(rival, shop) for rival in ("tfidf", "itemknn", "ease"))
    assert ndcg("blend-dense", shop) > 0.97 * whole


def test_rerank_finds_what_only_two_seeds_together_give_away(tmp_path):
    # A Latin square: all pairs of two kinds are equally common, but any two items of an order fix the third.
    orders = [(f"a{i}", f"b{j}", f"c{(i + j) % 8}") for i, j in np.random.default_rng(0).integers(8, size=(1500, 2))]
    lines = pd.DataFrame({"order_id": np.arange(4500) // 3, "item_id": np.ravel(orders)})
    lines.to_csv(tmp_path / "interactions.csv", index=False)
    lines[["item_id"]].drop_duplicates().to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "bundles.csv").write_text("bundle_id,item_id\n1,a0\n1,a1\n")
    model = model_of("rerank", tmp_path, **NO_DOWNLOAD)
    corpus = model.context.corpus
    embeddings = model.embed(corpus.items)
    queries = leave_one_out(corpus.interactions.baskets[:300], corpus.interactions.items[:300])
    assert rank(replace(embeddings, reorder=None), queries).recall(1).mean() < 0.5
    assert rank(embeddings, queries).recall(1).mean() > 0.9


def test_the_rankers_evidence_does_not_depend_on_which_items_are_embedded(blend):
    corpus, purchases = blend.signals.context.corpus, blend.signals.purchases

    def features(items):
        evidence = Evidence.of(items, blend.signals.parts(items, purchases), blend.weights, purchases, corpus)
        return evidence.features(np.array([[0, 1], [2, -1]]), np.tile(np.arange(3, 20), (2, 1)))

    assert features(corpus.items[:20]) == pytest.approx(features(corpus.items), abs=1e-4)


def test_a_slow_encoder_is_left_out_of_a_large_catalogue_unless_it_is_the_only_one(shop):
    def chosen(*encoders):
        settings = {"encoders": encoders, "encoder_limits": {"clip": 5}}
        model = model_of("blend", shop, profile="smoke", overrides={"blend": settings})
        return affordable(model.method.config, model.context)

    assert chosen("sbert", "clip") == ["sbert"]
    assert chosen("clip", "sbert") == ["clip", "sbert"]


@pytest.mark.parametrize("kept", [["title"], ["image"], ["log"], ["image", "log"], ["category", "log"]], ids="+".join)
def test_all_forms_work_with_any_subset_of_the_inputs(tmp_path, kept):
    folder = write_demo(
        tmp_path / "shop", items=80, bundles=40, users=800 if "log" in kept else 0, images="image" in kept
    )
    items = pd.read_csv(folder / "items.csv", dtype=str)
    items[["item_id", *(column for column in kept if column != "log")]].to_csv(folder / "items.csv", index=False)
    encoders = ["clip-whitened"] * ("image" in kept)
    for method in ("blend-dense", "rerank"):
        model = model_of(method, folder, profile="smoke", overrides={"blend": {"encoders": encoders}})
        embeddings = model.embed(model.context.corpus.items)
        assert embeddings.present.mean() > 0.85
        if "log" in kept:
            asked = model.context.validation(Input.RELATIONS)
            assert asked.score(model.embed(asked.items)) > 1.2 * asked.score(Embeddings(np.ones((len(asked.items), 1))))
    assert ("blend's order" in str(model.context.provenance.notes)) == ("log" not in kept) == (not embeddings.reorder)


@pytest.mark.parametrize("idle_share", [0, 2])
def test_a_bulky_part_is_dropped_from_the_vectors_only_if_it_is_idle(blend, monkeypatch, idle_share):
    monkeypatch.setattr(signals.Signals, "shows_demand", True)
    monkeypatch.setattr(weights, "IDLE_SHARE", idle_share)
    learned = weights.Weights.learn(blend.signals)
    width = BlendModel(blend.signals, learned).embed(blend.signals.context.corpus.items[:5]).vectors.shape[1]
    assert (learned.sold["characters"] == learned.new["characters"] == 0) == (idle_share == 0)
    assert width // HASH_WIDTH == (2 if idle_share == 0 else 3)
