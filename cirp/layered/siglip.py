"""SigLIP and the fixed-resolution SigLIP 2 models, from transformers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from PIL import Image
from torch import nn
from transformers import SiglipModel

from cirp.layered.block import Block
from cirp.layered.pretrained import image_options, load_model, load_tokenizer
from cirp.layered.readers import ImageReader, TitleReader
from cirp.layered.tower import LayeredTower, Stem, Tower


@dataclass(frozen=True)
class SiglipTitleReader(TitleReader):
    """SigLIP learned from lower-case text, attends to its padding and pools the last position of it."""

    fixed_length: ClassVar[bool] = True

    def tokenize(self, titles: list[str]) -> list[list[int]]:
        lowered = [title.lower() for title in titles]
        return self.tokenizer(lowered, truncation=True, padding="max_length", max_length=self.max_tokens)["input_ids"]


def load_siglip(folder: Path) -> dict[str, Tower]:
    model, options = load_model(SiglipModel, folder, "siglip"), image_options(folder)
    text, vision = model.text_model, model.vision_model
    return {
        "text": LayeredTower(
            SiglipTitleReader(load_tokenizer(folder), text.config.max_position_embeddings),
            Stem(text.embeddings),
            map(_block, text.encoder.layers),
            "last",
            text.final_layer_norm,
            text.head,
        ),
        "image": LayeredTower(
            ImageReader(vision.config.image_size, options.get("resample", Image.Resampling.BICUBIC)),
            Stem(vision.embeddings, options["image_mean"], options["image_std"]),
            map(_block, vision.encoder.layers),
            "head",
            nn.Sequential(vision.post_layernorm, vision.head),
            nn.Identity(),
        ),
    }


def _block(layer: Any) -> Block:
    attention = layer.self_attn
    qkv = (attention.q_proj, attention.k_proj, attention.v_proj)
    return Block(qkv, attention.out_proj, layer.mlp, (layer.layer_norm1, layer.layer_norm2), attention.num_heads)
