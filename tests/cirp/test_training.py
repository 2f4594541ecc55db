import numpy as np
import pytest
import torch
import transformers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cirp import BlipSettings, CirpError, Encoder, FinetuneSettings, PretrainSettings, Run, Source, finetune, pretrain
from cirp.backbones.tiny import save_tiny
from cirp.encoder import content_columns
from cirp.head import Head
from cirp.settings import PAPER_CIRP
from cirp.training.data import Batches, TrainingSet
from cirp.training.networks import HeadShift

QUICK = {"layers": 1, "epochs": 2, "batch_size": 8, "queue_size": 13, "learning_rate": 1e-3, "precision": "fp32"}
LONG = QUICK | {"epochs": 40, "rate_decay": 1, "momentum": 0.5, "learning_rate": 5e-3, "max_tokens": 12}
COUPLES = np.random.default_rng(0).permutation(16).reshape(8, 2)
GPUS = torch.cuda.device_count()


def tiny(kind="clip", device="cpu"):
    return Encoder(Source(kind, "tiny", "tiny", image_size=32), device)


def trained(catalogue, run=None, kind="clip", **changes):
    pretrain(encoder := tiny(kind), *catalogue, PretrainSettings(**QUICK | changes), run)
    return encoder


def assert_learns(encoder, catalogue, **changes):
    def partner_rank():
        similarity = np.corrcoef(encoder.embed(*catalogue[:2]))[COUPLES[:, 0]]
        return (similarity > similarity[np.arange(8), COUPLES[:, 1], None]).sum(1).mean()

    before = partner_rank()
    assert pretrain(encoder, *catalogue[:2], COUPLES, PretrainSettings(**LONG | changes)) == 8
    assert partner_rank() < before / 2


@pytest.mark.parametrize("kind", ["clip", "blip", "siglip", "sentence", "paired"])
def test_each_backbone_learns_relations_and_is_saved_and_loaded(tmp_path, catalogue, kind):
    encoder = tiny(kind)
    before = {name: weight.clone() for name, weight in encoder.backbone.state_dict().items()}
    assert_learns(encoder, catalogue)
    changed = [name for name, weight in encoder.backbone.state_dict().items() if not weight.equal(before[name])]
    assert changed and not any(".0.attn" in name or "embed" in name or "running" in name for name in changed)
    encoder.save(tmp_path)
    new = (["a purple umbrella with a very long name", None], [None, catalogue[1][0]])
    np.testing.assert_allclose(Encoder.load(tmp_path).embed(*new), encoder.embed(*new), atol=1e-6)


@pytest.mark.parametrize("layers", [0, 1])
def test_training_in_bf16_learns(catalogue, layers):
    assert_learns(tiny(), catalogue, layers=layers, precision="bf16")


@pytest.mark.skipif(not GPUS, reason="needs a GPU")
@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("layers", [0, 1])
def test_training_stays_on_the_gpu_that_was_named(catalogue, layers, precision):
    encoder = tiny(device=(last := torch.device("cuda", GPUS - 1)))
    np.testing.assert_allclose(encoder.embed(*catalogue[:2]), tiny().embed(*catalogue[:2]), atol=5e-3)
    for gpu in range(GPUS):
        torch.cuda.reset_peak_memory_stats(gpu)
    others = [torch.cuda.memory_allocated(gpu) for gpu in range(GPUS - 1)]
    assert_learns(encoder, catalogue, layers=layers, precision=precision)
    assert encoder.backbone.device == last
    assert [torch.cuda.max_memory_allocated(gpu) for gpu in range(GPUS - 1)] == others


@pytest.mark.skipif(not GPUS, reason="needs a GPU")
def test_blips_three_losses_on_a_gpu_match_the_cpu(catalogue):
    encoders = tiny("blip"), tiny("blip", "cuda")
    for encoder in encoders:
        finetune(encoder, *catalogue[:2], BlipSettings(**QUICK, decoder="tiny"))
    np.testing.assert_allclose(*(encoder.embed(*catalogue[:2]) for encoder in encoders), atol=2e-2)


