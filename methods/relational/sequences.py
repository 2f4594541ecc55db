"""The sequential models of the paper's appendix A.1. They read the seeds as a purchase history."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from methods import Context, Corpus, Embeddings, Family, Input, Items, Profile, register
from methods.corpus import Array
from methods.learning.stopping import PAPER, SMOKE, EarlyStopped, Learner, TrainingConfig


class SequenceConfig(TrainingConfig):
    learning_rate: float = Field(0.01, gt=0)
    """Adam's step size."""
    weight_decay: float = Field(5e-6, ge=0)
    """Adam's L2 penalty."""
    batch_size: int = Field(4096, ge=1)
    """Predicted purchases in a step."""
    epochs: int = Field(6, ge=1)
    """How long to train where the log gives too few validation queries to stop early."""
    max_epochs: int = Field(10, ge=1)
    """The longest that early stopping lets training run."""
    patience: int = Field(2, ge=1)
    """Epochs without progress on validation before stopping."""
    max_length: int = Field(20, ge=1, le=1024)
    """The longest history."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The chance of dropping an activation."""


class SequenceMethod(EarlyStopped):
    kind: ClassVar[str]

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.sequence_learners import SequenceLearner

        return SequenceLearner(self.kind, corpus, self.config, context)

    def apply(self, state: dict[str, Array], items: Items) -> Embeddings:
        from methods.relational.sequence_learners import embeddings_of

        return embeddings_of(self.kind, self.config, state, items)


@register("caser", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class Caser(SequenceMethod):
    """Convolutions over the latest purchases."""

    class Config(SequenceConfig):
        window: int = Field(4, ge=1, le=100)
        """How many of the latest purchases the convolutions see."""
        max_epochs: int = Field(20, ge=1)
        """The longest that early stopping lets training run."""
        patience: int = Field(5, ge=1)
        """Epochs without progress on validation before stopping. Caser is slow to start."""

    kind = "caser"
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: {**PAPER, "window": 20, "dropout": 0.4}}


@register("gru4rec", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class Gru4Rec(SequenceMethod):
    """A recurrent network over the purchase history."""

    class Config(SequenceConfig):
        hidden: int = Field(64, ge=1, le=4096)
        """The recurrent state's width."""
        layers: int = Field(1, ge=1, le=8)
        """Recurrent layers."""

    kind = "gru4rec"
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: {**PAPER, "hidden": 128, "dropout": 0.3}}


@register("sasrec", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class SasRec(SequenceMethod):
    """Self-attention over the purchase history."""

    class Config(SequenceConfig):
        hidden: int = Field(128, ge=1, le=4096)
        """The feed-forward layers' width."""
        layers: int = Field(1, ge=1, le=8)
        """Attention blocks."""
        heads: int = Field(2, ge=1)
        """Attention heads."""

        @model_validator(mode="after")
        def heads_divide_dim(self) -> Self:
            if self.dim % self.heads:
                raise ValueError("`dim` must be a multiple of `heads`")
            return self

    kind = "sasrec"
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: {**PAPER, "hidden": 256, "layers": 2, "dropout": 0.5}}
