"""CLIP and BLIP, fine-tuned on the corpus's own titles and images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cirp.settings import PAPER_BLIP_FT, PAPER_CLIP_FT, BlipSettings, FinetuneSettings
from cirp.sources import TINY, WEIGHTS, Source, revision_of
from methods import Context, Corpus, Family, Input, MethodConfig, Profile, Range, Skip, register
from methods.context import Precision
from methods.method import Presets, SearchSpace
from methods.semantic.backbone import library_errors
from methods.semantic.start import FEWEST_TO_TUNE, pictured
from methods.semantic.tuned import TunedEncoder

if TYPE_CHECKING:
    from cirp.encoder import Encoder

SMOKE: dict[str, Any] = {"epochs": 1, "max_steps": 4, "batch_size": 16, "queue_size": 64}


class FineTuned(TunedEncoder):
    frozen: ClassVar[str]
    """The method whose `model` setting names the weights to start from."""
    search_space: ClassVar[SearchSpace] = {"learning_rate": Range(1e-5, 1e-3, log=True), "weight_decay": [0.01, 0.05]}

    def builds_on(self) -> Sequence[str]:
        return (self.frozen,)

    def base(self, context: Context) -> tuple[Source, Context]:
        return context.of(self.frozen).method.source, context.of(self.frozen).context

    def fit(self, corpus: Corpus, context: Context) -> Encoder:
        items = corpus.items[np.flatnonzero(pictured(corpus))]
        if len(items) < FEWEST_TO_TUNE:
            raise Skip("needs items with both a title and an image to train on")
        from cirp.encoder import Encoder
        from cirp.train import finetune

        encoder = Encoder(self.base(context)[0], context.device)
        if (room := self.capacity(encoder, items)) < len(items):
            context.record(note=f"trained on {room:,} of {len(items):,} items, as many as cache_megabytes holds")
            items = items[:room]  # the corpus is shuffled
        titles, images, settings = items.titles.tolist(), items.images.tolist(), self.settings(context.precision)
        self.train(encoder, items, context, lambda run: finetune(encoder, titles, images, settings, run))
        context.record(backbone=encoder.source.label)
        return encoder


@register("clip-ft", family=Family.SEM_ONLY, needs={Input.TEXT, Input.IMAGE})
class ClipFineTuned(FineTuned):
    """CLIP, fine-tuned by image-text contrast (ITC)."""

    frozen = "clip"
    profiles: ClassVar[Presets] = {Profile.SMOKE: SMOKE, Profile.PAPER: PAPER_CLIP_FT}

    class Config(FinetuneSettings, MethodConfig):
        pass


@register("blip-ft", family=Family.SEM_ONLY, needs={Input.TEXT, Input.IMAGE})
class BlipFineTuned(FineTuned):
    """BLIP, fine-tuned by contrast, matching with hard negatives and captioning (ITC + ITM + LM)."""

    frozen = "blip"
    profiles: ClassVar[Presets] = {Profile.SMOKE: SMOKE | {"decoder": TINY}, Profile.PAPER: PAPER_BLIP_FT}

    class Config(BlipSettings, MethodConfig):
        pass

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        with library_errors():
            return {**super().resolve(precision), "decoder revision": revision_of(self.config.decoder, WEIGHTS)}
