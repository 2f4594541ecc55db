"""CLIP, from open_clip's model, tokeniser and files."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import open_clip
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from cirp.errors import CirpError, missing_weights
from cirp.layered.block import Block, linear_of, split_qkv
from cirp.layered.readers import ImageReader, TitleReader
from cirp.layered.tower import LayeredTower, Stem, Tower

KNOWN_OPTIONS = {
    "vision_cfg": {"image_size", "layers", "width", "patch_size", "head_width", "mlp_ratio"},
    "text_cfg": {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"},
}
"""Any other option changes the forward pass in a way that `Block` does not follow."""

simple_tokenizer = cache(open_clip.SimpleTokenizer)


@dataclass(frozen=True)
class ClipTitleReader(TitleReader):
    def tokenize(self, titles: list[str]) -> list[list[int]]:
        # Attention is causal and the end token, which has the highest id, is pooled: what follows it has no effect.
        return [ids[: ids.argmax() + 1].tolist() for ids in self.tokenizer(titles, self.max_tokens)]


class TokenEmbedding(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tokens, self.positions = model.token_embedding, model.positional_embedding

    def forward(self, ids: Tensor) -> Tensor:
        return self.tokens(ids) + self.positions[: ids.shape[1]]


class PatchEmbedding(nn.Module):
    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.patches, self.norm = visual.conv1, visual.ln_pre
        self.first, self.positions = visual.class_embedding, visual.positional_embedding

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self.patches(pixels).flatten(2).transpose(1, 2)
        return self.norm(torch.cat([self.first.expand(len(pixels), 1, -1), patches], dim=1) + self.positions)


def load_clip(folder: Path) -> dict[str, Tower]:
    config = json.loads((folder / "open_clip_config.json").read_text("utf-8"))
    architecture, preprocess = config["model_cfg"], config.get("preprocess_cfg", {})
    foreign = sorted(key for part, known in KNOWN_OPTIONS.items() for key in architecture[part].keys() - known)
    if foreign or not isinstance(architecture["vision_cfg"]["layers"], int):
        uses = ", ".join(foreign) or "a ResNet"
        raise CirpError(f"This open_clip model uses {uses}. Choose a plain ViT, such as OpenAI's or LAION's.")
    with torch.device("meta"):
        model = open_clip.CLIP(**architecture)
    weights = {name: weight.float() for name, weight in load_file(folder / "open_clip_model.safetensors").items()}
    if missing := model.load_state_dict(weights, strict=False, assign=True).missing_keys:
        raise missing_weights(missing)
    visual, size = model.visual, model.visual.image_size[0]
    resample = Image.Resampling[preprocess.get("interpolation", "bicubic").upper()]
    mean = preprocess.get("mean", open_clip.OPENAI_DATASET_MEAN)
    std = preprocess.get("std", open_clip.OPENAI_DATASET_STD)
    return {
        "text": LayeredTower(
            ClipTitleReader(simple_tokenizer(), model.context_length),
            Stem(TokenEmbedding(model)),
            [_block(layer, causal=True) for layer in model.transformer.resblocks],
            "last",
            model.ln_final,
            linear_of(model.text_projection.T),
        ),
        "image": LayeredTower(
            ImageReader(size, resample, None if preprocess.get("resize_mode") == "squash" else size),
            Stem(PatchEmbedding(visual), mean, std),
            [_block(layer, causal=False) for layer in visual.transformer.resblocks],
            "first",
            visual.ln_post,
            linear_of(visual.proj.T),
        ),
    }


def _block(layer: Any, causal: bool) -> Block:
    qkv = split_qkv(layer.attn.in_proj_weight, layer.attn.in_proj_bias)
    return Block(qkv, layer.attn.out_proj, layer.mlp, (layer.ln_1, layer.ln_2), layer.attn.num_heads, causal=causal)
