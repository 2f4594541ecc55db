import numpy as np
import pytest
import torch
import transformers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cirp import BlipSettings, CirpError, Encoder, FinetuneSettings, PretrainSettings, Run, Source, finetune, pretrain
from cirp.backbones.tiny import save_tiny
from cirp.settings import PAPER_CIRP
from cirp.training.data import Batches, TrainingSet

QUICK = {"epochs": 2, "batch_size": 8, "queue_size": 13, "learning_rate": 1e-3, "precision": "fp32"}


def tiny(kind="clip"):
    return Encoder(Source(kind, "tiny", "tiny", image_size=32))


def trained(catalogue, run=None, **changes):
    pretrain(encoder := tiny(), *catalogue, PretrainSettings(**QUICK | changes), run)
    return encoder


@pytest.mark.parametrize("kind", ["clip", "blip", "siglip", "sentence", "paired"])
def test_each_backbone_learns_relations_and_is_saved_and_loaded(tmp_path, catalogue, kind):
    (titles, images, _), encoder = catalogue, tiny(kind)
    pairs = np.random.default_rng(0).permutation(16).reshape(8, 2)

    def partner_rank(vectors):
        similarity = np.corrcoef(vectors)[pairs[:, 0]]
        return (similarity > similarity[np.arange(8), pairs[:, 1], None]).sum(1).mean()

    before = partner_rank(encoder.embed(titles, images))
    settings = {"layers": 1, "epochs": 40, "rate_decay": 1, "momentum": 0.5, "learning_rate": 5e-3, "max_tokens": 12}
    assert pretrain(encoder, titles, images, pairs, PretrainSettings(**QUICK | settings)) == 8
    assert partner_rank(encoder.embed(titles, images)) < before / 2
    encoder.save(tmp_path)
    new = (["a purple umbrella with a very long name", None], [None, images[0]])
    np.testing.assert_allclose(Encoder.load(tmp_path).embed(*new), encoder.embed(*new), atol=1e-6)
    assert 0 < len(encoder.tuned) < len(list(encoder.network.parameters()))


def test_pretraining_keeps_what_fine_tuning_changed_below_it(tmp_path, catalogue):
    (titles, images, pairs), encoder, untouched = catalogue, tiny(), tiny()
    finetune(encoder, titles, images, FinetuneSettings(**QUICK, layers=-1))
    pretrain(encoder, titles, images, pairs, PretrainSettings(**QUICK))
    encoder.save(tmp_path)
    np.testing.assert_allclose(Encoder.load(tmp_path).embed(titles, images), encoder.embed(titles, images), atol=1e-6)
    untouched.prepare(layers=0, max_tokens=32)
    assert encoder.lower_key("image") != untouched.lower_key("image") == trained(catalogue).lower_key("image")


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [({"gradient_checkpointing": True}, 1e-4), ({"workers": 1}, 0), ({"cache_megabytes": 100}, 1e-2)],
)
def test_savings_do_not_change_the_result(catalogue, change, tolerance):
    plain, changed = (trained(catalogue, **{"cache_megabytes": 0} | c).embed(*catalogue[:2]) for c in ({}, change))
    np.testing.assert_allclose(changed, plain, atol=tolerance)


def test_accumulating_one_batch_twice_is_one_step_on_it(catalogue):
    whole = {"batch_size": 21, "queue_size": 0, "soft_weight": 0, "rate_decay": 1}
    once, twice = trained(catalogue, **whole, epochs=2), trained(catalogue, **whole, epochs=4, accumulation=2)
    np.testing.assert_allclose(twice.embed(*catalogue[:2]), once.embed(*catalogue[:2]), atol=1e-4)


