"""Any model of sentence-transformers, with its declared pooling, default prompt and dense layers."""

from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import batch_to_device
from torch import Tensor, nn

from cirp.backbones.backbone import Backbone
from cirp.backbones.pretrained import load_model, quietly


class Sentence(Backbone):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        with quietly():
            self.model = SentenceTransformer(
                str(folder), device="cpu", local_files_only=True, model_kwargs={"dtype": torch.float32}
            )
        if transformer := self.model.transformers_model:
            load_model(type(transformer), Path(transformer.name_or_path))  # only transformers tells of absent weights

    def encode_titles(self, titles: list[str]) -> Tensor:
        features = self.model(batch_to_device(self._tokens(titles), self.device))
        return features["sentence_embedding"][:, : self.model.truncate_dim]

    def token_counts(self, titles: list[str]) -> list[int]:
        mask = self._tokens(titles).get("attention_mask")
        return super().token_counts(titles) if mask is None else mask.sum(1).tolist()

    def unlock(self, layers: int) -> None:
        first, *following = self.model
        stack = next((part for part in first.modules() if isinstance(part, nn.ModuleList)), None)
        for part in (first if stack is None else stack[-layers:], *following):
            part.requires_grad_()

    def save(self, folder: Path) -> None:
        with quietly():
            self.model.save(str(folder), create_model_card=False)

    def _tokens(self, titles: list[str]) -> dict[str, Any]:
        if self.max_tokens and self.max_tokens < self.model.max_seq_length:
            self.model.max_seq_length = self.max_tokens
        return self.model.preprocess(titles, prompt=self.model.prompts.get(self.model.default_prompt_name))
