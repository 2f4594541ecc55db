from dataclasses import replace

import numpy as np
import pytest

import cirp.pruning
from bench.runs.experiment import model_of
from cirp import Encoder
from methods import Profile, Relations, Skip
from methods.plan import make_plan
from methods.registry import discover


@pytest.fixture(scope="module")
def cirp_on(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def model(dataset="demo", profile="smoke", **settings):
        return model_of("cirp", dataset, profile=profile, overrides={"cirp": settings}, cache_dir=cache)

    return model


def said(model, **changed):
    """What the model records, after training on its corpus with some fields changed."""
    if changed:
        corpus = replace(model.context.corpus, **changed)
        model.context = replace(model.context, corpus=corpus, _folder_name="-".join(changed))
    model.embed(model.context.corpus.items[:8])
    return model.context.provenance


def test_it_starts_from_the_fine_tuned_encoder(cirp_on):
    off = cirp_on(itc=False, cic=False)
    items = off.context.corpus.items
    tuned = off.context.of("clip-ft").embed(items).vectors
    np.testing.assert_array_equal(off.embed(items).vectors, tuned)
    np.testing.assert_allclose(cirp_on(learning_rate=1e-12).embed(items).vectors, tuned, atol=1e-5)
    assert not np.allclose(off.context.of("clip").embed(items).vectors, tuned, atol=1e-4)
    assert off.context.provenance.inputs == ["text", "image"]


def test_without_images_it_says_so(cirp_on, shop):
    provenance = said(cirp_on(shop))
    assert provenance.inputs == ["text", "relations"]
    assert provenance.notes == ["starts from frozen clip: no titled images to fine-tune on", "text only"]


def test_variants_reuse_the_graph_model_and_the_frozen_layers(cirp_on, monkeypatch):
    said(cirp_on(prune_ratio=0.5))
    monkeypatch.delattr(cirp.pruning, "score_edges")
    monkeypatch.delattr(Encoder, "lower_states")
    variants = [{"prune_ratio": 0}, {"prune_ratio": 0.9, "itc": False}, {"prune_ratio": 0.9, "pruning": "random"}]
    whole, learned, random = (said(cirp_on(**variant)).details["training_pairs"] for variant in variants)
    assert learned == random == pytest.approx(whole / 10, rel=0.15)


def test_each_dataset_of_a_joint_corpus_is_pruned_on_its_own(cirp_on, monkeypatch):
    model, graphs = cirp_on(), []
    pairs = np.array([[0, 1], [1, 2], [100, 101], [100, 102]])
    domains = (np.arange(len(model.context.corpus)) >= 100).astype(int)
    monkeypatch.setattr(cirp.pruning, "score_edges", lambda edges, *_: graphs.append(edges) or (np.zeros(2), None))
    said(model, relations=Relations(pairs, np.ones(4)), domains=domains)
    np.testing.assert_array_equal(graphs, [pairs[:2], pairs[2:]])


def test_it_is_skipped_where_no_related_items_have_content(cirp_on, shop):
    model = cirp_on(shop)
    titles = np.where(np.arange(len(model.context.corpus)) == 0, "hat", "").astype(object)
    with pytest.raises(Skip, match="nothing to train on"):
        said(model, items=replace(model.context.corpus.items, titles=titles))


def test_a_bounded_run_trains_on_what_its_cache_holds(cirp_on, monkeypatch, shop):
    monkeypatch.setattr(Encoder, "state_megabytes", lambda *_: 1)
    provenance = said(cirp_on(shop, cache_megabytes=21, prune_ratio=0))
    assert "trained on the 20 most related items" in provenance.notes[1]
    assert provenance.details["training_pairs"] <= 20 * 19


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
    provenance = said(cirp_on(encoder=encoder))
    assert provenance.backbone == backbone
    assert ("image" in provenance.inputs) == (encoder != "sbert") == ("text only" not in provenance.notes)


def test_the_paper_profile_holds_the_papers_settings():
    plan = make_plan(discover(), "cirp", Profile.PAPER, {})
    shared = {"learning_rate": 3e-5, "rate_decay": 0.9, "weight_decay": 0.05, "epochs": 10, "max_steps": 0}
    contrast = {"momentum": 0.995, "queue_size": 57_600, "soft_weight": 0.4, "temperature": 0.07, "max_tokens": 30}
    assert (shared | contrast | {"batch_size": 16, "layers": 6, "graph_search": True}).items() <= plan.config.items()
    assert (shared | {"batch_size": 24, "layers": -1}).items() <= plan.prerequisites["blip-ft"].config.items()