def test_an_epoch_covers_every_pair_and_processes_split_each_batch(catalogue):
    data, settings = TrainingSet.of(catalogue[0], (), catalogue[2]), PretrainSettings(**QUICK)
    readers = {"text": tiny().towers["text"].reader}
    shares = [Batches(data, readers, settings, 0, rank, 3)[step].examples for step in range(3) for rank in range(3)]
    assert sum(map(len, shares)) == 24
    assert {str(pair.tolist()) for share in shares for pair in share} == {str(p.tolist()) for p in data.examples}


def test_titles_alone_get_fewer_and_larger_batches(catalogue):
    def steps(images, **changes):
        totals, settings = set(), PretrainSettings(**QUICK | changes)
        pretrain(tiny(), catalogue[0], images, catalogue[2], settings, Run(report=lambda _, __, n: totals.add(n)))
        return totals.pop()

    assert steps(catalogue[1], text_only_steps=3) == 6
    assert steps((), text_only_steps=3, text_only_batch_factor=1) == 3
    assert steps((), text_only_steps=0, text_only_batch_factor=2) == 4


def test_a_run_logs_its_curves_and_leaves_no_checkpoint(tmp_path, catalogue):
    trained(catalogue, Run(tmp_path), checkpoint_seconds=0, precision="bf16", augment=True)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert set(events.Tags()["scalars"]) == {"loss/itc", "loss/cic", "temperature", "learning_rate"}
    assert [event.value for event in events.Scalars("learning_rate")] == pytest.approx([1e-3, 0.9e-3])
    assert [path.name for path in tmp_path.iterdir()] == ["tensorboard"]


def test_blip_takes_a_batch_of_one_and_bad_images(catalogue):
    titles, images, encoder = catalogue[0][:3], [*catalogue[1][:2], "absent.png"], tiny("blip")
    before = encoder.embed(titles, images)
    finetune(encoder, titles, images, BlipSettings(**QUICK | {"batch_size": 1}, decoder="tiny"))
    after = encoder.embed(titles, images)
    assert np.isfinite(after).all() and not np.allclose(after, before, atol=1e-3)


def test_mistakes_are_named(catalogue):
    titles, images, pairs = catalogue
    for message, call in {
        "item 16, which does not exist": lambda: pretrain(tiny(), titles, images, [[0, 16]]),
        "whole numbers": lambda: pretrain(tiny(), titles, images, [["a", "b"]]),
        "No pair joins": lambda: pretrain(tiny(), ["a", None], (), [[0, 1]]),
        "Both losses are off": lambda: pretrain(tiny(), titles, images, pairs, PretrainSettings(itc=False, cic=False)),
        "items that have both": lambda: finetune(tiny(), titles, ()),
        "need BLIP": lambda: finetune(tiny(), titles, images, BlipSettings()),
        "Lower learning_rate": lambda: trained(catalogue, learning_rate=1e30),
        "Encoder.save wrote": lambda: Encoder.load("no-such-folder"),
    }.items():
        with pytest.raises(CirpError, match=message):
            call()


def test_the_papers_settings_step_a_full_size_blip(tmp_path, catalogue):
    save_tiny("blip", tmp_path)  # for its tokeniser
    config = transformers.BlipConfig(text_config={"num_attention_heads": 12}, vision_config={"initializer_range": 0.02})
    transformers.BlipForImageTextRetrieval(config).save_pretrained(tmp_path)
    encoder = Encoder(Source("blip", str(tmp_path), projected=False))
    top, frozen = (encoder.towers["image"].stages[layer].query.weight for layer in (7, 6))
    before = top.clone(), frozen.clone()
    settings = PretrainSettings(**PAPER_CIRP | {"max_steps": 2, "workers": 0})
    pretrain(encoder, *catalogue[:2], [[0, 1]], settings)
    assert not torch.equal(top, before[0]) and torch.equal(frozen, before[1])
    vectors = encoder.embed(catalogue[0][:1], catalogue[1][:1])
    assert vectors.shape == (1, 768) and np.isfinite(vectors).all()
    (tmp_path / "model.safetensors").unlink()
