"""Any image-text model of open_clip."""

import json
from pathlib import Path

import open_clip
from open_clip.transformer import TextTransformer
from safetensors.torch import save_model
from torch import Tensor

from cirp.backbones.backbone import Backbone

CONFIG_FILE = "open_clip_config.json"


class Clip(Backbone):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        # The same weights in the form whose text tower takes fewer tokens than its context has.
        self.model, _, self.transform = open_clip.create_model_and_transforms(
            f"local-dir:{folder}", force_custom_text=True, require_pretrained=True
        )
        self.tokenizer = open_clip.get_tokenizer(f"local-dir:{folder}")
        self.config = json.loads((folder / CONFIG_FILE).read_text("utf-8"))
        self.config["model_cfg"]["custom_text"] = True

    @property
    def ignores_padding(self) -> bool:
        """Attention is causal and the end token, which has the highest id, is pooled: what follows has no effect."""
        text = getattr(self.model, "text", None)
        if not isinstance(text, TextTransformer):
            return False
        return text.attn_mask is not None and text.pool_type == "argmax" and text.cls_emb is None

    def encode_titles(self, titles: list[str]) -> Tensor:
        tokens = self._tokens(titles)
        if self.ignores_padding:
            tokens = tokens[:, : tokens.argmax(1).max() + 1]
        return self.model.encode_text(tokens.to(self.device))

    def encode_images(self, pixels: Tensor) -> Tensor:
        return self.model.encode_image(pixels)

    def token_counts(self, titles: list[str]) -> list[int]:
        return (self._tokens(titles).argmax(1) + 1).tolist() if self.ignores_padding else super().token_counts(titles)

    def unlock(self, layers: int) -> None:
        for tower in (self.model.text, self.model.visual):
            tower.lock(layers + 1)  # open_clip counts the projection as a layer

    def save(self, folder: Path) -> None:
        save_model(self.model, str(folder / "open_clip_model.safetensors"))
        (folder / CONFIG_FILE).write_text(json.dumps(self.config, indent=2), "utf-8")
        if hasattr(self.tokenizer, "save_pretrained"):  # the default tokeniser is part of open_clip
            self.tokenizer.save_pretrained(folder)

    def _tokens(self, titles: list[str]) -> Tensor:
        context = self.tokenizer.context_length
        return self.tokenizer(titles, self.token_limit(context) if self.ignores_padding else context)
