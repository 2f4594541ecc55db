"""Methods that stop early on validation queries, and then refit on the whole log."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

from pydantic import Field

from cirp.stopping import stop_early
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
PAPER = {"batch_size": 2048, "learning_rate": 1e-3, "negatives": 1, "epochs": 100, "max_epochs": 500, "patience": 10}


class TrainingConfig(MethodConfig):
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
    min_epochs: int = Field(1, ge=1)
    """The shortest that early stopping lets training run, unless `max_epochs` is less."""
    max_epochs: int = Field(20, ge=1)
    """The longest that early stopping lets training run."""
    patience: int = Field(3, ge=1)
    """Epochs without progress on validation before stopping."""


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
        learner = self.learner(validation.train, context)
        unscored = min(config.min_epochs, config.max_epochs) - 1

        def scores() -> Iterator[float]:
            for epoch in range(config.max_epochs):
                learner.train_epoch()
                advance(1)
                if epoch >= unscored:
                    yield validation.score(self.apply(learner.state(), validation.items))

        with context.progress("choosing epochs (at most)", config.max_epochs) as advance:
            best = stop_early(scores(), config.patience)
        context.record(validation_ndcg=round(best.score, 4))
        return unscored + best.rounds
