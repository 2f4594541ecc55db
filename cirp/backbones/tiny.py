"""Tiny random models, written in each library's own format so that the real loaders read them."""

import json
import string
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors.torch import save_file

from cirp.sources import TINY, Layout, fetch

WIDTH, LAYERS, HEADS, PIXELS, PATCH, TOKENS = 32, 2, 2, 32, 16, 32
SHAPE: dict[str, Any] = {
    "hidden_size": WIDTH,
    "intermediate_size": 2 * WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "initializer_range": 0.2,  # at the usual 0.02, so narrow a model gives every input nearly the same vector
}
SYMBOLS = string.ascii_lowercase + string.digits
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *SYMBOLS, *(f"##{s}" for s in SYMBOLS), "[DEC]", "[ENC]"]
TEXT = SHAPE | {"vocab_size": len(VOCABULARY), "max_position_embeddings": TOKENS, "pad_token_id": 0}
TEXT |= {"bos_token_id": VOCABULARY.index("[DEC]"), "eos_token_id": VOCABULARY.index("[SEP]")}
VISION = SHAPE | {"image_size": PIXELS, "patch_size": PATCH}


@contextmanager
def model_folder(model: str, layout: Layout, architecture: str) -> Iterator[Path]:
    """The folder to load `model` from. For `tiny`, it lasts as long as the block."""
    if model != TINY:
        yield fetch(model, layout)
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield save_tiny(architecture, Path(scratch))


def save_tiny(architecture: str, folder: Path) -> Path:
    """Write `clip`, `timm`, `blip`, `blip-decoder`, `siglip` or `sentence`, always with the same weights."""
    folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if architecture == "clip":
            _save_clip(folder)
        elif architecture == "timm":
            _save_timm(folder)
        else:
            from cirp.backbones.pretrained import quietly

            with quietly():
                _save_transformers(architecture, folder)
    return folder


def _save_clip(folder: Path) -> None:
    import open_clip

    shape = {"width": WIDTH, "layers": LAYERS}
    config = {
        "embed_dim": WIDTH,
        "quick_gelu": True,
        "vision_cfg": shape | {"image_size": PIXELS, "patch_size": PATCH, "head_width": WIDTH // HEADS},
        "text_cfg": shape | {"context_length": TOKENS, "vocab_size": 49_408, "heads": HEADS},
    }
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))


def _save_timm(folder: Path) -> None:
    import timm

    model = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, PIXELS, PIXELS)})
    save_file(model.state_dict(), folder / "model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": model.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))


def _save_transformers(architecture: str, folder: Path) -> None:
    import transformers

    if architecture == "sentence":
        model = transformers.BertModel(transformers.BertConfig(**TEXT))
    elif architecture == "siglip":
        model = transformers.SiglipModel(transformers.SiglipConfig(text_config=TEXT, vision_config=VISION))
    else:
        config = transformers.BlipConfig(text_config=TEXT, vision_config=VISION, image_text_hidden_size=WIDTH // 2)
        name = {"blip": "BlipForImageTextRetrieval", "blip-decoder": "BlipForConditionalGeneration"}[architecture]
        model = getattr(transformers, name)(config)
    # Not save_pretrained, which writes nothing in any process of a group but the first.
    model.config.to_json_file(folder / "config.json")
    save_file({name: weight.clone() for name, weight in model.state_dict().items()}, folder / "model.safetensors")
    vocabulary = {token: number for number, token in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=TOKENS).save_pretrained(folder)
    images = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": {"height": PIXELS, "width": PIXELS}}
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
