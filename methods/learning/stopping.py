"""Early stopping on validation queries, then a refit on the whole log."""

from abc import abstractmethod
from typing import Any, ClassVar, Protocol

from pydantic import Field

from methods import Context, Corpus, Embeddings, Input, Items, Method, MethodConfig, Profile, Range
from methods.corpus import Array
from methods.embeddings import look_up
from methods.method import Presets, SearchSpace

PAPER_SEARCH: SearchSpace = {
    "learning_rate": Range(1e-4, 3e-2, log=True),
    "weight_decay": Range(1e-7, 3e-5, log=True),
    "dim": [16, 32, 64, 128],
}
SMOKE = {"dim": 16, "epochs": 2, "max_epochs": 2}
PAPER = {"batch_size": 2048, "learning_rate": 1e-3, "epochs": 100, "max_epochs": 500, "patience": 10}
MIN_GAIN = 0.005
"""An epoch must beat the best score by this share to count as progress."""


class TrainingConfig(MethodConfig):
    dim: int = Field(64, ge=1, le=4096)
    """The vectors' width."""
    learning_rate: float = Field(0.02, gt=0)
    """Adam's step size."""
    weight_decay: float = Field(1e-6, ge=0)
    """Adam's L2 penalty."""
    batch_size: int = Field(16_384, ge=1)
    """Positive pairs in a step. A small log gets smaller batches, so that an epoch has several steps."""
    negatives: int = Field(16, ge=1, le=1024)
    """Random items that each positive pair is compared with."""
    epochs: int = Field(10, ge=1)
    """How long to train where the log gives too few validation queries to stop early."""
    max_epochs: int = Field(20, ge=1)
    """The longest that early stopping lets training run."""
    patience: int = Field(3, ge=1)
    """Epochs without progress on validation before stopping."""


class ContrastConfig(MethodConfig):
    temperature: float = Field(0.2, gt=0)
    """Of the contrast between views."""
    contrast_weight: float = Field(0.02, ge=0)
    """The contrast's weight beside the BPR loss."""
    edge_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of edges that a view lacks."""


class Learner(Protocol):
    def train_epoch(self) -> None: ...

    def state(self) -> dict[str, Any]:
        """The arrays that embedding needs."""


class EarlyStopped(Method):
    """Trains until validation stops improving, then trains afresh on the whole corpus for that many epochs."""

    max_gpus = 1
    validated_on: ClassVar = frozenset({Input.RELATIONS})
    profiles: ClassVar[Presets] = {Profile.SMOKE: SMOKE, Profile.PAPER: PAPER}
    search_space: ClassVar[SearchSpace] = PAPER_SEARCH

    @abstractmethod
    def learner(self, corpus: Corpus, context: Context) -> Learner: ...

    def apply(self, state: dict[str, Array], items: Items) -> Embeddings:
        """Embed items from a learner's state. By default it holds a `table` and the item ids of its rows."""
        return look_up(state["table"], state["owners"], items.ids)

    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        return self.apply(context.fitted("model", lambda: self._fit(corpus, context)), items)

    def _fit(self, corpus: Corpus, context: Context) -> dict[str, Any]:
        epochs = int(context.fitted("epochs", lambda: {"epochs": self._choose_epochs(context)})["epochs"])
        context.record(epochs=epochs)
        learner = self.learner(corpus, context)
        with context.progress("training", epochs) as advance:
            for _ in range(epochs):
                learner.train_epoch()
                advance(1)
        return learner.state()

    def _choose_epochs(self, context: Context) -> int:
        config, validation = self.config, context.validation(*self.validated_on)
        if validation is None:
            return config.epochs
        learner, best_score, best_epoch = self.learner(validation.train, context), -1.0, 0
        with context.progress("choosing epochs (at most)", config.max_epochs) as advance:
            for epoch in range(1, config.max_epochs + 1):
                learner.train_epoch()
                score = validation.score(self.apply(learner.state(), validation.items))
                if score > best_score * (1 + MIN_GAIN):
                    best_score, best_epoch = score, epoch
                advance(1)
                if epoch - best_epoch >= config.patience:
                    break
        context.record(validation_ndcg=round(best_score, 4))
        return best_epoch
