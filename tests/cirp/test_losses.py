"""The objective against Eq. 4 to 6 written out pair by pair, with each item encoded on its own."""

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy, normalize

from cirp import BlipSettings, Encoder, PretrainSettings, Source
from cirp.backbones.pixels import read_pixels
from cirp.backbones.tiny import save_tiny
from cirp.encoder import content_columns
from cirp.head import Head
from cirp.training.data import Batches, TrainingSet
from cirp.training.local import layers_objective
from cirp.training.losses import Item, Keys, Losses, View
from cirp.training.matching import matching_pairs
from cirp.training.momentum import Queue
from cirp.training.networks import HeadShift
from cirp.training.objective import Objective

SOFT = 0.3
PAIRS = np.array([[0, 1], [1, 2], [3, 0], [4, 5], [1, 0]])


def objective_and_batch(encoder, titles, images, groups, settings):
    data = TrainingSet.of(content_columns(titles, images), np.array(groups))
    return layers_objective(encoder, data, settings, 0), Batches(data, encoder.backbone.transform, settings, 0).of_step(
        0
    )


def test_without_momentum_contrast_is_open_clips_loss():
    from open_clip import ClipLoss

    vectors = normalize(torch.randn(4, 5, 8, generator=torch.Generator().manual_seed(0)), dim=2)
    views = [View(n, x, x, Keys(n, x)) for n, x in zip(torch.arange(20).view(4, 5), vectors, strict=True)]
    losses, i, j = Losses(torch.tensor(0.1), soft_weight=0), Item(*views[:2]), Item(*views[2:])
    torch.testing.assert_close(losses.itc(i).mean(), ClipLoss()(*vectors[:2], torch.tensor(10.0)))
    x_i, x_j = normalize(vectors[:2].mean(0)), normalize(vectors[2:].mean(0))
    torch.testing.assert_close(losses.cic_of_items(i, j).mean(), 2 * ClipLoss()(x_i, x_j, torch.tensor(10.0)))


@pytest.mark.parametrize(
    ("pictured", "itc", "cic"),
    [(range(6), True, True), ((), True, True), ((1, 3), True, True), ((1, 3), True, False), ((1, 3), False, True)],
)
def test_value_and_gradient(catalogue, pictured, itc, cic):
    torch.manual_seed(0)
    titles, images = catalogue[0][:6], [catalogue[1][item] if item in pictured else None for item in range(6)]
    encoder, settings = Encoder(Source("clip", "tiny")), PretrainSettings(layers=1, itc=itc, cic=cic, queue_size=64)
    objective, batch = objective_and_batch(encoder, titles, images, PAIRS, settings)
    for weight in objective.momentum.weights.values():
        weight += 0.02 * torch.randn_like(weight)
    older = normalize(torch.randn(2, 3, 32), dim=2)
    for queue, keys in zip(objective.queues, older, strict=False):
        queue.push(Keys(torch.tensor([100, 101, 102]), keys))

    def vector(network, content):
        model = network.backbone.model
        if content in titles:
            return model.encode_text(network.backbone.tokenizer([content]), normalize=True)[0]
        return model.encode_image(read_pixels(network.backbone.transform, [content])[0][None], normalize=True)[0]

    shown = {"t": titles, "v": [image or title for title, image in zip(titles, images, strict=True)]}
    online = {content: vector(objective.network, content) for content in {*shown["t"], *shown["v"]}}
    slow = {content: vector(objective.momentum.network, content) for content in online}

    def direction(pair, seeker, sought):
        """Each of the two is a view, "v" or "t", and a side of the pair."""
        query, target = (shown[view][pair[side]] for view, side in (seeker, sought))
        names = [shown[sought[0]][item] for item in PAIRS[:, sought[1]]]
        names = [name for name in names if name != query or name == target]
        keys = torch.cat([torch.stack([slow[name] for name in names]), older[int(sought[0] == "v" and any(images))]])
        truth = torch.tensor([name == target for name in names] + [False] * 3) / names.count(target)
        soft = 1 if query == target else SOFT
        labels = (1 - soft) * truth + soft * (keys @ slow[query] / objective.temperature.detach()).softmax(0)
        return cross_entropy(keys @ online[query] / objective.temperature, labels)

    v_i, t_i, v_j, t_j = ("v", 0), ("t", 0), ("v", 1), ("t", 1)
    contrasts = itc * [(v_i, t_i), (v_j, t_j)] + cic * [(v_i, t_j), (t_i, v_j)]
    expected = sum(direction(pair, a, b) + direction(pair, b, a) for pair in PAIRS for a, b in contrasts)
    expected, loss = expected / 2 / len(PAIRS), sum(objective(batch, SOFT).values())

    torch.testing.assert_close(loss, expected)
    weights = [weight for weight in objective.parameters() if weight.requires_grad]
    gradients = (torch.autograd.grad(each, weights, materialize_grads=True) for each in (loss, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_head_is_held_only_on_items_with_one_modality():
    data = TrainingSet.of(content_columns(["hat", "coat"], ["hat.png", None]), np.array([[0, 1]]))
    data.vectors = {"text": np.eye(2, dtype="f4"), "image": np.eye(2, dtype="f4")[:1]}
    network = HeadShift(Head(dict.fromkeys(data.vectors, np.zeros(2)), {}), data.vectors)
    network.text = network.image = torch.eye(2)
    with torch.no_grad():
        for shift in network.shifts.values():
            shift += torch.tensor([[0, 1], [-1, 0]])  # turns every vector by 45 degrees
    settings = PretrainSettings(hold=3)
    losses = Objective(network, data, settings)(Batches(data, None, settings, 0).of_step(0), SOFT)
    assert losses["hold"].item() == pytest.approx(3 * (1 - 0.5**0.5))


def test_the_momentum_encoder_shares_what_is_frozen_and_averages_the_rest(catalogue):
    settings = PretrainSettings(layers=1, momentum=0.75)
    objective, _ = objective_and_batch(Encoder(Source("clip", "tiny")), *catalogue, settings)
    before = {name: weight.detach().clone() for name, weight in objective.network.named_parameters()}
    with torch.no_grad():
        for weight in objective.parameters():
            weight += weight.requires_grad
    objective.after_update()
    for name, weight in objective.network.named_parameters():
        slow = objective.momentum.network.get_parameter(name)
        assert (slow is weight) != weight.requires_grad
        torch.testing.assert_close(slow, before[name] + 0.25 * weight.requires_grad)
    assert objective.temperature == 0.5


@pytest.mark.parametrize("size", [0, 1, 7])
def test_the_queue_holds_the_latest_keys_whatever_the_batch(size):
    queue, pushed = Queue(size, 1, torch.zeros(())), 0
    for count in np.random.default_rng(size).integers(0, 12, 30):
        numbers = torch.arange(pushed, pushed := pushed + int(count))
        queue.push(Keys(numbers, numbers[:, None].float()))
        keys = queue.after(Keys(torch.tensor([-1]), torch.tensor([[-1.0]])))
        assert sorted(keys.numbers.tolist()) == [-1, *range(max(0, pushed - size), pushed)]
        assert keys.vectors[:, 0].tolist() == keys.numbers.tolist()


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
    objective, batch = objective_and_batch(encoder, titles, images, [[0], [1]], BlipSettings(decoder=str(decoder)))
    losses = objective(batch, 0)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(titles, padding=True, return_tensors="pt")
    ids, mask = tokens.input_ids, tokens.attention_mask
    pixels = torch.stack(read_pixels(encoder.backbone.transform, images))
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
