"""What the trained encoders share: fit once, and train a head on the vectors that another method has cached."""

import sys
import time
from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cirp.devices import Precision
from cirp.files import digest_path
from cirp.settings import INCIDENTAL
from cirp.sources import Source
from cirp.vectors import Modality
from methods import Context, Corpus, Embeddings, Items
from methods.context import Prerequisite
from methods.corpus import Array
from methods.semantic.backbone import library_errors
from methods.semantic.content import ContentEncoder, Contents, Encoding
from methods.storage import digest

if TYPE_CHECKING:
    from cirp.encoder import Encoder
    from cirp.train import Encode, Run


class TunedEncoder(ContentEncoder):
    """An encoder that is trained on the corpus. Its config has the fields of `cirp.settings.TrainSettings`."""

    incidental = INCIDENTAL
    max_gpus = sys.maxsize

    @abstractmethod
    def source_in(self, context: Context) -> Source:
        """The pretrained backbone."""

    @abstractmethod
    def start(self, context: Context) -> Prerequisite | None:
        """The method whose encoder is trained further, or None to start from the backbone itself."""

    @abstractmethod
    def fit(self, corpus: Corpus, context: Context) -> Encoder:
        """The trained encoder."""

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        return self.embed_content(items, self.source_in(context), context)

    def backbone_precision(self, context: Context) -> Precision:
        """A head reads the vectors of the method that it starts from."""
        start = None if self.config.layers else self.start(context)
        return start.method.backbone_precision(start.context) if start else super().backbone_precision(context)

    def saved(self, context: Context) -> Path:
        """The folder that `Encoder.load` reads. Training happens on the first call."""
        with library_errors():
            return context.fitted_folder("encoder", lambda folder: self.fit(context.corpus, context).save(folder))

    def encoding(self, context: Context) -> Encoding:
        folder = self.saved(context)
        trained, space = cache(lambda: self._encoder(context, folder)), context.key + digest_path(folder)
        before = cache(lambda: self.starting_encoding(context))

        def compute(contents: Contents) -> Array:
            if self.config.layers == 0:
                return trained().heads[-1](contents.modality, before()(contents))
            return _encoded(trained(), contents, context)

        return lambda contents: contents.cached(context, space, compute)

    def starting_encoder(self, context: Context) -> Encoder:
        start = self.start(context)
        tuned = start is not None and isinstance(start.method, TunedEncoder)
        return self._encoder(context, start.method.saved(start.context) if start and tuned else None)

    def starting_encoding(self, context: Context) -> Encoding:
        if start := self.start(context):
            return start.method.encoding(start.context)
        encoder = self.starting_encoder(context)
        models = [Path(model).expanduser() for model in (encoder.source.model, encoder.source.image_model)]
        files = [digest_path(model) if model.is_dir() else str(model) for model in models]
        space = digest(files, encoder.source.revision(), encoder.precision)  # no setting of the training
        return lambda contents: contents.cached(context, space, lambda new: _encoded(encoder, new, context))

    def starting_vectors(self, context: Context) -> Encode:
        """`starting_encoding` of the corpus's titles and images, in the form that the library takes."""
        encoding, items = self.starting_encoding(context), context.corpus.items
        digests = dict(zip(items.images, items.image_digests, strict=True))

        def encode(modality: Modality, values: list[str]) -> Array:
            keys = values if modality == "text" else [digests[path] for path in values]
            return encoding(Contents(modality, np.array(values, dtype=object), np.array(keys, dtype=object)))

        return encode

    def settings(self, context: Context) -> Any:
        """The config, with a precision of `auto` settled."""
        return self.config.model_copy(update={"precision": self.precision(context.precision)})

    def train(self, context: Context, train: Callable[[Run], int]) -> None:
        """Call `train` with this context's seed, devices and caches, and record what it cost."""
        from cirp.train import Run

        moments = []

        def report(description: str, done: int, total: int) -> None:
            moments.append(time.perf_counter())
            context.report(description, done, total)

        run = Run(context.work_dir / "training", context.seed, context.devices, report, self.starting_vectors(context))
        examples = train(run)
        context.record(training_pairs=examples, train_seconds=round(moments[-1] - moments[0], 2))

    def _encoder(self, context: Context, folder: Path | None) -> Encoder:
        from cirp.encoder import Encoder

        source = self.source_in(context)
        encoder = Encoder.load(folder, context.device, source) if folder else Encoder(source, context.device)
        encoder.precision = self.precision(context.precision)
        return encoder


def _encoded(encoder: Encoder, contents: Contents, context: Context) -> Array:
    with contents.progress(context) as advance:
        return encoder.encode(contents.modality, contents.values.tolist(), advance)
