"""BLIP, from transformers' retrieval model: the one with trained projections and a matching head."""

from pathlib import Path
from typing import Any

from PIL import Image
from torch import nn
from transformers import BlipForImageTextRetrieval

from cirp.layered.block import Block, split_qkv
from cirp.layered.pretrained import image_options, load_model, load_tokenizer
from cirp.layered.readers import ImageReader, TitleReader
from cirp.layered.tower import LayeredTower, Stem, Tower

MAX_TOKENS = 128


def load_blip(folder: Path, image_size: int) -> tuple[dict[str, Tower], nn.ModuleDict]:
    """The towers, and the parts that image-text matching adds. The text tower shares its weights with those."""
    model, options = load_model(BlipForImageTextRetrieval, folder, "blip"), image_options(folder)
    text, vision = model.text_encoder, model.vision_model
    towers: dict[str, Tower] = {
        "text": LayeredTower(
            TitleReader(load_tokenizer(folder), min(MAX_TOKENS, text.config.max_position_embeddings)),
            Stem(text.embeddings),
            map(_text_block, text.encoder.layer),
            "first",
            nn.Identity(),
            model.text_proj,
        ),
        "image": LayeredTower(
            ImageReader(image_size, options.get("resample", Image.Resampling.BICUBIC)),
            Stem(vision.embeddings, options["image_mean"], options["image_std"], interpolate_pos_encoding=True),
            map(_vision_block, vision.encoder.layers),
            "first",
            vision.post_layernorm,
            model.vision_proj,
        ),
    }
    return towers, nn.ModuleDict({"text_encoder": text, "head": model.itm_head})


def _text_block(layer: Any) -> Block:
    attention, after = layer.attention.self, layer.attention.output
    return Block(
        (attention.query, attention.key, attention.value),
        after.dense,
        nn.Sequential(layer.intermediate, layer.output.dense),
        (after.LayerNorm, layer.output.LayerNorm),
        attention.num_attention_heads,
        pre_norm=False,
    )


def _vision_block(layer: Any) -> Block:
    attention = layer.self_attn
    qkv = split_qkv(attention.qkv.weight, attention.qkv.bias)
    return Block(qkv, attention.projection, layer.mlp, (layer.layer_norm1, layer.layer_norm2), attention.num_heads)
