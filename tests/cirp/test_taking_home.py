"""A saved encoder gives the same vectors with the stock libraries alone, as docs/cirp.md says."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from torch.nn.functional import normalize

from cirp import CirpError, Encoder, PretrainSettings, Source, finetune, pretrain
from cirp.backbones.tiny import save_tiny

LAYERS = PretrainSettings(layers=1, epochs=2, learning_rate=1e-2, max_tokens=4)


@pytest.mark.parametrize("settings", [LAYERS, None], ids=["layers", "heads alone"])
def test_the_manuals_code_for_open_clip(tmp_path, catalogue, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    shutil.copy(catalogue[1][0], "grinder.jpg")
    encoder = Encoder(Source("clip", str(save_tiny("clip", tmp_path / "clip"))))
    finetune(encoder, *catalogue[:2])
    pretrain(encoder, *catalogue, settings)
    pretrain(encoder, catalogue[0], (), catalogue[2])
    encoder.save("my-encoder")
    manual = (Path(__file__).parents[2] / "docs" / "cirp.md").read_text()
    Path("home.py").write_text(code := re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    assert "import cirp" not in code
    expected = encoder.embed(["burr grinder"], ["grinder.jpg"])
    np.testing.assert_allclose(runpy.run_path("home.py")["vectors"], expected, atol=1e-4)


@torch.no_grad()
def test_sentence_transformers_and_timm(tmp_path, catalogue):
    (titles, images, _), encoder, path = catalogue, Encoder(Source("paired", "tiny", "tiny")), tmp_path / "backbone"
    with torch.enable_grad():
        pretrain(encoder, *catalogue, LAYERS)
    encoder.save(tmp_path)
    projections = load_file(path / "projections.safetensors")
    model = timm.create_model(f"local-dir:{path}/image_model", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    t = SentenceTransformer(str(path), device="cpu").encode(titles, convert_to_tensor=True) @ projections["text"].T
    v = model(torch.stack([transform(Image.open(image)) for image in images])) @ projections["image"].T
    np.testing.assert_allclose((normalize(t) + normalize(v)) / 2, encoder.embed(titles, images), atol=1e-5)


def test_a_head_is_refused_on_another_kind_or_revision(tmp_path, monkeypatch):
    monkeypatch.setattr(Source, "revision", lambda _: "first")
    Encoder(Source("clip", "tiny")).save(tmp_path)
    with pytest.raises(CirpError, match="do not fit tiny random sentence"):
        Encoder.load(tmp_path, source=Source("sentence", "tiny"))
    monkeypatch.setattr(Source, "revision", lambda _: "second")
    with pytest.raises(CirpError, match="at revision first"):
        Encoder.load(tmp_path)
