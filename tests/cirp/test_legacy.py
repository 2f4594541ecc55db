"""Folders that version 0.1 saved.

That version made the fixture: it set every weight of a tiny encoder to `seeded`, saved and loaded it, and embedded
`TITLES` and `pictures`. The fixture has its cirp.json, its weights' names and shapes, and each vector's start.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from cirp import CirpError, Encoder, Source
from cirp.backbones.tiny import save_tiny

SAVED = json.loads(Path(__file__).with_name("saved_by_0_1.json").read_text())
TITLES = ["red hat", "a big woollen coat with a very long name", "shoe"]


def seeded(name, shape):
    noise = 0.2 * np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape).astype(np.float32)
    return noise + (len(shape) == 1 and name.endswith("weight"))


def pictures(folder):
    y, x = np.mgrid[:32, :32]
    for n in range(3):
        Image.fromarray((np.stack([x * (n + 3), y * (7 - n), x * y], -1) % 256).astype(np.uint8)).save(
            folder / f"{n}.png"
        )
    return [str(folder / f"{n}.png") for n in range(3)]


def old_folder(kind, folder):
    (folder / "cirp.json").write_text(json.dumps(SAVED[kind]["config"]))
    save_file(
        {name: seeded(name, shape) for name, shape in SAVED[kind]["shapes"].items()}, folder / "tuned.safetensors"
    )
    return folder


@pytest.mark.parametrize("kind", SAVED)
def test_it_gives_the_vectors_that_it_gave(tmp_path, kind):
    encoder, contents = Encoder.load(old_folder(kind, tmp_path)), {"text": TITLES, "image": pictures(tmp_path)}
    vectors = np.concatenate([encoder.encode(modality, contents[modality]) for modality in encoder.source.modalities])
    np.testing.assert_allclose(vectors[:, :8], SAVED[kind]["vectors"], atol=3e-5)


def test_a_sentence_model_stays_mean_pooled_also_when_saved_again(tmp_path):
    modules = [Transformer(str(save_tiny("sentence", tmp_path / "plain"))), Pooling(32, "cls")]
    SentenceTransformer(modules=modules, device="cpu").save(str(tmp_path / "cls"), create_model_card=False)
    Encoder.load(old_folder("sentence", tmp_path), source=Source("sentence", str(tmp_path / "cls"))).save(tmp_path)
    np.testing.assert_allclose(Encoder.load(tmp_path).embed(TITLES)[:, :8], SAVED["sentence"]["vectors"], atol=3e-5)


def test_another_source_is_refused(tmp_path):
    with pytest.raises(CirpError, match="do not fit tiny random siglip"):
        Encoder.load(old_folder("blip", tmp_path), source=Source("siglip", "tiny"))
