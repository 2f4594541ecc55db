"""CIRP: a multimodal encoder, pre-trained so that related items lie close."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from cirp.devices import Precision
from cirp.settings import PAPER_CIRP, PAPER_GRAPH, GraphSettings, PretrainSettings
from cirp.sources import SENTENCE_MODEL, TIMM_MODEL, TINY, Source
from methods import Context, Corpus, Embeddings, Family, Input, Items, MethodConfig, Profile, Range, Skip, register
from methods.context import Prerequisite
from methods.fused.cirp_pairs import Graph
from methods.method import Presets, SearchSpace
from methods.semantic.backbone import library_errors
from methods.semantic.content import embed_with
from methods.semantic.start import encoder_methods, starting_vectors, tuned_or_frozen
from methods.semantic.tuned import TunedEncoder

if TYPE_CHECKING:
    from cirp.encoder import Encoder
    from cirp.head import Head

OPTIONS = {"temperature": (0.2, 0.07), "prune_ratio": (0.0, 0.3, 0.6), "kept_share": (1.0, 0.5, 0.25, 0.0)}
"""What validation queries choose from, for a head. Without them, the first of each applies."""


@dataclass(frozen=True)
class Choice:
    temperature: float
    prune_ratio: float
    kept_share: float
    validation_ndcg: float | None = None

    def applied_to(self, settings: PretrainSettings) -> PretrainSettings:
        return settings.model_copy(update={"temperature": self.temperature})


@register("cirp", family=Family.REL_SEM, needs={Input.RELATIONS}, any_of={Input.TEXT, Input.IMAGE})
class Cirp(TunedEncoder):
    """Cross-item relational pre-training: ITC + CIC on pruned relations, from the fine-tuned encoder."""

    class Config(GraphSettings, PretrainSettings, MethodConfig):
        encoder: Literal["clip", "blip", "siglip2", "sbert", "paired"] = "clip"
        """The method whose backbone is trained, or `paired` for `image_model` beside `text_model`."""
        image_model: str = Field(TIMM_MODEL, min_length=1)
        """For `paired`: a timm model's hub name or folder."""
        text_model: str = Field(SENTENCE_MODEL, min_length=1)
        """For `paired`: a sentence model's hub name or folder."""
        prune_ratio: float | None = Field(None, ge=0, lt=1)
        """The share of its relations that each item drops. By default, validation queries choose a head's; else 0."""
        pruning: Literal["learned", "random"] = "learned"
        """Drop the relations that the graph auto-encoder scores lowest, or random ones."""
        by_strength: bool = True
        """Draw pairs by how strongly the log relates them, so that large orders do not drown the rest."""
        kept_share: float | None = Field(None, ge=0, le=1)
        """For a head: how much of its training is kept; 0 is none. By default, validation queries choose."""
        temperature: float | None = Field(None, ge=0.001, le=0.5)  # type: ignore[assignment]
        """By default, validation queries choose a head's. Where layers are trained it is learned, from 0.07."""

    profiles: ClassVar[Presets] = {
        Profile.SMOKE: {"epochs": 2, "max_steps": 10, "batch_size": 32, "queue_size": 64, "graph_steps": 5}
        | {"graph_dim": 8, "temperature": 0.2, "image_model": TINY, "text_model": TINY},
        Profile.PAPER: PAPER_CIRP | PAPER_GRAPH | {"encoder": "blip", "prune_ratio": 0.3, "by_strength": False},
    }
    search_space: ClassVar[SearchSpace] = {
        "prune_ratio": Range(0.0, 0.9),
        "learning_rate": Range(1e-5, 1e-2, log=True),
        "temperature": Range(0.05, 0.5, log=True),
        "hold": Range(0.5, 20.0, log=True),
        "graph_weight_decay": Range(1e-7, 1e-4, log=True),
        "graph_dim": [16, 32, 64, 128],
        "graph_layers": [1, 2, 3],
    }

    @property
    def paired(self) -> Source | None:
        if self.config.encoder != "paired":
            return None
        return Source("paired", self.config.text_model, self.config.image_model)

    @property
    def trains(self) -> bool:
        return self.config.itc or self.config.cic

    def builds_on(self) -> Sequence[str]:
        return () if self.paired else encoder_methods(self.config.encoder)

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        with library_errors():
            return {**super().resolve(precision), "model revision": self.paired.revision() if self.paired else ""}

    def source_in(self, context: Context) -> Source:
        return self.paired or context.of(self.config.encoder).method.source

    def start(self, context: Context) -> Prerequisite | None:
        if self.paired:
            context.record(backbone=self.paired.label)
            return None
        return tuned_or_frozen(context, self.config.encoder)

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        if self.paired and not self.trains:
            raise Skip("a paired encoder has random projections until it is trained; turn on itc or cic")
        if self.trains or self.config.layers == 0:
            embeddings = super().embed(corpus, items, context)
        else:
            embeddings = starting_vectors(context, self.config.encoder, items)
        inputs = (corpus.inputs | items.inputs) & self._reads(context)
        if self.trains:
            inputs |= {Input.RELATIONS, Input.INTERACTIONS} if self.config.by_strength else {Input.RELATIONS}
        else:
            start = "starting encoder" if self.config.layers else "starting encoder, whitened"
            context.record(note=f"both losses are off: this is the {start}", training_pairs=0, train_seconds=0.0)
        context.record(inputs=inputs)
        return embeddings

    def fit(self, corpus: Corpus, context: Context) -> Encoder:
        graph = Graph(corpus, corpus.has(*self._reads(context)), self.config, context)
        if self.trains and not len(graph.edges):
            raise Skip("no relation joins two items that have a title or an image, so there is nothing to train on")
        from cirp.train import pretrain

        encoder = self.starting_encoder(context)
        start = None if self.config.layers else self._starting_head(encoder, context)
        if start and not self.trains:
            encoder.heads.append(start)
            return encoder
        choice = self._choose(start, graph, context) if start else self._unchosen()
        if not len(pairs := graph.pairs(choice.prune_ratio)):
            raise Skip("no relation is left to train on; lower cirp.prune_ratio")
        titles, images, weights = corpus.items.titles.tolist(), corpus.items.images.tolist(), graph.weights(pairs)
        settings = choice.applied_to(self.settings(context))
        self.train(context, lambda run: pretrain(encoder, titles, images, pairs, settings, run, weights))
        if start:
            encoder.heads[-1] = start.towards(encoder.heads[-1], choice.kept_share)
            context.record(**asdict(choice))

        if choice.prune_ratio and self.config.pruning == "learned":
            context.record(pruning_models=graph.pruning_models)
        if len(seen := corpus.items[np.unique(graph.edges)].inputs & self._reads(context)) == 1:
            context.record(note="text only" if Input.TEXT in seen else "images only")
        return encoder

    def _choose(self, start: Head, graph: Graph, context: Context) -> Choice:
        """Settle what is unset. Each trial head is trained without the baskets of the validation queries."""
        from cirp.train import Run, pretrain

        options = {name: values for name, values in OPTIONS.items() if getattr(self.config, name) is None}
        if not options or not (validation := context.validation(*self._reads(context))):
            return self._unchosen()
        graph, items, source = replace(graph, corpus=validation.train), graph.corpus.items, self.source_in(context)
        titles, images, before = items.titles.tolist(), items.images.tolist(), self.starting_encoding(context)
        run = Run(seed=context.seed, report=context.report, encode=self.starting_vectors(context))

        def score(head: Head) -> float:
            return validation.score(embed_with(lambda c: head(c.modality, before(c)), validation.items, source))

        def at_its_best_share(choice: Choice) -> Choice:
            if not len(pairs := graph.pairs(choice.prune_ratio)):
                return replace(choice, validation_ndcg=None)
            trial, settings = self.starting_encoder(context), choice.applied_to(self.settings(context))
            pretrain(trial, titles, images, pairs, settings, run, graph.weights(pairs))
            shares = sorted(options.get("kept_share", [choice.kept_share]))  # a tie goes to the least
            scores = [score(start.towards(trial.heads[-1], kept_share)) for kept_share in shares]
            return replace(choice, kept_share=shares[scores.index(max(scores))], validation_ndcg=max(scores))

        best = at_its_best_share(self._unchosen())
        for name in ("temperature", "prune_ratio"):
            for value in options.get(name, ())[1:]:
                other = at_its_best_share(replace(best, **{name: value}))
                if (other.validation_ndcg or 0) <= (best.validation_ndcg or 0):
                    break
                best = other
        note = "chosen on validation queries: " + ", ".join(f"{name}={getattr(best, name):g}" for name in options)
        context.record(note=note if best.kept_share else f"{note}, so no training is kept")
        return best

    def _unchosen(self) -> Choice:
        given = {name: getattr(self.config, name) for name in OPTIONS}
        return Choice(**{name: OPTIONS[name][0] if value is None else value for name, value in given.items()})

    def _starting_head(self, encoder: Encoder, context: Context) -> Head:
        from cirp.train import starting_head

        items, modalities = context.corpus.items, self.source_in(context).modalities
        columns = {modality: items.titles if modality == "text" else items.images for modality in modalities}
        return starting_head(encoder, columns, self.starting_vectors(context))

    def _reads(self, context: Context) -> frozenset[Input]:
        return frozenset(map(Input, self.source_in(context).modalities))
