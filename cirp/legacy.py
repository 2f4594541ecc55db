"""Reads the weights that version 0.1 saved. It named them after layers of its own, and pooled every sentence model by
the mean."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from cirp.backbones.backbone import Backbone
from cirp.errors import CirpError
from cirp.sources import Source

WEIGHTS_FILE = "tuned.safetensors"

# Old prefixes to the library's, first match first. Stage 0 was a tower's embeddings, and stage N its layer N - 1.
PREFIXES = {
    "clip": {
        "text.stages.0.embed.tokens": "model.text.token_embedding",
        "text.stages.0.embed.positions": "model.text.positional_embedding",
        "text.stages": "model.text.transformer.resblocks",
        "text.head": "model.text.ln_final",
        "text.projection.weight": "model.text.text_projection",
        "image.stages.0.embed.first": "model.visual.class_embedding",
        "image.stages.0.embed.positions": "model.visual.positional_embedding",
        "image.stages.0.embed.patches": "model.visual.conv1",
        "image.stages.0.embed.norm": "model.visual.ln_pre",
        "image.stages": "model.visual.transformer.resblocks",
        "image.head": "model.visual.ln_post",
        "image.projection.weight": "model.visual.proj",
    },
    "blip": {
        "text.stages.0.embed": "model.text_encoder.embeddings",
        "text.stages": "model.text_encoder.encoder.layer",
        "text.projection": "model.text_proj",
        "image.stages.0.embed": "model.vision_model.embeddings",
        "image.stages": "model.vision_model.encoder.layers",
        "image.head": "model.vision_model.post_layernorm",
        "image.projection": "model.vision_proj",
    },
    "siglip": {
        "text.stages.0.embed": "model.text_model.embeddings",
        "text.stages": "model.text_model.encoder.layers",
        "text.head": "model.text_model.final_layer_norm",
        "text.projection": "model.text_model.head",
        "image.stages.0.embed": "model.vision_model.embeddings",
        "image.stages": "model.vision_model.encoder.layers",
        "image.head.0": "model.vision_model.post_layernorm",
        "image.head.1": "model.vision_model.head",
    },
    "sentence": {"text.model": "model.0.model"},
    "paired": {
        "text.model": "model.0.model",
        "image.model": "image_model",
        "text.projection.weight": "projections.text",
        "image.projection.weight": "projections.image",
    },
}

ATTENTION = ("query", "key", "value")
PARTS = (*(f"{part}." for part in ATTENTION), "out.", "norm1.", "norm2.", "mlp.0.", "mlp.1.")
OPEN_CLIP = (*["attn.in_proj_"] * 3, "attn.out_proj.", "ln_1.", "ln_2.")
BLIP_VISION = (*["self_attn.qkv."] * 3, "self_attn.projection.", "layer_norm1.", "layer_norm2.")
SIGLIP = (*(f"self_attn.{part}_proj." for part in ("q", "k", "v", "out")), "layer_norm1.", "layer_norm2.")
BERT = (*(f"attention.self.{part}." for part in ATTENTION), "attention.output.dense.", "attention.output.LayerNorm.")
BERT += ("output.LayerNorm.", "intermediate.", "output.dense.")
LAYERS = {"clip": (OPEN_CLIP, OPEN_CLIP), "blip": (BERT, BLIP_VISION), "siglip": (SIGLIP, SIGLIP)}
"""The library's names for `PARTS`, in a text layer and in an image layer."""


@torch.no_grad()
def load_old_weights(backbone: Backbone, source: Source, folder: Path) -> None:
    if source.kind in ("sentence", "paired"):
        backbone.model = _mean_pooled(backbone.model)
    for name, weight in load_file(folder / WEIGHTS_FILE).items():
        try:
            _place_of(name, backbone, source.kind, weight).copy_(weight)
        except AttributeError, StopIteration, RuntimeError:
            raise CirpError(
                f"The saved weights do not fit {source.label}. Give the source they were tuned from."
            ) from None


def _place_of(old: str, backbone: Backbone, kind: str, weight: Tensor) -> Tensor:
    """The library's weight, or the part of it, that had this name."""
    name, first_part = old, ""
    if layer := re.fullmatch(r"(text|image)\.stages\.([1-9]\d*)\.((\w+).*)", old):
        tower, stage, rest, first_part = layer.groups()
        for part, theirs in zip(PARTS, LAYERS[kind][tower == "image"], strict=False):
            if rest.startswith(part):
                rest = theirs + rest.removeprefix(part)
                break
        name = f"{PREFIXES[kind][f'{tower}.stages']}.{int(stage) - 1}.{rest}"
    else:
        prefix = next(prefix for prefix in PREFIXES[kind] if old.startswith(prefix))
        name = PREFIXES[kind][prefix] + old.removeprefix(prefix)
    place: Tensor = backbone.get_parameter(name)
    if first_part in ATTENTION and len(place) != len(weight):  # the library keeps all three in one
        return place.chunk(3)[ATTENTION.index(first_part)]
    return place.T if kind == "clip" and old.endswith(".projection.weight") else place


def _mean_pooled(model: Any) -> Any:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling

    pooling = Pooling(model[0].get_embedding_dimension(), "mean")
    return SentenceTransformer(modules=[model[0], pooling], device="cpu").eval()
