"""Each backbone, read from a saved folder, against its own library's documented use."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open_clip
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from torch.nn.functional import normalize, scaled_dot_product_attention

from cirp import CirpError, Source
from cirp.backbones.loading import load_backbone
from cirp.backbones.tiny import save_tiny
from cirp.devices import processor_has
from cirp.inference import encode
from cirp.kernels import arithmetic

NEEDS_INT8 = pytest.mark.skipif(not processor_has("avx512_bf16", "avx512_vnni"), reason="the processor has no int8")
CONVNEXT = {"timm_model_name": "test_convnext", "timm_pool": "", "image_size": 32}
RESNET = {"layers": [1, 1, 1, 1], "width": 8, "patch_size": None, "image_size": 32}


def assert_same(backbone, modality, contents, expected):
    np.testing.assert_allclose(encode(backbone, modality, contents), normalize(expected).detach(), atol=1e-5)


def pixels_by(processor, images):
    return processor([Image.open(path) for path in images], return_tensors="pt")["pixel_values"]


def weights_of(folder):
    (file,) = folder.glob("*.safetensors")
    weights = {name: weight.clone() for name, weight in load_file(file).items()}
    file.unlink()
    return file, weights


@pytest.mark.parametrize(
    ("vision", "text"),
    [({}, {}), (RESNET, {}), (CONVNEXT, {"no_causal_mask": True, "pool_type": "last"})],
    ids=["vit", "resnet", "convnext, with a text tower that reads its padding"],
)
def test_clip(tmp_path, catalogue, vision, text):
    titles, images = [*catalogue[0], "word " * 100, "a <end_of_text> b", "漢字 &amp; é", " "], catalogue[1]
    config = json.loads((save_tiny("clip", tmp_path) / "open_clip_config.json").read_text())
    config["model_cfg"]["vision_cfg"] |= vision
    config["model_cfg"]["text_cfg"] |= text
    (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config["model_cfg"]).state_dict(), tmp_path / "open_clip_model.safetensors")

    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{tmp_path}")
    clip = load_backbone(Source("clip", str(tmp_path)))
    assert_same(clip, "text", titles, model.eval().encode_text(open_clip.tokenize(titles, model.context_length)))
    assert_same(clip, "image", images, model.encode_image(torch.stack([transform(Image.open(p)) for p in images])))


@pytest.mark.parametrize(("projected", "size"), [(True, 32), (False, 48)])
def test_blip(tmp_path, catalogue, projected, size):
    (titles, images, _), folder = catalogue, save_tiny("blip", tmp_path)
    model = transformers.BlipForImageTextRetrieval.from_pretrained(folder)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(titles, padding=True, return_tensors="pt")
    processor = transformers.BlipImageProcessor.from_pretrained(folder, size={"height": size, "width": size})
    inputs = {"attention_mask": tokens.attention_mask, "use_itm_head": False, "interpolate_pos_encoding": True}
    stock = model(tokens.input_ids, pixels_by(processor, images), **inputs)
    blip = load_backbone(Source("blip", str(folder), image_size=size, projected=projected))
    if projected:
        similarity = encode(blip, "image", images) @ encode(blip, "text", titles).T
        np.testing.assert_allclose(similarity, stock.itm_score.detach(), atol=1e-5)
    else:
        assert_same(blip, "text", titles, stock.question_embeds[:, 0])
        assert_same(blip, "image", images, stock.last_hidden_state[:, 0])


def test_siglip_keeps_its_padding(tmp_path, catalogue):
    (titles, images, _), folder = catalogue, save_tiny("siglip", tmp_path)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(titles, padding="max_length", return_tensors="pt")
    pixels = pixels_by(transformers.SiglipImageProcessor.from_pretrained(folder), images)
    stock = transformers.SiglipModel.from_pretrained(folder)(tokens.input_ids, pixels)
    siglip = load_backbone(Source("siglip", str(folder)))
    siglip.max_tokens = 5
    assert_same(siglip, "text", titles, stock.text_embeds)
    assert_same(siglip, "image", images, stock.image_embeds)


def test_a_plain_text_encoder_is_mean_pooled_and_timm_is_itself(tmp_path, catalogue):
    (titles, images, _), text, image = catalogue, save_tiny("sentence", tmp_path), save_tiny("timm", tmp_path / "b")
    model, tokenizer = transformers.AutoModel.from_pretrained(text), transformers.AutoTokenizer.from_pretrained(text)
    means = torch.cat([model(**tokenizer(title, return_tensors="pt")).last_hidden_state.mean(1) for title in titles])
    assert_same(load_backbone(Source("sentence", str(text))), "text", titles, means)
    stock = timm.create_model(f"local-dir:{image}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(stock))
    expected = stock(torch.stack([transform(Image.open(path)) for path in images]))
    paired = load_backbone(Source("paired", str(text), str(image)))
    assert_same(paired, "image", images, expected @ paired.projections["image"].T)


def test_a_sentence_model_keeps_its_pooling_prompt_and_dense_layer(tmp_path, catalogue):
    titles, plain = catalogue[0], save_tiny("sentence", tmp_path / "plain")
    modules = [Transformer(str(plain)), Pooling(32, "cls"), dense := Dense(32, 8)]
    declared = SentenceTransformer(modules=modules, device="cpu", prompts={"shop": "a "}, default_prompt_name="shop")
    declared.save(str(tmp_path / "declared"), create_model_card=False)
    tokens = transformers.AutoTokenizer.from_pretrained(plain)([f"a {title}" for title in titles], padding=True)
    first = transformers.AutoModel.from_pretrained(plain)(**tokens.convert_to_tensors("pt")).last_hidden_state[:, 0]
    backbone = load_backbone(Source("sentence", str(tmp_path / "declared")))
    assert_same(backbone, "text", titles, dense.linear(first).tanh())


def test_t5_runs_its_encoder(tmp_path):
    folder = save_tiny("sentence", tmp_path)  # for its tokeniser
    t5 = transformers.T5Model(transformers.T5Config(vocab_size=80, d_model=16, d_ff=16, num_layers=1, num_heads=2))
    t5.eval().save_pretrained(folder)
    ids = transformers.AutoTokenizer.from_pretrained(folder)("red hat", return_tensors="pt").input_ids
    expected = t5.encoder(ids).last_hidden_state.mean(1)
    assert_same(load_backbone(Source("sentence", str(folder))), "text", ["red hat"], expected)


@pytest.mark.parametrize("kind", ["clip", "blip", "siglip", "sentence", "timm"])
def test_a_missing_weight_is_refused_by_name(tmp_path, kind):
    file, weights = weights_of(save_tiny(kind, tmp_path))
    del weights[lost := min(name for name in weights if name.endswith("weight"))]
    save_file(weights, file)
    with pytest.raises(CirpError, match=lost):
        load_backbone(Source("paired", "tiny", str(tmp_path)) if kind == "timm" else Source(kind, str(tmp_path)))


def test_a_model_of_another_kind_is_refused(tmp_path):
    with pytest.raises(CirpError, match="type 'bert'"):
        load_backbone(Source("blip", str(save_tiny("sentence", tmp_path))))


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("kind", ["clip", "blip", "sentence"])
def test_a_bin_file_is_read_for_its_weights_alone(tmp_path, kind):
    file = tmp_path / ("open_clip_pytorch_model.bin" if kind == "clip" else "pytorch_model.bin")
    torch.save(weights_of(save_tiny(kind, tmp_path))[1], file)
    ours, expected = (encode(load_backbone(Source(kind, model)), "text", ["hat"]) for model in (str(tmp_path), "tiny"))
    np.testing.assert_array_equal(ours, expected)
    file.write_bytes(pickle.dumps(Toucher(tmp_path / "ran"), protocol=2))
    with pytest.raises(CirpError, match="does not run"):
        load_backbone(Source(kind, str(tmp_path)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "precision", "furthest"),
    [(kind, "bf16", 0.05) for kind in ("clip", "blip", "sentence")]
    + [pytest.param(kind, "int8", 0.08, marks=NEEDS_INT8) for kind in ("clip", "siglip", "sentence")],
)
def test_in_less_precision_a_vector_is_near_fp32s_and_does_not_depend_on_its_batch(
    catalogue, kind, precision, furthest
):
    titles, backbone = catalogue[0], load_backbone(Source(kind, "tiny"))
    together, exact = encode(backbone, "text", titles, precision), encode(backbone, "text", titles)
    alone = np.concatenate([encode(backbone, "text", [title], precision) for title in titles])
    assert np.linalg.norm(together - alone, axis=1).max() < 1e-3
    assert 1e-4 < np.linalg.norm(together - exact, axis=1).max() < furthest
    assert np.array_equal(together, encode(backbone, "text", titles, "bf16")) == (precision == "bf16")


def test_int8_leaves_images_in_bf16(catalogue):
    images, backbone = [str(path) for path in catalogue[1][:4]], load_backbone(Source("siglip", "tiny"))
    assert np.array_equal(encode(backbone, "image", images, "int8"), encode(backbone, "image", images, "bf16"))


@NEEDS_INT8
def test_an_int8_layer_keeps_a_faint_token_beside_a_huge_one():
    torch.manual_seed(0)
    layer, tokens = torch.nn.Linear(64, 96, bias=False), torch.randn(1, 3, 64) * torch.tensor([[1e-3], [1e3], [0]])
    with torch.no_grad(), arithmetic(torch.device("cpu"), "int8", {}):
        rough = layer(tokens)
    exact = layer(tokens).detach()
    assert ((rough - exact).norm(dim=-1) <= 0.02 * exact.norm(dim=-1)).all()


@pytest.mark.parametrize("kind", ["clip", "blip", "siglip"])
def test_images_in_bf16_are_near_fp32s(catalogue, kind):
    images, backbone = [str(path) for path in catalogue[1][:12]], load_backbone(Source(kind, "tiny"))
    apart = np.linalg.norm(encode(backbone, "image", images, "bf16") - encode(backbone, "image", images), axis=1)
    assert 1e-4 < apart.max() < 0.08


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": 0.1}, {"is_causal": True}, {"attn_mask": torch.eye(5) > 0}, {"attn_mask": 3 * torch.eye(5)}],
)
def test_attention_in_bf16_is_torchs(options):
    inputs = torch.randn(3, 2, 4, 5, 8, generator=torch.Generator().manual_seed(0))
    with arithmetic(torch.device("cpu"), "bf16", {}):
        rough = scaled_dot_product_attention(*inputs.bfloat16(), **options)
    np.testing.assert_allclose(rough.float(), scaled_dot_product_attention(*inputs, **options), atol=0.05)


def test_int8_is_refused_where_the_processor_lacks_it(monkeypatch):
    monkeypatch.setattr("cirp.kernels.processor_has", lambda *_: False)
    with pytest.raises(CirpError, match="Choose bf16 or fp32"):
        encode(load_backbone(Source("clip", "tiny")), "text", ["tea"], "int8")


def test_encoding_leaves_torch_its_threads(catalogue):
    before = torch.get_num_threads()
    encode(load_backbone(Source("clip", "tiny")), "text", catalogue[0])
    with ThreadPoolExecutor(1) as pool:
        assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == before
