"""CLIP and BLIP, fine-tuned on the corpus's own titles and images."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from cirp.devices import Precision
from cirp.settings import PAPER_BLIP_FT, PAPER_CLIP_FT, BlipSettings, FinetuneSettings
from cirp.sources import TINY, WEIGHTS, Source, revision_of
from methods import Context, Corpus, Family, Input, MethodConfig, Profile, Range, Skip, register
from methods.context import Prerequisite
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
    search_space: ClassVar[SearchSpace] = {"learning_rate": Range(1e-5, 1e-2, log=True), "weight_decay": [0.01, 0.05]}

    def builds_on(self) -> Sequence[str]:
        return (self.frozen,)

    def source_in(self, context: Context) -> Source:
        return context.of(self.frozen).method.source

    def start(self, context: Context) -> Prerequisite:
        return context.of(self.frozen)

    def fit(self, corpus: Corpus, context: Context) -> Encoder:
        if pictured(corpus).sum() < FEWEST_TO_TUNE:
            raise Skip("needs items with both a title and an image to train on")
        from cirp.train import finetune

        encoder, titles, images = self.starting_encoder(context), corpus.items.titles, corpus.items.images
        settings = self.settings(context)
        self.train(context, lambda run: finetune(encoder, titles.tolist(), images.tolist(), settings, run))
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
