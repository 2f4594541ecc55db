from dataclasses import replace

import numpy as np
import pytest

import cirp.encoder
import cirp.pruning
from bench.runs.experiment import model_of
from cirp import Encoder, GraphSettings
from methods import Input, Interactions, Profile, Relations, Skip
from methods.fused.cirp import Cirp
from methods.fused.cirp_pairs import Graph
from methods.plan import make_plan
from methods.registry import discover


@pytest.fixture(scope="module")
def cirp_on(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def model(dataset="demo", method="cirp", **settings):
        return model_of(method, dataset, profile="smoke", overrides={"cirp": settings}, cache_dir=cache)

    return model


def said(model, **changed):
    """What the model records, after training on its corpus with some fields changed."""
    if changed:
        corpus = replace(model.context.corpus, **changed)
        model.context = replace(model.context, corpus=corpus, _folder_name="-".join(changed))
    model.embed(model.context.corpus.items[:8])
    return model.context.provenance


def test_layers_start_from_the_fine_tuned_encoder(cirp_on):
    off = cirp_on(layers=1, itc=False, cic=False)
    items = off.context.corpus.items
    tuned = off.context.of("clip-ft").embed(items).vectors
    np.testing.assert_array_equal(off.embed(items).vectors, tuned)
    np.testing.assert_allclose(cirp_on(layers=1, learning_rate=1e-12).embed(items).vectors, tuned, atol=2e-2)
    assert not np.allclose(off.context.of("clip").embed(items).vectors, tuned, atol=0.1)
    assert off.context.provenance.inputs == ["text", "image"]


@pytest.mark.parametrize("settings", [{"itc": False, "cic": False}, {"kept_share": 0, "prune_ratio": 0}])
def test_on_titles_an_untrained_head_is_the_whitened_encoder(cirp_on, shop, settings):
    control = cirp_on(shop, "clip-whitened")
    expected = control.embed(items := control.context.corpus.items).vectors[items.titles != ""]
    found = cirp_on(shop, **settings).embed(items).vectors[items.titles != ""]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-3)


def test_its_saved_folder_gives_its_vectors(cirp_on):
    model = cirp_on()
    vectors = model.embed(items := model.context.corpus.items[:8]).vectors
    encoder = Encoder.load(model.context.work_dir / "encoder")
    encoder.precision = model.method.precision(model.context.precision)
    np.testing.assert_allclose(encoder.embed(items.titles, items.images), vectors, atol=1e-3)


def test_without_images_it_says_so(cirp_on, shop):
    provenance = said(cirp_on(shop, prune_ratio=0, kept_share=1))
    assert provenance.inputs == ["text", "interactions", "relations"]
    assert provenance.notes == ["starts from frozen clip: no titled images to fine-tune on", "text only"]


@pytest.mark.parametrize(
    ("scores", "chosen"),
    [([4, 3, 2, 1, 4, 3, 2, 1], (0, 0)), ([1, 2, 3, 4, 1, 2, 6, 4, 1, 5, 3, 4], (0.3, 0.5))],
)
def test_validation_queries_choose_the_ratio_and_whether_to_train(cirp_on, shop, scores, chosen):
    model, left = cirp_on(shop, pruning="random"), iter(scores)
    scripted = replace(model.context.validation(Input.TEXT), score=lambda _: next(left))
    model.context = replace(model.context, _validator=lambda _: scripted, _folder_name=f"chooses-{len(scores)}")
    details = said(model).details
    assert (details["prune_ratio"], details["kept_share"]) == chosen and list(left) == []


def test_a_pair_from_a_small_order_weighs_more(cirp_on):
    corpus = cirp_on().context.corpus
    orders = np.array([0, 0, 1, 1, 1, 1])
    log = Interactions(np.arange(6), orders, orders, np.full(6, np.nan), np.zeros(6, dtype=bool))
    graph = Graph(replace(corpus, interactions=log), np.ones(len(corpus), dtype=bool), Cirp.Config(), None)
    expected = [0.5**3 / (0.5 + 0.2), 0.25**3 / (0.25 + 0.2)]
    assert graph.weights(np.array([[0, 1], [2, 3]])) == pytest.approx(expected)


def test_variants_reuse_the_graph_model_and_the_frozen_vectors(cirp_on, monkeypatch):
    (first,) = said(cirp_on(prune_ratio=0.5, kept_share=1)).details["pruning_models"]
    assert 1 <= first["settings"]["graph_steps"] <= 5 and 0 < first["validation_recall"] <= 1
    monkeypatch.delattr(cirp.pruning, "score_edges")
    monkeypatch.delattr(cirp.encoder, "load_backbone")
    variants = [{"prune_ratio": 0}, {"prune_ratio": 0.9, "itc": False}, {"prune_ratio": 0.9, "pruning": "random"}]
    whole, learned, random = (said(cirp_on(**variant, kept_share=1)).details for variant in variants)
    assert (
        learned["training_pairs"] == random["training_pairs"] == pytest.approx(whole["training_pairs"] / 10, rel=0.15)
    )
    assert learned["pruning_models"] == [first]


def test_each_dataset_of_a_joint_corpus_is_pruned_on_its_own(cirp_on, monkeypatch):
    model, graphs = cirp_on(prune_ratio=0.3, kept_share=1), []
    pairs = np.array([[0, 1], [1, 2], [100, 101], [100, 102]])
    domains = (np.arange(len(model.context.corpus)) >= 100).astype(int)
    monkeypatch.setattr(
        cirp.pruning,
        "score_edges",
        lambda edges, *_: graphs.append(edges) or (np.zeros(2), cirp.pruning.Choice(GraphSettings())),
    )
    said(model, relations=Relations(pairs, np.ones(4)), domains=domains)
    np.testing.assert_array_equal(graphs, [pairs[:2], pairs[2:]])


def test_it_is_skipped_where_no_related_items_have_content(cirp_on, shop):
    model = cirp_on(shop)
    titles = np.where(np.arange(len(model.context.corpus)) == 0, "hat", "").astype(object)
    with pytest.raises(Skip, match="nothing to train on"):
        said(model, items=replace(model.context.corpus.items, titles=titles))


@pytest.mark.parametrize(
    ("encoder", "backbone"),
    [
        ("blip", "tiny random blip, fine-tuned"),
        ("siglip2", "tiny random siglip"),
        ("sbert", "tiny random sentence"),
        ("paired", "tiny random paired"),
    ],
)
def test_other_backbones(cirp_on, encoder, backbone):
    provenance = said(cirp_on(encoder=encoder, prune_ratio=0, kept_share=1))
    assert provenance.backbone == backbone
    assert ("image" in provenance.inputs) == (encoder != "sbert") == ("text only" not in provenance.notes)


def test_the_paper_profile_holds_the_papers_settings():
    plan = make_plan(discover(), "cirp", Profile.PAPER, {})
    shared = {"learning_rate": 3e-5, "rate_decay": 0.9, "weight_decay": 0.05, "epochs": 10, "max_steps": 0}
    contrast = {"momentum": 0.995, "queue_size": 57_600, "soft_weight": 0.4, "temperature": 0.07, "max_tokens": 30}
    assert (shared | contrast | {"batch_size": 16, "layers": 6, "graph_search": True}).items() <= plan.config.items()
    assert {
        "itc_weight": 1,
        "cic_of_items": False,
        "by_strength": False,
        "prune_ratio": 0.3,
    }.items() <= plan.config.items()
    assert (shared | {"batch_size": 24, "layers": -1}).items() <= plan.prerequisites["blip-ft"].config.items()
