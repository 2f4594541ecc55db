"""Each backbone, read from a saved folder, against its own library's forward pass."""

import numpy as np
import open_clip
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn.functional import normalize

from cirp import CirpError, Encoder, Source
from cirp.backbones.tiny import save_tiny


def saved(architecture, folder):
    """Fresh models have zero biases and unit gains, which would hide mistakes in their use."""
    (file,) = save_tiny(architecture, folder).glob("*.safetensors")
    random = torch.Generator().manual_seed(1)
    weights = {
        name: weight + 0.1 * torch.rand(weight.shape, generator=random) if weight.ndim == 1 else weight.clone()
        for name, weight in load_file(file).items()
    }
    save_file(weights, file)
    return str(folder)


def assert_same(encoder, modality, contents, expected):
    np.testing.assert_allclose(encoder.encode(modality, contents), normalize(expected).detach(), atol=1e-5)


def pixels_by(processor, images):
    return processor([Image.open(path) for path in images], return_tensors="pt")["pixel_values"]


def test_clip(tmp_path, catalogue):
    titles, images = [*catalogue[0], "word " * 100, "a <end_of_text> b", "漢字 &amp; é", " "], catalogue[1]
    folder = saved("clip", tmp_path)
    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    encoder = Encoder(Source("clip", folder))
    assert_same(encoder, "text", titles, model.eval().encode_text(open_clip.tokenize(titles, model.context_length)))
    assert_same(encoder, "image", images, model.encode_image(torch.stack([transform(Image.open(p)) for p in images])))


@pytest.mark.parametrize(("projected", "size"), [(True, 32), (False, 48)])
def test_blip(tmp_path, catalogue, projected, size):
    (titles, images, _), folder = catalogue, saved("blip", tmp_path)
    model = transformers.BlipForImageTextRetrieval.from_pretrained(folder)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(titles, padding=True, return_tensors="pt")
    processor = transformers.BlipImageProcessorPil.from_pretrained(folder, size={"height": size, "width": size})
    inputs = {"attention_mask": tokens.attention_mask, "use_itm_head": False, "interpolate_pos_encoding": True}
    stock = model(tokens.input_ids, pixels_by(processor, images), **inputs)
    encoder = Encoder(Source("blip", folder, image_size=size, projected=projected))
    if projected:
        similarity = encoder.encode("image", images) @ encoder.encode("text", titles).T
        np.testing.assert_allclose(similarity, stock.itm_score.detach(), atol=1e-5)
    else:
        assert_same(encoder, "text", titles, stock.question_embeds[:, 0])
        assert_same(encoder, "image", images, stock.last_hidden_state[:, 0])


def test_siglip_keeps_its_padding(tmp_path, catalogue):
    (titles, images, _), folder = catalogue, saved("siglip", tmp_path)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(
        titles, padding="max_length", return_tensors="pt"
    ).input_ids
    pixels = pixels_by(transformers.SiglipImageProcessorPil.from_pretrained(folder), images)
    stock = transformers.SiglipModel.from_pretrained(folder)(ids, pixels)
    encoder = Encoder(Source("siglip", folder))
    encoder.prepare(layers=1, max_tokens=5)
    assert_same(encoder, "text", titles, stock.text_embeds)
    assert_same(encoder, "image", images, stock.image_embeds)


def test_sentence_encoder_and_timm(tmp_path, catalogue):
    (titles, images, _), text, image = catalogue, saved("sentence", tmp_path / "a"), saved("timm", tmp_path / "b")
    model, tokenizer = transformers.AutoModel.from_pretrained(text), transformers.AutoTokenizer.from_pretrained(text)
    means = torch.cat([model(**tokenizer(title, return_tensors="pt")).last_hidden_state.mean(1) for title in titles])
    assert_same(Encoder(Source("sentence", text)), "text", titles, means)
    stock = timm.create_model(f"local-dir:{image}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(stock))
    expected = stock(torch.stack([transform(Image.open(path)) for path in images]))
    assert_same(Encoder(Source("paired", text, image, projected=False)), "image", images, expected)


@pytest.mark.parametrize("kind", ["clip", "blip", "siglip", "sentence", "timm"])
def test_a_missing_weight_raises(tmp_path, kind):
    (file,) = save_tiny(kind, tmp_path).glob("*.safetensors")
    weights = {name: weight.clone() for name, weight in load_file(file).items()}
    del weights[min(name for name in weights if name.endswith("weight"))]
    save_file(weights, file)
    with pytest.raises(CirpError, match="lack 1 of its weights"):
        Encoder(Source("paired", "tiny", str(tmp_path)) if kind == "timm" else Source(kind, str(tmp_path)))


def test_a_model_of_another_kind_is_refused(tmp_path):
    with pytest.raises(CirpError, match="type 'bert'"):
        Encoder(Source("blip", str(save_tiny("sentence", tmp_path))))


@pytest.mark.parametrize("kind", ["clip", "blip", "siglip"])
@pytest.mark.parametrize("layers", [0, 1, 2])
def test_kept_states_give_the_same_vectors(catalogue, kind, layers):
    encoder = Encoder(Source(kind, "tiny", image_size=32))
    encoder.prepare(layers, max_tokens=12)
    for modality, contents in (("text", catalogue[0]), ("image", ["absent.png", *catalogue[1]])):
        from_states = encoder.encode_states(modality, encoder.lower_states(modality, contents))
        np.testing.assert_allclose(from_states, encoder.encode(modality, contents), atol=2e-3)


def test_an_item_is_the_mean_of_what_it_has(catalogue):
    title, image, encoder = catalogue[0][0], catalogue[1][0], Encoder(Source("clip", "tiny"))
    text, picture = encoder.encode("text", [title])[0], encoder.encode("image", [image])[0]
    vectors = encoder.embed([title, title, None, title, ""], [image, None, image, "absent.png", None])
    np.testing.assert_allclose(vectors, [(text + picture) / 2, text, picture, text, 0 * text], atol=1e-6)
    with pytest.raises(CirpError, match="2 titles and 1 images"):
        encoder.embed([title, title], [image])
