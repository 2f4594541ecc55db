from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bench
import cirp.backbones.loading
import cirp.encoder
from bench.runs.experiment import model_of
from cirp.backbones.tiny import save_tiny
from cirp.devices import processor_has
from methods import Skip, UserError
from methods.semantic.frozen import Clip, Siglip2


def smoke_model(method, cache, dataset="demo", **overrides):
    return model_of(method, dataset, profile="smoke", overrides=overrides, cache_dir=cache)


@pytest.fixture(scope="module")
def tmp_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("method", ["clip", "sbert", "clip-ft"])
def test_known_content_needs_no_model(tmp_cache, monkeypatch, method):
    model = smoke_model(method, tmp_cache)
    items = model.context.corpus.items[:30]
    first = model.embed(items).vectors
    monkeypatch.delattr(cirp.encoder, "Encoder")
    monkeypatch.delattr(cirp.backbones.loading, "load_backbone")
    again = smoke_model(method, tmp_cache)
    np.testing.assert_array_equal(again.embed(items[::-3]).vectors, first[::-3])
    titles = again.embed(replace(items, images=np.full(30, "", dtype=object))).vectors
    np.testing.assert_allclose(np.linalg.norm(titles[items.titles != ""], axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("method", ["clip", "clip-ft"])
def test_a_bad_image_is_counted_and_the_title_stands_in(tmp_cache, method):
    model = smoke_model(method, tmp_cache)
    (tmp_cache / "bad.jpg").write_text("not an image")
    items = model.context.corpus.items[np.array([0, 0, 0])]
    items.titles[:], items.images[:], items.image_digests[:] = ["hat", "hat", ""], str(tmp_cache / "bad.jpg"), "bad"
    items.images[0] = ""
    embeddings = model.embed(items)
    np.testing.assert_array_equal(embeddings.vectors[0], embeddings.vectors[1])
    assert embeddings.missing.tolist() == [False, False, True]
    assert "2 of 2 images are damaged" in model.context.provenance.notes[0]


def test_an_image_that_is_unreadable_for_a_moment_is_not_cached_as_damaged(tmp_path, tmp_cache):
    model = smoke_model("clip", tmp_cache)
    items = model.context.corpus.items[np.flatnonzero(model.context.corpus.items.images)[:1]]
    whole = Path(items.images[0]).read_bytes()
    items.titles[0], items.images[0], items.image_digests[0] = "", str(tmp_path / "away.jpg"), "away"
    with pytest.raises(UserError, match=r"away\.jpg cannot be read"):
        model.embed(items)
    (tmp_path / "away.jpg").write_bytes(whole)
    assert model.embed(items).present.all()


def test_the_precision_is_in_the_key_and_on_the_row(tmp_cache):
    models = {name: smoke_model("clip", tmp_cache, clip={"precision": name}) for name in ("bf16", "fp32")}
    rough, exact = (model.embed(model.context.corpus.items[:5]).vectors for model in models.values())
    assert 1e-4 < np.abs(rough - exact).max() < 0.05
    assert [model.context.provenance.details["precision"] for model in models.values()] == list(models)
    automatic = smoke_model("clip", tmp_cache).method
    assert automatic.resolve("bf16") != automatic.resolve("fp32")


def test_a_local_folder_is_used_and_shown_by_its_name(tmp_cache):
    local = smoke_model("sbert", tmp_cache, sbert={"model": str(save_tiny("sentence", tmp_cache / "mine"))})
    items = local.context.corpus.items[:5]
    np.testing.assert_array_equal(local.embed(items).vectors, smoke_model("sbert", tmp_cache).embed(items).vectors)
    assert local.context.provenance.backbone == "mine"


@pytest.mark.parametrize(("method", "setting"), [("blip", "model"), ("blip-ft", "decoder")])
def test_weights_that_cannot_be_had_skip_the_method(tmp_cache, method, setting):
    model = smoke_model(method, tmp_cache, **{method: {setting: str(tmp_cache / "absent")}})
    with pytest.raises(Skip, match="no model folder 'absent'"):
        model.method.resolve("fp32")


@pytest.mark.parametrize("method", ["clip-ft", "blip-ft"])
def test_fine_tuning_needs_images(tmp_cache, shop, method):
    model = smoke_model(method, tmp_cache, shop)
    with pytest.raises(Skip, match="needs image"):
        model.embed(model.context.corpus.items)


def test_fine_tuning_aligns_titles_with_their_images(tmp_cache):
    def accuracy(model):
        items = model.context.corpus.items
        items = items[np.flatnonzero((items.titles != "") & (items.images != ""))]
        blank = np.full(len(items), "", dtype=object)
        titles, images = (model.embed(replace(items, **{name: blank})).vectors for name in ("images", "titles"))
        similarity = titles @ images.T
        return (similarity < similarity.diagonal()[:, None]).mean()

    longer = {"epochs": 12, "max_steps": 0, "learning_rate": 1e-3, "batch_size": 32}
    tuned = smoke_model("clip-ft", tmp_cache, **{"clip-ft": longer})
    assert accuracy(tuned) > accuracy(tuned.context.of("clip")) + 0.1


def test_clip_matches_the_reference_on_food(real_data, tmp_cache):
    (row,) = bench.run("clip", "food", settings="warm", data_dir=real_data, out=tmp_cache).to_dict("records")
    scores = [row[metric] for metric in ("recall@10", "ndcg@10", "recall@20", "ndcg@20")]
    assert scores == pytest.approx([0.2823, 0.1938, 0.3423, 0.2089], abs=0.001)


@pytest.mark.parametrize(
    ("method", "settings", "native", "expected"),
    [
        (Siglip2, {}, "int8", "int8"),
        (Siglip2, {}, "bf16", "bf16"),
        (Siglip2, {"model": "another/model"}, "int8", "bf16"),
        (Siglip2, {"precision": "fp32"}, "int8", "fp32"),
        (Clip, {}, "int8", "bf16"),
        (Clip, {"precision": "int8"}, "fp32", "int8"),
    ],
)
def test_int8_is_a_default_only_where_it_was_measured(method, settings, native, expected):
    assert method(method.Config(**settings)).precision(native) == expected


@pytest.mark.parametrize("method", ["clip-whitened", "blend", "blend-dense", "cirp"])
@pytest.mark.parametrize(("precision", "shown"), [("bf16", "bf16"), ("int8", "int8 titles, bf16 images")])
def test_a_row_shows_the_precision_of_the_encoder_that_it_builds_on(tmp_cache, method, precision, shown):
    if precision == "int8" and not processor_has("avx512_bf16", "avx512_vnni"):
        pytest.skip("the processor has no int8")
    model = smoke_model(method, tmp_cache, clip={"precision": precision})
    model.embed(model.context.corpus.items[:5])
    assert model.context.provenance.details["precision"] == shown
