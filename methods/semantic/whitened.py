"""Frozen encoders, centred and whitened: what a trained encoder must beat to show that the log taught it something."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from cirp.whitening import Whitening
from methods import Context, Corpus, Embeddings, Family, Input, Items, Method, MethodConfig, Range, register

FITTED_ITEMS = 20_000
"""Enough for a covariance. The corpus is shuffled, so its first items are a fair sample."""


class Whitened(Method):
    encoder: ClassVar[str]

    class Config(MethodConfig):
        power: float = Field(0.25, ge=0, le=0.5)
        """Each principal direction is divided by its variance to this power. 0 only centres."""
        floor: float = Field(0.1, gt=0)
        """The share of the mean variance that is first added to each, so that faint directions stay faint."""

    search_space: ClassVar = {"power": Range(0.0, 0.5), "floor": Range(0.01, 3.0, log=True)}

    def builds_on(self) -> Sequence[str]:
        return (self.encoder,)

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        encoder = context.of(self.encoder)

        def fit() -> dict[str, Any]:
            rows = np.flatnonzero(corpus.has(*encoder.reads))
            # Evenly spaced, since a joint corpus holds one dataset after the other.
            sample = corpus.items[rows[np.linspace(0, len(rows) - 1, min(len(rows), FITTED_ITEMS)).astype(int)]]
            if len(sample) > 1 and (frozen := encoder.embed(sample)).present.sum() > 1:
                context.record_use_of(encoder)  # now, so that a fit from the cache has the same notes
                return asdict(Whitening.fit(frozen.vectors[frozen.present], self.config.power, self.config.floor))
            context.record(note="the training data has no content to fit the whitening on, so none is applied")
            return {}

        fitted, frozen = context.fitted("whitening", fit), encoder.embed(items)
        context.record_use_of(encoder)
        return Embeddings(Whitening(**fitted).apply(frozen.vectors), frozen.missing) if fitted else frozen


@register("clip-whitened", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class ClipWhitened(Whitened):
    """Frozen CLIP, centred and whitened."""

    encoder = "clip"


@register("blip-whitened", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class BlipWhitened(Whitened):
    """Frozen BLIP, centred and whitened."""

    encoder = "blip"


@register("siglip2-whitened", family=Family.SEM_ONLY, any_of={Input.TEXT, Input.IMAGE})
class Siglip2Whitened(Whitened):
    """Frozen SigLIP 2, centred and whitened."""

    encoder = "siglip2"


@register("sbert-whitened", family=Family.SEM_ONLY, needs={Input.TEXT})
class SbertWhitened(Whitened):
    """The frozen sentence encoder, centred and whitened."""

    encoder = "sbert"