def test_each_training_keeps_what_the_earlier_ones_made(tmp_path, catalogue):
    (titles, images, pairs), encoder = catalogue, tiny()
    finetune(encoder, titles, images, FinetuneSettings(**QUICK | {"layers": -1}))
    finetune(encoder, titles, images)
    before = encoder.embed(titles, images)
    encoder.save(tmp_path)
    encoder = Encoder.load(tmp_path)
    pretrain(encoder, titles, images, pairs, PretrainSettings(**QUICK | {"learning_rate": 1e-12}))
    encoder.save(tmp_path)
    np.testing.assert_allclose(Encoder.load(tmp_path).embed(titles, images), before, atol=1e-4)


def test_a_head_starts_whitened_and_encodes_each_content_once(tmp_path, catalogue, monkeypatch):
    (titles, images, pairs), encoder, seen = catalogue, tiny(), []
    frozen, encode = encoder.encode("text", titles), encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda *asked: seen.extend(asked[1]) or encode(*asked))
    pretrain(encoder, titles, images, pairs[:3], PretrainSettings(learning_rate=1e-12))
    assert sorted(seen) == sorted(titles + images)

    left, spreads, _ = np.linalg.svd(frozen - frozen.mean(0), full_matrices=False)
    variances = spreads**2 / 16
    whitened = left * spreads * (variances + 0.1 * variances.sum() / 32) ** -0.25
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    encoder.save(tmp_path)
    vectors = Encoder.load(tmp_path).embed(titles)
    np.testing.assert_allclose(vectors @ vectors.T, whitened @ whitened.T, atol=1e-4)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cirp.json", "heads.safetensors"]


def test_a_head_folds_into_one_matrix():
    vectors = np.random.default_rng(0).normal(size=(20, 4)).astype("f4") * np.float32([1, 2, 3, 4])
    start = Head.untrained({"text": vectors}, earlier=[])
    network = HeadShift(start, {"text": (inputs := start("text", vectors))})
    torch.nn.init.normal_(network.shifts["text"], generator=torch.Generator().manual_seed(0))
    expected = network("text", torch.from_numpy(inputs)).detach()
    np.testing.assert_allclose(network.head()("text", vectors), expected, atol=1e-5)


def test_an_item_is_the_mean_of_what_it_has(catalogue, damaged):
    title, image, encoder = catalogue[0][0], catalogue[1][0], trained(catalogue, layers=0)
    text, picture = encoder.encode("text", [title])[0], encoder.encode("image", [image])[0]
    vectors = encoder.embed([title, title, None, title, ""], [image, None, image, damaged, None])
    np.testing.assert_allclose(vectors, [(text + picture) / 2, text, picture, text, 0 * text], atol=1e-5)


@pytest.mark.parametrize(("kind", "change"), [("sentence", {"gradient_checkpointing": True}), ("clip", {"workers": 1})])
def test_savings_do_not_change_the_result(catalogue, kind, change):
    plain, changed = (trained(catalogue, kind=kind, **each).embed(*catalogue[:2]) for each in ({}, change))
    np.testing.assert_allclose(changed, plain, atol=1e-5)


def test_accumulating_one_batch_twice_is_one_step_on_it(catalogue):
    whole = {"batch_size": 21, "queue_size": 0, "soft_weight": 0, "rate_decay": 1}
    once, twice = trained(catalogue, **whole, epochs=2), trained(catalogue, **whole, epochs=4, accumulation=2)
    np.testing.assert_allclose(twice.embed(*catalogue[:2]), once.embed(*catalogue[:2]), atol=1e-4)


def test_an_epoch_covers_every_pair_and_processes_split_each_batch(catalogue):
    data, settings = TrainingSet.of(content_columns(catalogue[0], ()), catalogue[2]), PretrainSettings(**QUICK)
    shares = [Batches(data, None, settings, 0, rank, 3).of_step(step).shown for step in range(3) for rank in range(3)]
    assert sum(map(len, shares)) == 24
    assert {str(pair.tolist()) for share in shares for pair in share} == {str(p.tolist()) for p in data.examples}


