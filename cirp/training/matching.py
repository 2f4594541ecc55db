"""BLIP's other two losses: image-text matching with hard negatives (ITM), and captioning (LM)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BlipForConditionalGeneration

from cirp.backbones.tiny import model_folder
from cirp.encoder import Encoder
from cirp.errors import CirpError
from cirp.layered.pretrained import load_model
from cirp.layered.tower import ALL_LAYERS
from cirp.settings import BlipSettings
from cirp.sources import WEIGHTS
from cirp.training.contrast import Keyed
from cirp.training.data import Batch

IGNORED = -100
LABEL_SMOOTHING = 0.1


class Matching(nn.Module):
    """Every process draws the same negatives, and scores those whose image it holds. No patches cross processes."""

    def __init__(self, encoder: Encoder, settings: BlipSettings, seed: int, in_pieces: Callable[..., Tensor]) -> None:
        super().__init__()
        if encoder.matching is None:
            raise CirpError(f"BlipSettings need BLIP, not {encoder.source.label}. Use FinetuneSettings.")
        self.seed, self.in_pieces = seed, in_pieces
        text_encoder: Any = encoder.matching["text_encoder"]
        self.text_encoder = text_encoder
        self.head = encoder.matching["head"].requires_grad_()
        with model_folder(settings.decoder, WEIGHTS, "blip-decoder") as folder:
            self.decoder = load_model(BlipForConditionalGeneration, folder, "blip").text_decoder
        ours, theirs = text_encoder.config, self.decoder.config
        if (ours.vocab_size, ours.encoder_hidden_size) != (theirs.vocab_size, theirs.encoder_hidden_size):
            raise CirpError("The decoder's vocabulary or image width is not the encoder's. Give a BLIP of one size.")
        # BLIP appends [DEC] and [ENC] to BERT's vocabulary. transformers knows the first as the start token.
        self.decode_token, self.encode_token = theirs.bos_token_id, theirs.bos_token_id + 1
        for model, layers in (
            (text_encoder, text_encoder.encoder),
            (self.decoder, self.decoder.bert.encoder),
        ):
            model.requires_grad_(settings.layers == ALL_LAYERS)
            layers.layer[-max(settings.layers, 1) :].requires_grad_()

    def forward(self, batch: Batch, patches: Tensor | None, keys: Keyed, temperature: Tensor) -> dict[str, Tensor]:
        assert batch.captions is not None
        if patches is None:
            return {"itm": 0 * temperature, "lm": 0 * temperature}
        titles, images = batch.joined[:, 0].T.contiguous()
        readable = torch.isin(images, keys.numbers).nonzero()[:, 0]
        vectors = [keys.vectors[torch.searchsorted(keys.numbers, numbers[readable])] for numbers in (images, titles)]
        alike = (titles[readable, None] == titles[readable]) | (images[readable, None] == images[readable])
        logits = (vectors[0] @ vectors[1].T).float() / temperature
        pairs = readable[matching_pairs(logits, alike, np.random.default_rng([self.seed, batch.step]))]
        image_rows, title_rows = pairs[torch.isin(pairs[:, 0], batch.mine)].T
        held = batch.numbers[-len(patches) :]
        seen = patches[torch.searchsorted(held, images[image_rows])]
        ids, mask = batch.captions.values[title_rows], batch.captions.mask[title_rows]
        matched = image_rows == title_rows
        scores = self.in_pieces(self.match, ids, mask, seen).float()
        captioning = self.in_pieces(self.caption, ids[matched], mask[matched], seen[matched])
        return {
            "itm": functional.cross_entropy(scores, matched.long(), reduction="sum") / len(pairs),
            "lm": captioning.sum() / (batch.captions.lengths[readable] - 1).sum(),
        }

    def match(self, ids: Tensor, mask: Tensor, patches: Tensor) -> Tensor:
        """The logits of "no match" and "match"."""
        ids = _starting_with(self.encode_token, ids)
        states = self.text_encoder(input_ids=ids, attention_mask=mask.long(), encoder_hidden_states=patches)
        return self.head(states.last_hidden_state[:, 0])

    def caption(self, ids: Tensor, mask: Tensor, patches: Tensor) -> Tensor:
        """Each title's loss, summed over its tokens."""
        inputs = {"input_ids": _starting_with(self.decode_token, ids), "attention_mask": mask.long()}
        logits = self.decoder(**inputs, encoder_hidden_states=patches, use_cache=False).logits[:, :-1].float()
        labels = ids.masked_fill(~mask, IGNORED)[:, 1:]
        losses = functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), reduction="none", label_smoothing=LABEL_SMOOTHING
        )
        return losses.view_as(labels).sum(1)


def matching_pairs(logits: Tensor, alike: Tensor, random: np.random.Generator) -> Tensor:
    """Rows of (image, title): each true pair, a hard title for each image and a hard image for each title.

    Negatives are drawn in proportion to the softmax of `logits`. An item that is `alike` all others gets none.
    """
    noise = torch.from_numpy(random.gumbel(size=(2, *logits.shape))).to(logits)
    drawn = (logits + noise).masked_fill(alike, -torch.inf)
    own, has_negative = torch.arange(len(logits), device=logits.device), ~alike.all(1)
    hard_titles = torch.stack([own, drawn[0].argmax(1)], dim=1)[has_negative]
    hard_images = torch.stack([drawn[1].argmax(0), own], dim=1)[has_negative]
    return torch.cat([torch.stack([own, own], dim=1), hard_titles, hard_images])


def _starting_with(token: int, ids: Tensor) -> Tensor:
    return torch.cat([torch.full_like(ids[:, :1], token), ids[:, 1:]], dim=1)
