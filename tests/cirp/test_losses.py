"""The objective against a transcription of Eq. 4 to 6 that encodes each item on its own, term by term."""

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import normalize

from cirp import BlipSettings, Encoder, PretrainSettings, Source
from cirp.backbones.tiny import save_tiny
from cirp.layered.readers import Padded
from cirp.training.contrast import Keyed
from cirp.training.data import Batches, TrainingSet
from cirp.training.loop import make_accelerator
from cirp.training.matching import matching_pairs
from cirp.training.momentum import Queue
from cirp.training.objective import Objective

SOFT = 0.3
PAIRS = np.array([[0, 1], [1, 2], [3, 0], [4, 5], [1, 0]])


def objective_and_batch(encoder, data, settings):
    encoder.prepare(settings.layers, settings.max_tokens)
    readers = {modality: tower.reader for modality, tower in encoder.towers.items()}
    return Objective(encoder, data, settings, 0, make_accelerator(cpu=True)), Batches(data, readers, settings, 0, 0, 1)[
        0
    ]


def vector(tower, content):
    """By the full last layer, not by the shortcut that training takes."""
    states = tower.sequence(tower.lower(Padded.of(tower.reader.read([content]))))[0]
    return normalize(tower.projection(states[-1 if tower.pooling == "last" else 0]), dim=0)


