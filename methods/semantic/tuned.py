"""What the trained encoders share: fit once, store only what changed, and reuse the frozen layers' output."""

from __future__ import annotations

import math
import sys
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cirp.files import digest_path
from cirp.settings import INCIDENTAL
from cirp.sources import Source
from cirp.vectors import Modality
from methods import Context, Corpus, Embeddings, Input, Items, Method
from methods.context import Precision
from methods.corpus import Array
from methods.semantic.backbone import library_errors, modalities_of
from methods.semantic.content import Contents, embed_content

if TYPE_CHECKING:
    from cirp.encoder import Encoder
    from cirp.train import Run


class TunedEncoder(Method):
    """An encoder that is trained on the corpus. Its config has the fields of `cirp.settings.TrainSettings`."""

    incidental = INCIDENTAL
    max_gpus = sys.maxsize

    def settings(self, precision: Precision) -> Any:
        """The config, with a precision of `auto` settled."""
        auto = self.config.precision == "auto"
        return self.config.model_copy(update={"precision": precision}) if auto else self.config

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        return {"precision": self.settings(precision).precision}

    @abstractmethod
    def base(self, context: Context) -> tuple[Source, Context]:
        """The pretrained backbone, and the context whose cache holds its frozen layers' output."""

    @abstractmethod
    def fit(self, corpus: Corpus, context: Context) -> Encoder:
        """The trained encoder."""

    def saved(self, corpus: Corpus, context: Context) -> Path:
        """The folder that `Encoder.load` reads. Training happens on the first call."""
        return context.fitted_folder("encoder", lambda folder: self.fit(corpus, context).save(folder))

    def load(self, folder: Path, context: Context) -> Encoder:
        from cirp.encoder import Encoder

        encoder = Encoder.load(folder, context.device, self.base(context)[0])
        encoder.prepare(self.config.layers, self.config.max_tokens)
        return encoder

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        with library_errors():
            folder, source = self.saved(corpus, context), self.base(context)[0]
            loaded = cache(lambda: self.load(folder, context))

            def encode(contents: Contents) -> Array:
                encoder = loaded()
                if len(contents) * encoder.state_megabytes(contents.modality) > self.config.cache_megabytes:
                    return contents.mapped(context, encoder.encode)
                return encoder.encode_states(
                    contents.modality, contents.states(encoder, self.base(context)[1], context)
                )

            return embed_content(context, context.key + digest_path(folder), items, modalities_of(source), encode)

    def capacity(self, encoder: Encoder, items: Items) -> int:
        """How many of `items` to train on. A bounded run takes no more than the cache of frozen output holds."""
        encoder.prepare(self.config.layers, self.config.max_tokens)
        present = [modality for modality in modalities_of(encoder.source) if items.has(Input(modality)).any()]
        size = sum(encoder.state_megabytes(modality) for modality in present)
        if not self.config.max_steps or not self.config.cache_megabytes or math.isinf(size):
            return len(items)
        return max(2, int(self.config.cache_megabytes / size) - 1)

    def train(self, encoder: Encoder, items: Items, context: Context, train: Callable[[Run], int]) -> None:
        """Call `train` with this context's seed, devices and caches, and record what it cost."""
        from cirp.train import Run

        digests, frozen_seconds = dict(zip(items.images, items.image_digests, strict=True)), 0.0

        def lower_states(modality: Modality, values: list[str]) -> Array:
            nonlocal frozen_seconds
            began, keys = time.perf_counter(), values if modality == "text" else [digests[path] for path in values]
            contents = Contents(modality, np.array(values, dtype=object), np.array(keys, dtype=object))
            states = contents.states(encoder, self.base(context)[1], context)
            frozen_seconds += time.perf_counter() - began
            return states

        began = time.perf_counter()
        examples = train(
            Run(context.work_dir / "training", context.seed, context.devices, context.report, lower_states)
        )
        seconds = time.perf_counter() - began - frozen_seconds
        context.record(
            training_pairs=examples,
            train_seconds=round(seconds, 2),
            precision=self.settings(context.precision).precision,
        )
