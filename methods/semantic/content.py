"""Item vectors from an encoder, cached for each distinct title and image."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from cirp.devices import Precision, floating
from cirp.sources import Source
from cirp.vectors import Modality, item_vectors
from methods import Context, Embeddings, Input, Items, Method
from methods.corpus import Array
from methods.semantic.backbone import library_errors


@dataclass(frozen=True)
class Contents:
    """Titles or image files, each with its cache key."""

    modality: Modality
    values: Array
    keys: Array

    @classmethod
    def of(cls, items: Items, modality: Modality) -> Contents:
        if modality == "text":
            return cls(modality, items.titles, items.titles)
        return cls(modality, items.images, items.image_digests)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> Contents:
        return Contents(self.modality, self.values[rows], self.keys[rows])

    def cached(self, context: Context, space: str, compute: Callable[[Contents], Array]) -> Array:
        """A row for each content. `compute` gets those that the cache lacks."""
        return context.by_content(f"{space} {self.modality}", self.keys.tolist(), lambda rows: compute(self[rows]))

    def progress(self, context: Context) -> AbstractContextManager[Callable[[int], None]]:
        return context.progress("encoding titles" if self.modality == "text" else "encoding images", len(self))


type Encoding = Callable[[Contents], Array]
"""Gives a unit vector for each content, and zeros for a damaged image."""


class ContentEncoder(Method):
    """An encoder of titles and images. Its config has a `precision`."""

    @abstractmethod
    def encoding(self, context: Context) -> Encoding:
        """It loads a model only for contents that the cache lacks."""

    def precision(self, native: Precision) -> Precision:
        return floating(native) if self.config.precision == "auto" else self.config.precision

    def backbone_precision(self, context: Context) -> Precision:
        return self.precision(context.precision)

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        return {"precision": self.precision(precision)}

    def embed_content(self, items: Items, source: Source, context: Context) -> Embeddings:
        precision = self.backbone_precision(context)
        mixed = precision == "int8" and "image" in source.modalities and items.has(Input.IMAGE).any()
        context.record(precision="int8 titles, bf16 images" if mixed else precision)
        with library_errors():
            return embed_with(self.encoding(context), items, source, lambda note: context.record(note=note))


def embed_with(
    encoding: Encoding, items: Items, source: Source, note: Callable[[str], None] = lambda _: None
) -> Embeddings:
    """The mean of each item's unit title and image vectors (Eq. 8)."""
    parts = []
    for modality in source.modalities:
        if len(rows := np.flatnonzero(items.has(Input(modality)))):
            vectors = encoding(Contents.of(items, modality)[rows])
            parts.append((rows, vectors))
            if bad := int((~vectors.any(axis=1)).sum()):
                note(f"{bad} of {len(rows)} images are damaged or too large, and were left out")
    vectors = item_vectors(len(items), parts)
    return Embeddings(vectors, missing=np.asarray(~vectors.any(axis=1)))
