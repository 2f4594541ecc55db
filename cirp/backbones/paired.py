"""A timm image model beside a sentence model. New projections join them, so the pair needs training."""

import math
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file, save_file
from timm.data import create_transform, resolve_model_data_config
from timm.models import group_parameters, save_for_hf
from torch import Tensor, nn

from cirp.backbones.sentence import Sentence
from cirp.sources import IMAGE_FOLDER
from cirp.vectors import Modality

JOINT_WIDTH = 256
PROJECTIONS_FILE = "projections.safetensors"


class Paired(Sentence):
    def __init__(self, text_folder: Path, image_folder: Path) -> None:
        super().__init__(text_folder)
        self.image_model = timm.create_model(f"local-dir:{image_folder}", pretrained=True)
        self.image_model.reset_classifier(0)  # with `num_classes=0`, timm would overlook absent weights
        self.transform = create_transform(**resolve_model_data_config(self.image_model))
        text = _random_projection(self.model.get_embedding_dimension(), seed=1)
        image = _random_projection(self.image_model.head_hidden_size, seed=0)
        self.projections = nn.ParameterDict({"text": text, "image": image})
        if (text_folder / PROJECTIONS_FILE).is_file():
            self.projections.load_state_dict(load_file(text_folder / PROJECTIONS_FILE))

    def encode_images(self, pixels: Tensor) -> Tensor:
        return self.image_model(pixels)

    def project(self, modality: Modality, features: Tensor) -> Tensor:
        return features @ self.projections[modality].T

    def unlock(self, layers: int) -> None:
        """A timm model's layers are its groups for layer-wise decay."""
        super().unlock(layers)
        self.projections.requires_grad_()
        groups = group_parameters(self.image_model, self.image_model.group_matcher(coarse=False), return_values=True)
        for group in list(groups.values())[-layers:]:
            for weight in group:
                weight.requires_grad_()

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_for_hf(self.image_model, folder / IMAGE_FOLDER, safe_serialization=True)
        save_file(self.projections.state_dict(), folder / PROJECTIONS_FILE)


def _random_projection(width: int, seed: int) -> nn.Parameter:
    random = torch.Generator().manual_seed(seed)
    return nn.Parameter(torch.randn(JOINT_WIDTH, width, generator=random) / math.sqrt(width))
