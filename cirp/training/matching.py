"""BLIP's other two losses: image-text matching with hard negatives (ITM), and captioning (LM)."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import BlipForConditionalGeneration

from cirp.backbones.pretrained import load_model
from cirp.backbones.tiny import model_folder
from cirp.errors import CirpError
from cirp.settings import ALL_LAYERS, BlipSettings
from cirp.sources import WEIGHTS
from cirp.training.data import Batch, TrainingSet
from cirp.training.losses import Keys
from cirp.training.objective import Objective

IGNORED = -100
LABEL_SMOOTHING = 0.1


class BlipObjective(Objective):
    """Every process draws the same negatives, and scores those whose image it holds. No patches cross processes."""

    def __init__(self, network: Any, data: TrainingSet, settings: BlipSettings, seed: int) -> None:
        super().__init__(network, data, settings)
        self.seed = seed
        with model_folder(settings.decoder, WEIGHTS, "blip-decoder") as folder:
            self.decoder = load_model(BlipForConditionalGeneration, folder).text_decoder.to(self.temperature.device)
        ours, theirs = self.blip.model.text_encoder.config, self.decoder.config
        if (ours.vocab_size, ours.encoder_hidden_size) != (theirs.vocab_size, theirs.encoder_hidden_size):
            raise CirpError("The decoder's vocabulary or image width is not the encoder's. Give a BLIP of one size.")
        # BLIP appends [DEC] and [ENC] to BERT's vocabulary. transformers knows the first as the start token.
        self.decode_token, self.encode_token = theirs.bos_token_id, theirs.bos_token_id + 1
        if settings.layers != ALL_LAYERS:
            self.decoder.requires_grad_(False).bert.encoder.layer[-settings.layers :].requires_grad_()

    @property
    def blip(self) -> Any:
        return self.network.backbone

    def forward(self, batch: Batch, soft_weight: float) -> dict[str, Tensor]:
        if "image" not in batch.inputs:
            return super().forward(batch, soft_weight) | {"itm": 0 * self.temperature, "lm": 0 * self.temperature}
        with self.autocast():
            patches = self.in_pieces(self.blip.patches, batch.inputs["image"])
            titles = self.in_pieces(partial(self.network, "text"), batch.inputs["text"])
            images = self.network.finish("image", patches[:, 0])
        shares, keys = self.contrast(batch, torch.cat([titles, images]), soft_weight)
        with self.autocast():
            return shares | self.matching_and_captioning(batch, patches, keys)

    def matching_and_captioning(self, batch: Batch, patches: Tensor, keys: Keys) -> dict[str, Tensor]:
        titles, images = keys.numbers[:, 0].T
        sound = (images != titles).nonzero()[:, 0]  # a damaged image shows its title
        title_vectors, image_vectors = keys.vectors[sound, 0].unbind(1)
        alike = (titles[sound, None] == titles[sound]) | (images[sound, None] == images[sound])
        logits = (image_vectors @ title_vectors.T).float() / self.temperature.detach()
        pairs = sound[matching_pairs(logits, alike, np.random.default_rng([self.seed, batch.step]))]

        mine = (pairs[:, 0] >= batch.first) & (pairs[:, 0] < batch.first + len(batch.shown))
        image_rows, title_rows = pairs[mine].T
        held = batch.numbers[-len(patches) :].to(patches.device)
        seen = patches.index_select(0, torch.searchsorted(held, images[image_rows]))
        tokens = self.blip.tokens(batch.captions).to(patches.device)
        ids, mask = tokens.input_ids[title_rows], tokens.attention_mask[title_rows]
        matched = image_rows == title_rows
        scores = self.in_pieces(self.match, ids, mask, seen).float()
        matching = functional.cross_entropy(scores, matched.long(), reduction="sum")
        captioning = self.in_pieces(self.caption, ids[matched], mask[matched], seen[matched]).sum()
        return {"itm": matching / len(pairs), "lm": captioning / tokens.attention_mask[sound, 1:].sum()}

    def match(self, ids: Tensor, mask: Tensor, patches: Tensor) -> Tensor:
        """The logits of "no match" and "match"."""
        ids = _starting_with(self.encode_token, ids)
        states = self.blip.model.text_encoder(input_ids=ids, attention_mask=mask, encoder_hidden_states=patches)
        return self.blip.model.itm_head(states.last_hidden_state[:, 0])

    def caption(self, ids: Tensor, mask: Tensor, patches: Tensor) -> Tensor:
        """The loss of each token."""
        inputs = {"input_ids": _starting_with(self.decode_token, ids), "attention_mask": mask}
        logits = self.decoder(**inputs, encoder_hidden_states=patches, use_cache=False).logits[:, :-1].float()
        labels = ids.masked_fill(mask == 0, IGNORED)[:, 1:]
        return functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), reduction="none", label_smoothing=LABEL_SMOOTHING
        )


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
