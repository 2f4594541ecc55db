"""A timm image model beside a transformers text model. New projections join them, so the pair needs training."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from timm.data import resolve_model_data_config
from timm.models import group_parameters
from torch import Tensor, nn

from cirp.errors import missing_weights
from cirp.layered.block import linear_of
from cirp.layered.readers import ImageReader, Padded
from cirp.layered.sentence import SentenceTower
from cirp.layered.tower import Normalise, Tower

JOINT_WIDTH = 256


class TimmTower(Tower):
    """It runs whole, by its own forward pass. Its layers are timm's groups for layer-wise decay."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text("utf-8"))
        model = timm.create_model(
            config["architecture"], pretrained_cfg=config["pretrained_cfg"], **config.get("model_args", {})
        )
        model.reset_classifier(0)
        if missing := model.load_state_dict(load_file(folder / "model.safetensors"), strict=False).missing_keys:
            raise missing_weights(missing)
        data = resolve_model_data_config(model)
        size, resample = data["input_size"][-1], Image.Resampling[data["interpolation"].upper()]
        reader = ImageReader(size, resample, math.floor(size / data["crop_pct"]))
        super().__init__(reader, _projection(model.head_hidden_size, seed=0))
        self.model, self.normalise = model, Normalise(data["mean"], data["std"])

    def upper(self, states: Padded) -> Tensor:
        return self.model(self.normalise(states.values))

    def _split(self, layers: int) -> Iterable[nn.Parameter]:
        groups = list(group_parameters(self.model, self.model.group_matcher(coarse=False), return_values=True).values())
        return [parameter for group in groups[-max(layers, 1) :] for parameter in group]


def load_paired(text_folder: Path, image_folder: Path) -> dict[str, Tower]:
    text = SentenceTower(text_folder)
    text.projection = _projection(text.model.config.hidden_size, seed=1)
    return {"text": text, "image": TimmTower(image_folder)}


def _projection(width: int, seed: int) -> nn.Linear:
    return linear_of(torch.randn(JOINT_WIDTH, width, generator=torch.Generator().manual_seed(seed)) / math.sqrt(width))
