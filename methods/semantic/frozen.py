"""Pretrained encoders, as published."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from cirp.devices import Precision
from cirp.sources import BLIP_MODEL, CLIP_MODEL, SENTENCE_MODEL, SIGLIP_MODEL, TINY, Kind, Source
from methods import Context, Corpus, Embeddings, Family, Input, Items, MethodConfig, Profile, register
from methods.corpus import Array
from methods.method import Presets
from methods.semantic.backbone import library_errors
from methods.semantic.content import ContentEncoder, Contents, Encoding

if TYPE_CHECKING:
    from cirp.backbones.backbone import Backbone


class FrozenConfig(MethodConfig):
    precision: Literal["auto", "int8", "bf16", "fp32"] = "auto"
    """`auto` is bf16 where the hardware has it, and int8 for the titles of the default `siglip2`."""


class FrozenEncoder(ContentEncoder):
    """A pretrained model, run by its own library."""

    kind: ClassVar[Kind]
    max_gpus = 1
    profiles: ClassVar[Presets] = {Profile.SMOKE: {"model": TINY}}

    @property
    def source(self) -> Source:
        return Source(self.kind, **self.config.model_dump(exclude={"precision"}))

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        with library_errors():
            return {**super().resolve(precision), "model revision": self.source.revision()}

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        context.record(backbone=self.source.label)
        return self.embed_content(items, self.source, context)

    def encoding(self, context: Context) -> Encoding:
        @cache
        def backbone() -> Backbone:
            from cirp.backbones.loading import load_backbone

            return load_backbone(self.source).to(context.device)

        def compute(contents: Contents) -> Array:
            from cirp.inference import encode

            with contents.progress(context) as advance:
                values, precision = contents.values.tolist(), self.precision(context.precision)
                return encode(backbone(), contents.modality, values, precision, advance)

        return lambda contents: contents.cached(context, context.key, compute)


@register("clip", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class Clip(FrozenEncoder):
    """Frozen CLIP, through open_clip."""

    kind = "clip"

    class Config(FrozenConfig):
        model: str = Field(CLIP_MODEL, min_length=1)
        """A model in open_clip's format: a hub name, a local folder or `tiny`. The default is OpenAI's ViT-B/32."""


@register("blip", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class Blip(FrozenEncoder):
    """Frozen BLIP, through transformers."""

    kind = "blip"
    profiles: ClassVar[Presets] = {Profile.SMOKE: {"model": TINY, "image_size": 32}}

    class Config(FrozenConfig):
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

    class Config(FrozenConfig):
        model: str = Field(SIGLIP_MODEL, min_length=1)
        """A fixed-resolution SigLIP or SigLIP 2: a hub name, a local folder or `tiny`."""

    def precision(self, native: Precision) -> Precision:
        """Only this model is known to keep its vectors in int8."""
        is_default = self.config.precision == "auto" and self.config.model == SIGLIP_MODEL
        return native if is_default else super().precision(native)


@register("sbert", family=Family.SEM_ONLY, needs={Input.TEXT})
class Sbert(FrozenEncoder):
    """A frozen sentence encoder over titles, through sentence-transformers."""

    kind = "sentence"

    class Config(FrozenConfig):
        model: str = Field(SENTENCE_MODEL, min_length=1)
        """A model that sentence-transformers loads: a hub name, a local folder or `tiny`."""
