"""BLIP, as transformers' retrieval model: the one with trained projections and a matching head."""

from pathlib import Path

from torch import Tensor
from transformers import BatchEncoding, BlipForImageTextRetrieval

from cirp.backbones.pretrained import TransformersBackbone
from cirp.vectors import Modality


class Blip(TransformersBackbone):
    def __init__(self, folder: Path, image_size: int) -> None:
        super().__init__(BlipForImageTextRetrieval, folder, size={"height": image_size, "width": image_size})

    def tokens(self, titles: list[str]) -> BatchEncoding:
        limit = self.token_limit(self.model.config.text_config.max_position_embeddings)
        return self.tokenizer(titles, padding=True, truncation=True, max_length=limit, return_tensors="pt")

    def patches(self, pixels: Tensor) -> Tensor:
        """The [CLS] output, and then each patch's."""
        return self.model.vision_model(pixels.to(self.device), interpolate_pos_encoding=True).last_hidden_state

    def encode_titles(self, titles: list[str]) -> Tensor:
        tokens = self.tokens(titles).to(self.device)
        return self.model.text_encoder(tokens.input_ids, tokens.attention_mask).last_hidden_state[:, 0]

    def encode_images(self, pixels: Tensor) -> Tensor:
        return self.patches(pixels)[:, 0]

    def project(self, modality: Modality, features: Tensor) -> Tensor:
        return (self.model.text_proj if modality == "text" else self.model.vision_proj)(features)

    def token_counts(self, titles: list[str]) -> list[int]:
        return self.tokens(titles).attention_mask.sum(1).tolist()

    def unlock(self, layers: int) -> None:
        text, vision = self.model.text_encoder, self.model.vision_model
        for part in (text.encoder.layer[-layers:], vision.encoder.layers[-layers:], vision.post_layernorm):
            part.requires_grad_()
        for part in (self.model.text_proj, self.model.vision_proj, self.model.itm_head):
            part.requires_grad_()
