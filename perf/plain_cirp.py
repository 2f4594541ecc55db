"""The authors' recipe written plainly: separate ITC and CIC passes, whole momentum towers, fixed padding."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cirp.settings import TrainSettings


class PlainCirp:
    """Over an open_clip model, whose top layers and projections are trained."""

    def __init__(self, model: Any, settings: TrainSettings) -> None:
        self.model, self.settings = copy.deepcopy(model).requires_grad_(False), settings
        # The authors pad to their own limit, not to CLIP's 77 tokens.
        tokens = settings.max_tokens
        self.model.positional_embedding = nn.Parameter(model.positional_embedding[:tokens], requires_grad=False)
        self.model.attn_mask = model.attn_mask[:tokens, :tokens]
        self.slow = copy.deepcopy(self.model)
        text, visual, top = self.model, self.model.visual, slice(-settings.layers, None)
        for part in (text.transformer.resblocks[top], text.ln_final, text.text_projection):
            part.requires_grad_()
        for part in (visual.transformer.resblocks[top], visual.ln_post, visual.proj):
            part.requires_grad_()
        self.temperature = nn.Parameter(model.text_projection.new_tensor(settings.temperature))
        noise = torch.randn(2, settings.queue_size, model.text_projection.shape[1], device=self.temperature.device)
        self.queues = functional.normalize(noise, dim=-1)
        trainable = [self.temperature, *(weight for weight in self.model.parameters() if weight.requires_grad)]
        self.optimizer = torch.optim.AdamW(
            trainable, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )

    def step(self, pixels: Tensor, tokens: Tensor) -> None:
        """Each holds the batch's first items and its second items."""
        with torch.no_grad():
            for slow, weight in zip(self.slow.parameters(), self.model.parameters(), strict=True):
                slow.data = slow * self.settings.momentum + weight * (1 - self.settings.momentum)
        self.optimizer.zero_grad()
        for image, text in ((0, 0), (1, 1), (0, 1), (1, 0)):
            self.contrast(pixels[image], tokens[text]).backward()
        self.optimizer.step()

    def encode(self, model: Any, pixels: Tensor, tokens: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.settings.precision == "bf16"):
            return torch.stack([model.encode_image(pixels, True), model.encode_text(tokens, True)]).float()

    def contrast(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        online = self.encode(self.model, pixels, tokens)
        with torch.no_grad():
            slow = self.encode(self.slow, pixels, tokens)
            keys, soft = torch.cat([slow.flip(0), self.queues], dim=1), self.settings.soft_weight
            beliefs = (slow @ keys.mT / self.temperature).softmax(-1)
            labels = soft * beliefs + (1 - soft) * torch.eye(*beliefs.shape[1:], device=beliefs.device)
            self.queues = keys[:, : self.settings.queue_size]
        logits = online @ keys.mT / self.temperature
        return -(labels * logits.log_softmax(-1)).sum(-1).mean()