def test_pairs_are_drawn_by_their_weights():
    pairs, weights = np.array([[0, 1], [0, 3], [2, 1]]), np.array([3, 100, 1])  # item 3 has no content
    data = TrainingSet.of(content_columns(["a", "b", "c", None], ()), pairs, weights)
    batches = Batches(data, None, PretrainSettings(layers=1), 0)
    firsts = torch.cat([batches.of_step(step).shown[:, 0, 0] for step in range(600)])
    assert (firsts == 0).numpy().mean() == pytest.approx(0.75, abs=0.04)


def test_layers_have_defaults_of_their_own():
    assert PretrainSettings(layers=2).learning_rate < PretrainSettings().learning_rate / 10
    assert PretrainSettings(layers=2, learning_rate=0.5).learning_rate == 0.5


def test_a_run_logs_its_curves_and_leaves_no_checkpoint(tmp_path, catalogue):
    trained(catalogue, Run(tmp_path), checkpoint_seconds=0, augment=True)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert set(events.Tags()["scalars"]) == {"loss/itc", "loss/cic", "temperature", "learning_rate"}
    assert [event.value for event in events.Scalars("learning_rate")] == pytest.approx([1e-3, 0.9e-3])
    assert [path.name for path in tmp_path.iterdir()] == ["tensorboard"]


def test_blip_takes_a_batch_of_one_and_damaged_images(catalogue, damaged):
    titles, images, encoder = catalogue[0][:3], [*catalogue[1][:2], damaged], tiny("blip")
    before, settings = encoder.embed(titles, images), QUICK | {"batch_size": 1, "gradient_checkpointing": True}
    finetune(encoder, titles, images, BlipSettings(**settings, decoder="tiny"))
    after = encoder.embed(titles, images)
    assert np.isfinite(after).all() and not np.allclose(after, before, atol=1e-3)


def test_mistakes_are_named(catalogue):
    (titles, images, pairs), encoder = catalogue, tiny()
    for message, call in {
        "item 16, which does not exist": lambda: pretrain(encoder, titles, images, [[0, 16]]),
        "whole numbers": lambda: pretrain(encoder, titles, images, [["a", "b"]]),
        "each of the 1 pairs": lambda: pretrain(encoder, titles, images, [[0, 1]], weights=[0]),
        "No pair joins": lambda: pretrain(encoder, ["a", None], (), [[0, 1]]),
        "Both losses are off": lambda: pretrain(encoder, titles, images, pairs, PretrainSettings(itc=False, cic=False)),
        "items that have both": lambda: finetune(encoder, titles, ()),
        "need BLIP": lambda: finetune(encoder, titles, images, BlipSettings()),
        "2 titles and 1 images": lambda: encoder.embed(titles[:2], images[:1]),
        "Lower learning_rate": lambda: trained(catalogue, learning_rate=1e30),
        "Encoder.save wrote": lambda: Encoder.load("no-such-folder"),
        "Leave `projected` on": lambda: Source("clip", projected=False),
    }.items():
        with pytest.raises(CirpError, match=message):
            call()


def test_the_papers_settings_step_a_full_size_blip(tmp_path, catalogue):
    save_tiny("blip", tmp_path)  # for its tokeniser
    config = transformers.BlipConfig(text_config={"num_attention_heads": 12}, vision_config={"initializer_range": 0.02})
    transformers.BlipForImageTextRetrieval(config).save_pretrained(tmp_path)
    encoder = Encoder(Source("blip", str(tmp_path), projected=False))
    top, frozen = (encoder.backbone.model.vision_model.encoder.layers[n].self_attn.qkv.weight for n in (6, 5))
    before = top.clone(), frozen.clone()
    pretrain(encoder, *catalogue[:2], [[0, 1]], PretrainSettings(**PAPER_CIRP | {"max_steps": 2, "workers": 0}))
    assert (top - before[0]).abs().max() > 2e-5 and torch.equal(frozen, before[1])
    vectors = encoder.embed(catalogue[0][:1], catalogue[1][:1])
    assert vectors.shape == (1, 768) and np.isfinite(vectors).all()
    (tmp_path / "model.safetensors").unlink()
