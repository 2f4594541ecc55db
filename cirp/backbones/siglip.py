"""SigLIP and the fixed-resolution SigLIP 2 models, from transformers."""

from pathlib import Path

from torch import Tensor, nn
from transformers import SiglipModel

from cirp.backbones.pretrained import TransformersBackbone


class Siglip(TransformersBackbone):
    def __init__(self, folder: Path) -> None:
        super().__init__(SiglipModel, folder)
        self.model.text_model.encoder.layers[-1].mlp.register_forward_pre_hook(_last_position_alone)

    def encode_titles(self, titles: list[str]) -> Tensor:
        # SigLIP learned from lower-case text. It attends to its padding and pools the last position, so none is cut.
        lowered, length = [title.lower() for title in titles], self.model.config.text_config.max_position_embeddings
        tokens = self.tokenizer(lowered, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
        return self.model.text_model(tokens.input_ids.to(self.device)).pooler_output

    def encode_images(self, pixels: Tensor) -> Tensor:
        return self.model.vision_model(pixels).pooler_output

    def unlock(self, layers: int) -> None:
        text, vision = self.model.text_model, self.model.vision_model
        for part in (text.encoder.layers[-layers:], text.final_layer_norm, text.head):
            part.requires_grad_()
        for part in (vision.encoder.layers[-layers:], vision.post_layernorm, vision.head):
            part.requires_grad_()


def _last_position_alone(_layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Only it is pooled, so the last layer's work on the others is never read. Its result is broadcast over them."""
    return inputs[0][:, -1:]
