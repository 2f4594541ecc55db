"""Graph learning (the paper's appendix A.3): an encoder's vectors, refined by convolutions over the item graph."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from methods import Context, Corpus, Family, Input, Profile, Range, Skip, register
from methods.corpus import Relations
from methods.embeddings import unit_rows
from methods.fused.feature_fusion import EncoderConfig
from methods.learning.graph import ContrastConfig, GraphConfig, strongest
from methods.learning.stopping import PAPER, PAPER_SEARCH, SMOKE, EarlyStopped, Learner, TrainingConfig
from methods.semantic.start import encoder_methods, starting_vectors

CONTENT = frozenset({Input.TEXT, Input.IMAGE})


@register("gl-gcn", family=Family.REL_SEM, needs={Input.RELATIONS}, any_of=CONTENT, cold=False)
class Gcn(EarlyStopped):
    """A GCN over the item graph, from the fine-tuned encoder's vectors, trained to predict links."""

    class Config(EncoderConfig, GraphConfig, TrainingConfig):
        dim: int = Field(128, ge=1, le=4096)
        """The vectors' width."""
        layers: int = Field(2, ge=1, le=8)
        """Graph convolutions."""
        learning_rate: float = Field(0.003, gt=0)
        """Adam's step size."""
        epochs: int = Field(3, ge=1)
        """How long to train where the log gives too few validation queries to stop early."""
        max_epochs: int = Field(15, ge=1)
        """The longest that early stopping lets training run."""
        batch_size: int = Field(65_536, ge=1)
        """Relations in a step. A small log gets smaller batches, so that an epoch has several steps."""

    validated_on = CONTENT
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: {**PAPER, "encoder": "blip", "neighbours": 0}}
    search_space: ClassVar = {**PAPER_SEARCH, "layers": [1, 2, 3]}

    def builds_on(self) -> Sequence[str]:
        return encoder_methods(self.config.encoder)

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.fused.gcn_learner import GcnLearner

        described = corpus.items[corpus.has(*CONTENT)]
        content = starting_vectors(context, self.config.encoder, described)
        # The graph's nodes are the items that the encoder has a vector for.
        owners, features = described.ids[content.present], unit_rows(content.vectors[content.present])
        relations = corpus.relations
        inside = np.isin(relations.pairs, owners).all(axis=1)
        if not inside.any():
            raise Skip("no relation joins two items that have content, so there is nothing to train on")
        pairs = strongest(Relations(relations.pairs[inside], relations.counts[inside]), self.config.neighbours)
        return GcnLearner(owners, features, np.searchsorted(owners, pairs), self.config, context)


@register("gl-gcl", family=Family.REL_SEM, needs={Input.RELATIONS}, any_of=CONTENT, cold=False)
class Gcl(Gcn):
    """The same GCN, with a contrast between two views of the graph."""

    class Config(ContrastConfig, Gcn.Config):
        pass

    search_space: ClassVar = {
        **Gcn.search_space,
        "temperature": Range(0.05, 0.4),
        "contrast_weight": Range(0.001, 0.5, log=True),
    }
