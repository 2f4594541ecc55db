from dataclasses import replace

import numpy as np
import pytest

import bench
import cirp.encoder
from bench.runs.setup import make_setup
from bench.runs.task import Task
from cirp.backbones.tiny import save_tiny
from methods import Skip


def context_of(method, cache, dataset="demo", **overrides):
    setup = make_setup(profile="smoke", overrides=overrides)
    (spec,) = setup.specs([dataset])
    return Task(replace(setup, cache_dir=cache), spec, method).context(lambda *_: None)


@pytest.mark.parametrize("method", ["clip", "sbert", "clip-ft"])
def test_known_content_needs_no_model(tmp_path, monkeypatch, method):
    context = context_of(method, tmp_path)
    items = context.corpus.items[:30]
    first = context.embed(items).vectors
    monkeypatch.delattr(cirp.encoder, "Encoder")
    again = context_of(method, tmp_path)
    np.testing.assert_array_equal(again.embed(items[::-3]).vectors, first[::-3])
    titles = again.embed(replace(items, images=np.full(30, "", dtype=object))).vectors
    np.testing.assert_allclose(np.linalg.norm(titles[items.titles != ""], axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("method", ["clip", "clip-ft"])
def test_a_bad_image_is_counted_and_the_title_stands_in(tmp_path, method):
    context = context_of(method, tmp_path)
    (tmp_path / "bad.jpg").write_text("not an image")
    items = context.corpus.items[np.array([0, 0, 0])]
    items.titles[:], items.images[:], items.image_digests[:] = ["hat", "hat", ""], str(tmp_path / "bad.jpg"), "bad"
    items.images[0] = ""
    embeddings = context.embed(items)
    np.testing.assert_array_equal(embeddings.vectors[0], embeddings.vectors[1])
    assert embeddings.missing.tolist() == [False, False, True]
    assert "2 of 2 images are damaged" in context.provenance.notes[0]


def test_a_local_folder_is_used_and_shown_by_its_name(tmp_path):
    local = context_of("sbert", tmp_path, sbert={"model": str(save_tiny("sentence", tmp_path / "mine"))})
    items = local.corpus.items[:5]
    np.testing.assert_array_equal(local.embed(items).vectors, context_of("sbert", tmp_path).embed(items).vectors)
    assert local.provenance.backbone == "mine"


@pytest.mark.parametrize(("method", "setting"), [("blip", "model"), ("blip-ft", "decoder")])
def test_weights_that_cannot_be_had_skip_the_method(tmp_path, method, setting):
    context = context_of(method, tmp_path, **{method: {setting: str(tmp_path / "absent")}})
    with pytest.raises(Skip, match="no model folder 'absent'"):
        context.plan.method.check_ready()


@pytest.mark.parametrize("method", ["clip-ft", "blip-ft"])
def test_fine_tuning_needs_images(tmp_path, shop, method):
    context = context_of(method, tmp_path, shop)
    with pytest.raises(Skip, match="needs image"):
        context.embed(context.corpus.items)


def test_fine_tuning_aligns_titles_with_their_images(tmp_path):
    def accuracy(context):
        items = context.corpus.items
        items = items[np.flatnonzero((items.titles != "") & (items.images != ""))]
        blank = np.full(len(items), "", dtype=object)
        titles, images = (context.embed(replace(items, **{name: blank})).vectors for name in ("images", "titles"))
        similarity = titles @ images.T
        return (similarity < similarity.diagonal()[:, None]).mean()

    longer = {"epochs": 12, "max_steps": 0, "learning_rate": 1e-3, "batch_size": 32}
    tuned = context_of("clip-ft", tmp_path, **{"clip-ft": longer})
    assert accuracy(tuned) > accuracy(tuned.of("clip")) + 0.1


def test_clip_matches_the_reference_on_food(real_data, tmp_path):
    (row,) = bench.run("clip", "food", settings="warm", data_dir=real_data, out=tmp_path).to_dict("records")
    scores = [row[metric] for metric in ("recall@10", "ndcg@10", "recall@20", "ndcg@20")]
    assert scores == pytest.approx([0.2823, 0.1938, 0.3423, 0.2089], abs=0.001)
