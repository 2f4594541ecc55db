"""Item vectors from an encoder, cached for each distinct title and image."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from cirp.sources import Source
from cirp.vectors import Modality, item_vectors
from methods import Context, Embeddings, Input, Items, Method
from methods.context import Precision
from methods.corpus import Array
from methods.semantic.backbone import library_errors, modalities_of

if TYPE_CHECKING:
    from cirp.encoder import Encoder


@dataclass(frozen=True)
class Contents:
    """Titles or image files, each with its cache key."""

    modality: Modality
    values: Array
    keys: Array

    @classmethod
    def of(cls, items: Items, modality: Modality) -> "Contents":
        if modality == "text":
            return cls(modality, items.titles, items.titles)
        return cls(modality, items.images, items.image_digests)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "Contents":
        return Contents(self.modality, self.values[rows], self.keys[rows])

    @property
    def noun(self) -> str:
        return "titles" if self.modality == "text" else "images"

    def cached(self, context: Context, space: str, compute: Callable[["Contents"], Array]) -> Array:
        """A row for each content. `compute` gets those that the cache lacks."""
        return context.by_content(f"{space} {self.modality}", self.keys.tolist(), lambda rows: compute(self[rows]))

    def progress(self, context: Context) -> AbstractContextManager[Callable[[int], None]]:
        return context.progress(f"encoding {self.noun}", len(self))

    def mapped(self, context: Context, function: Callable[..., Array]) -> Array:
        """`Encoder.encode` or `Encoder.lower_states` of these contents, under a progress bar."""
        with context.progress(f"encoding {self.noun}", len(self)) as advance:
            return function(self.modality, self.values.tolist(), advance)

    def states(self, encoder: "Encoder", frozen: Context, context: Context) -> Array:
        """The frozen layers' output. It is cached under the frozen method, for every encoder that is tuned from it."""
        space = frozen.key + encoder.lower_key(self.modality)
        return self.cached(frozen, space, lambda absent: absent.mapped(context, encoder.lower_states))


def embed_content(
    context: Context, space: str, items: Items, modalities: Iterable[Modality], encode: Callable[[Contents], Array]
) -> Embeddings:
    """The mean of each item's unit vectors. `encode` is called only for what the cache lacks."""
    parts = []
    for modality in modalities:
        if len(rows := np.flatnonzero(items.has(Input(modality)))):
            vectors = Contents.of(items, modality)[rows].cached(context, space, encode)
            parts.append((rows, vectors))
            if bad := int((~vectors.any(axis=1)).sum()):
                context.record(note=f"{bad} of {len(rows)} images are damaged or too large, and were left out")
    vectors = item_vectors(len(items), parts)
    return Embeddings(vectors, missing=np.asarray(~vectors.any(axis=1)))


Encoding: TypeAlias = Callable[[Contents], Array]
"""Gives a unit vector for each content, and zeros for a damaged image."""


class ContentEncoder(Method):
    """An item's vector is the mean of its unit title and image vectors (Eq. 8). The config has a `precision`."""

    @abstractmethod
    def encoding(self, context: Context) -> Encoding:
        """It loads a model only for contents that the cache lacks."""

    def precision(self, native: Precision) -> Precision:
        return native if self.config.precision == "auto" else self.config.precision

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        return {"precision": self.precision(precision)}

    def embed_content(self, items: Items, source: Source, context: Context) -> Embeddings:
        context.record(precision=self.precision(context.precision))
        parts = []
        with library_errors():
            encoding = self.encoding(context)
            for modality in modalities_of(source):
                if len(rows := np.flatnonzero(items.has(Input(modality)))):
                    vectors = encoding(Contents.of(items, modality)[rows])
                    parts.append((rows, vectors))
                    if bad := int((~vectors.any(axis=1)).sum()):
                        context.record(note=f"{bad} of {len(rows)} images are damaged or too large, and were left out")
        vectors = item_vectors(len(items), parts)
        return Embeddings(vectors, missing=np.asarray(~vectors.any(axis=1)))
