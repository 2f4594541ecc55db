"""CIRP: a multimodal encoder, pre-trained so that related items lie close."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from cirp.settings import PAPER_CIRP, PAPER_GRAPH, GraphSettings, PretrainSettings
from cirp.sources import SENTENCE_MODEL, TIMM_MODEL, TINY, Source
from methods import Context, Corpus, Embeddings, Family, Input, Items, MethodConfig, Profile, Range, Skip, register
from methods.context import Precision
from methods.fused.cirp_pairs import among_best_connected, training_pairs
from methods.method import Presets, SearchSpace
from methods.semantic.backbone import library_errors, modalities_of
from methods.semantic.start import encoder_methods, starting_vectors, tuned_or_frozen
from methods.semantic.tuned import TunedEncoder

if TYPE_CHECKING:
    from cirp.encoder import Encoder


@register("cirp", family=Family.REL_SEM, needs={Input.RELATIONS}, any_of={Input.TEXT, Input.IMAGE})
class Cirp(TunedEncoder):
    """Cross-item relational pre-training: ITC + CIC on pruned relations, from the fine-tuned encoder."""

    class Config(GraphSettings, PretrainSettings, MethodConfig):
        encoder: Literal["clip", "blip", "siglip2", "sbert", "paired"] = "clip"
        """The method whose backbone is trained, or `paired` for `image_model` beside `text_model`."""
        image_model: str = Field(TIMM_MODEL, min_length=1)
        """For `paired`: a timm model's hub name or folder."""
        text_model: str = Field(SENTENCE_MODEL, min_length=1)
        """For `paired`: a transformers text model's hub name or folder."""
        prune_ratio: float = Field(0.3, ge=0, lt=1)
        """The share of its relations that each item drops; 0 turns pruning off."""
        pruning: Literal["learned", "random"] = "learned"
        """Drop the relations that the graph auto-encoder scores lowest, or random ones."""

    profiles: ClassVar[Presets] = {
        Profile.SMOKE: {"epochs": 2, "max_steps": 10, "batch_size": 32, "queue_size": 64, "graph_steps": 5}
        | {"graph_dim": 8, "image_model": TINY, "text_model": TINY},
        Profile.PAPER: PAPER_CIRP | PAPER_GRAPH | {"encoder": "blip"},
    }
    search_space: ClassVar[SearchSpace] = {
        "prune_ratio": Range(0.0, 0.9),
        "learning_rate": Range(1e-5, 1e-3, log=True),
        "text_only_steps": Range(30, 500, log=True),
        "graph_weight_decay": Range(1e-7, 1e-4, log=True),
        "graph_dim": [16, 32, 64, 128],
        "graph_layers": [1, 2, 3],
    }

    @property
    def paired(self) -> Source | None:
        if self.config.encoder != "paired":
            return None
        return Source("paired", self.config.text_model, self.config.image_model)

    def builds_on(self) -> Sequence[str]:
        return () if self.paired else encoder_methods(self.config.encoder)

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        with library_errors():
            return {**super().resolve(precision), "model revision": self.paired.revision() if self.paired else ""}

    def base(self, context: Context) -> tuple[Source, Context]:
        if self.paired:
            return self.paired, context
        frozen = context.of(self.config.encoder)
        return frozen.method.source, frozen.context

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        content = (corpus.inputs | items.inputs) & self._reads(context)
        if self.config.itc or self.config.cic:
            embeddings = super().embed(corpus, items, context)
            context.record(inputs=content | {Input.RELATIONS})
            return embeddings
        if self.paired:
            raise Skip("a paired encoder has random projections until it is trained; turn on itc or cic")
        context.record(inputs=content, note="both losses are off: this is the starting encoder")
        context.record(training_pairs=0, train_seconds=0.0)
        return starting_vectors(context, self.config.encoder, items)

    def fit(self, corpus: Corpus, context: Context) -> Encoder:
        edges = corpus.relations.pairs.astype(np.int64)
        edges = edges[corpus.has(*self._reads(context))[edges].all(axis=1)]
        if not len(edges):
            raise Skip("no relation joins two items that have a title or an image, so there is nothing to train on")
        from cirp.train import pretrain

        encoder, items = self._start(corpus, context), corpus.items[np.unique(edges)]
        if (room := self.capacity(encoder, items)) < len(items):
            context.record(note=f"trained on the {room:,} most related items, as many as cache_megabytes holds")
            edges = among_best_connected(edges, room)
        if not len(pairs := training_pairs(edges, corpus, self.config, context)):
            raise Skip("no relation is left to train on; lower cirp.prune_ratio")
        if Input.IMAGE not in items.inputs & self._reads(context):
            context.record(note="text only")
        elif Input.TEXT not in items.inputs:
            context.record(note="images only")
        titles, images = corpus.items.titles.tolist(), corpus.items.images.tolist()
        settings = self.settings(context.precision)
        self.train(encoder, items, context, lambda run: pretrain(encoder, titles, images, pairs, settings, run))
        return encoder

    def _reads(self, context: Context) -> frozenset[Input]:
        return frozenset(map(Input, modalities_of(self.base(context)[0])))

    def _start(self, corpus: Corpus, context: Context) -> Encoder:
        from cirp.encoder import Encoder

        source = self.base(context)[0]
        context.record(backbone=source.label)
        if not self.paired:
            start = tuned_or_frozen(context, self.config.encoder)
            if isinstance(tuned := start.method, TunedEncoder):
                return tuned.load(tuned.saved(start.context.corpus, start.context), start.context)
        return Encoder(source, context.device)