@pytest.mark.parametrize(("itc", "cic"), [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("pictured", [range(6), (), (1, 3)], ids=["images", "text only", "some images"])
def test_value_and_gradient(catalogue, itc, cic, pictured):
    torch.manual_seed(0)
    titles, images = catalogue[0][:6], [catalogue[1][item] if item in pictured else None for item in range(6)]
    encoder = Encoder(Source("clip", "tiny"))
    encoder.network.double()
    settings = PretrainSettings(layers=1, itc=itc, cic=cic, precision="fp32", queue_size=64)
    data = TrainingSet.of(titles, images, PAIRS)
    objective, batch = objective_and_batch(encoder, data, settings)
    for weight in objective.momentum.weights.values():
        weight += 0.02 * torch.randn_like(weight)
    older = {modality: normalize(torch.randn(3, 32, dtype=torch.double)) for modality in objective.queues}
    for modality, queue in objective.queues.items():
        queue.push(Keyed(torch.tensor([100, 101, 102]), older[modality]))
        queue.push(Keyed(torch.tensor([data.numbers(modality)[0]]), older[modality][:1]))  # stale: it must not count

    t = [("text", title) for title in titles]
    v = [("image", image) if image else t[item] for item, image in enumerate(images)]
    online = {view: vector(objective.towers[view[0]], view[1]) for view in {*t, *v}}
    slow = {view: vector(objective.momentum.towers[view[0]], view[1]) for view in online}

    def direction(query, target, spared):
        names = [view for view in slow if view[0] == target[0] and (view != spared or view == target)]
        keys = torch.cat([torch.stack([slow[name] for name in names]), older[target[0]]])
        soft = 1 if query == target else SOFT
        labels = soft * (keys @ slow[query] / objective.temperature.detach()).softmax(0)
        labels[names.index(target)] += 1 - soft
        return -(labels * (keys @ online[query] / objective.temperature).log_softmax(0)).sum()

    expected = 0
    for i, j in PAIRS:
        if itc:
            expected += (direction(v[i], t[i], t[j]) + direction(t[i], v[i], v[j])) / 2  # Contrast(v_i, t_i)
            expected += (direction(v[j], t[j], t[i]) + direction(t[j], v[j], v[i])) / 2  # Contrast(v_j, t_j)
        if cic:
            expected += (direction(v[i], t[j], t[i]) + direction(t[j], v[i], v[j])) / 2  # Contrast(v_i, t_j)
            expected += (direction(t[i], v[j], v[i]) + direction(v[j], t[i], t[j])) / 2  # Contrast(t_i, v_j)
    expected, loss = expected / len(PAIRS), sum(objective(batch, SOFT).values())

    torch.testing.assert_close(loss, expected)
    weights = [weight for weight in objective.parameters() if weight.requires_grad]
    torch.testing.assert_close(*(torch.autograd.grad(x, weights, materialize_grads=True) for x in (loss, expected)))


def test_the_momentum_towers_share_what_is_frozen_and_average_the_rest(catalogue):
    data = TrainingSet.of(*catalogue)
    objective, _ = objective_and_batch(Encoder(Source("clip", "tiny")), data, PretrainSettings(momentum=0.75))
    before = {name: weight.detach().clone() for name, weight in objective.towers.named_parameters()}
    with torch.no_grad():
        for weight in objective.parameters():
            weight += weight.requires_grad
    objective.after_update()
    for name, weight in objective.towers.named_parameters():
        slow = objective.momentum.towers.get_parameter(name)
        assert (slow is weight) != weight.requires_grad
        torch.testing.assert_close(slow, before[name] + 0.25 * weight.requires_grad)
    assert objective.temperature == 0.5


@pytest.mark.parametrize("size", [0, 1, 7])
def test_the_queue_holds_the_latest_keys_whatever_the_batch(size):
    queue, pushed = Queue(size, 1, torch.zeros(())), 0
    for count in np.random.default_rng(size).integers(0, 12, 30):
        numbers = torch.arange(pushed, pushed := pushed + int(count))
        queue.push(Keyed(numbers, numbers[:, None].float()))
        assert sorted(queue.keys.numbers.tolist()) == list(range(max(0, pushed - size), pushed))
        assert queue.keys.vectors[:, 0].tolist() == queue.keys.numbers.tolist()


def test_hard_negatives_follow_the_softmax_and_are_never_true_matches():
    logits, random = torch.tensor([[9.0, 0, 1], [0, 9, 0], [2, 0, 9]]), np.random.default_rng(0)
    drawn = torch.stack([matching_pairs(logits, torch.eye(3, dtype=torch.bool), random) for _ in range(2_000)])
    assert (drawn[:, 3:, 0] != drawn[:, 3:, 1]).all()
    assert (drawn[:, 3, 1] == 2).numpy().mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)
    assert (drawn[:, 6, 0] == 2).numpy().mean() == pytest.approx(1 / (1 + np.exp(-2)), abs=0.03)
    assert matching_pairs(torch.ones(1, 1), torch.ones(1, 1, dtype=torch.bool), random).tolist() == [[0, 0]]


def test_matching_and_captioning_equal_the_stock_models(tmp_path, catalogue):
    titles, images = catalogue[0][:2], catalogue[1][:2]  # with two items, each is the other's negative
    folder, decoder = save_tiny("blip", tmp_path / "a"), save_tiny("blip-decoder", tmp_path / "b")
    encoder = Encoder(Source("blip", str(folder), image_size=32))
    data = TrainingSet.of(titles, images, np.array([[0], [1]]))
    objective, batch = objective_and_batch(encoder, data, BlipSettings(decoder=str(decoder), precision="fp32"))
    losses = objective(batch, 0)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(titles, padding=True, return_tensors="pt")
    ids, mask = tokens.input_ids, tokens.attention_mask
    pixels = torch.stack(encoder.towers["image"].reader.read(images)) / 127.5 - 1
    text, image = [0, 1, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1]
    ids[:, 0] = tokenizer.convert_tokens_to_ids("[ENC]")
    model = transformers.BlipForImageTextRetrieval.from_pretrained(folder)
    stock = model(ids[text], pixels[image], attention_mask=mask[text])
    itm = torch.nn.functional.cross_entropy(stock.itm_score, torch.tensor([1, 1, 0, 0, 0, 0]))
    ids[:, 0] = tokenizer.convert_tokens_to_ids("[DEC]")
    captioner = transformers.BlipForConditionalGeneration.from_pretrained(decoder).text_decoder
    captioner.label_smoothing = 0.1
    labels = ids.masked_fill(mask == 0, -100)
    lm = captioner(ids, mask, encoder_hidden_states=stock.last_hidden_state[:2], labels=labels).loss
    torch.testing.assert_close((losses["itm"], losses["lm"]), (itm, lm), atol=1e-4, rtol=1e-4)
