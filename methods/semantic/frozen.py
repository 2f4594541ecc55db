"""Pretrained encoders, as published."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from cirp.sources import BLIP_MODEL, CLIP_MODEL, SENTENCE_MODEL, SIGLIP_MODEL, TINY, Kind, Source
from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, MethodConfig, Profile, register
from methods.context import Precision
from methods.corpus import Array
from methods.method import Presets
from methods.semantic.backbone import library_errors, modalities_of
from methods.semantic.content import Contents, embed_content

if TYPE_CHECKING:
    from cirp.encoder import Encoder


class FrozenEncoder(Method):
    """The mean of an item's unit title and image vectors."""

    kind: ClassVar[Kind]
    max_gpus = 1
    profiles: ClassVar[Presets] = {Profile.SMOKE: {"model": TINY}}

    @property
    def source(self) -> Source:
        return Source(self.kind, **self.config.model_dump())

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        with library_errors():
            return {"model revision": self.source.revision()}

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        @cache
        def encoder() -> Encoder:
            from cirp.encoder import Encoder

            return Encoder(self.source, context.device)

        def encode(contents: Contents) -> Array:
            if encoder().towers[contents.modality].pooled_below:
                # Stopping on the way costs nothing, and spares the tuned encoders a pass of their own.
                return encoder().encode_states(contents.modality, contents.states(encoder(), context, context))
            return contents.mapped(context, encoder().encode)

        context.record(backbone=self.source.label)
        with library_errors():
            return embed_content(context, context.key, items, modalities_of(self.source), encode)


@register("clip", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class Clip(FrozenEncoder):
    """Frozen CLIP, through open_clip."""

    kind = "clip"

    class Config(MethodConfig):
        model: str = Field(CLIP_MODEL, min_length=1)
        """A ViT in open_clip's format: a hub name, a local folder or `tiny`. The default is OpenAI's ViT-B/32."""


@register("blip", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class Blip(FrozenEncoder):
    """Frozen BLIP, through transformers."""

    kind = "blip"
    profiles: ClassVar[Presets] = {Profile.SMOKE: {"model": TINY, "image_size": 32}}

    class Config(MethodConfig):
        model: str = Field(BLIP_MODEL, min_length=1)
        """A `BlipForImageTextRetrieval`: a hub name, a local folder or `tiny`."""
        image_size: int = Field(224, ge=32)
        """The side of an image in pixels."""
        projected: bool = False
        """Use the contrastive projections. The authors use the [CLS] outputs before them."""


@register("siglip2", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class Siglip2(FrozenEncoder):
    """Frozen SigLIP 2, through transformers."""

    kind = "siglip"

    class Config(MethodConfig):
        model: str = Field(SIGLIP_MODEL, min_length=1)
        """A fixed-resolution SigLIP or SigLIP 2: a hub name, a local folder or `tiny`."""


@register("sbert", family=Family.SEM_ONLY, needs={Input.TEXT})
class Sbert(FrozenEncoder):
    """A frozen sentence encoder over titles, with mean pooling."""

    kind = "sentence"

    class Config(MethodConfig):
        model: str = Field(SENTENCE_MODEL, min_length=1)
        """A transformers text encoder: a hub name, a local folder or `tiny`."""
