"""The non-sequential models of the paper's appendix A.1, as presets of RecBole's models."""

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from methods import Context, Corpus, Family, Input, Profile, Range, register
from methods.learning import stopping
from methods.learning.graph import ContrastConfig, GraphConfig, strongest
from methods.learning.stopping import PAPER_SEARCH, SMOKE, Learner, TrainingConfig
from methods.relational import data
from methods.relational.method import RecboleMethod

if TYPE_CHECKING:
    from methods.relational.learner import RecboleLearner

PAPER = {**stopping.PAPER, "quick": False}


class PresetConfig(TrainingConfig):
    dim: int = Field(64, ge=1, le=4096)
    """The vectors' width."""
    quick: bool = True
    """Train with shared negatives and our batches. Otherwise RecBole's loader and `calculate_loss` run."""


class Preset(RecboleMethod):
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: PAPER}

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.learner import RecboleLearner
        from methods.relational.quick import QUICK_LEARNERS

        kind = QUICK_LEARNERS[self.model] if self.config.quick else RecboleLearner
        learner = kind(self.settings(context.device, context.seed), self.purchases(corpus), self.config)
        self.adjust(learner)
        return learner

    def adjust(self, learner: RecboleLearner) -> None:
        """Make the changes that RecBole has no setting for."""


@register("mfbpr", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class MfBpr(Preset):
    """Matrix factorisation of the user-item log, with the BPR loss."""

    class Config(PresetConfig):
        learning_rate: float = Field(0.03, gt=0)
        """Adam's step size."""
        weight_decay: float = Field(4e-6, ge=0)
        """Adam's L2 penalty."""
        batch_size: int = Field(8192, ge=1)
        """Purchases in a step. A small log gets smaller batches, so that an epoch has several steps."""
        negatives: int = Field(32, ge=1, le=1024)
        """Random items that each purchase is compared with."""

    model = "BPR"

    def changes(self) -> dict[str, Any]:
        return {"embedding_size": self.config.dim}


@register("lightgcn", family=Family.REL_ONLY, needs={Input.RELATIONS})
class LightGcn(Preset):
    """LightGCN on the item-item graph, trained to predict its links."""

    class Config(GraphConfig, PresetConfig):
        layers: int = Field(3, ge=1, le=8)
        """Hops of propagation."""
        learning_rate: float = Field(0.1, gt=0)
        """Adam's step size."""
        batch_size: int = Field(32_768, ge=1)
        """Relations in a step. A small log gets smaller batches, so that an epoch has several steps."""
        min_epochs: int = Field(10, ge=1)
        """The shortest that early stopping lets training run. The score pauses after a few epochs, and then rises."""
        patience: int = Field(2, ge=1)
        """Epochs without progress on validation before stopping."""

    model = "LightGCN"
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: {**PAPER, "neighbours": 0}}
    search_space: ClassVar = {**PAPER_SEARCH, "layers": [1, 2, 3]}

    def changes(self) -> dict[str, Any]:
        return {"embedding_size": self.config.dim, "n_layers": self.config.layers, "reg_weight": 0}

    def purchases(self, corpus: Corpus) -> data.Purchases:
        return data.graph_as_purchases(strongest(corpus.relations, self.config.neighbours))

    def adjust(self, learner: RecboleLearner) -> None:
        """RecBole's graph joins users to items. With one table for both, each half of it is the item graph."""
        learner.model.user_embedding = learner.model.item_embedding


@register("sgl", family=Family.REL_ONLY, needs={Input.RELATIONS})
class Sgl(LightGcn):
    """LightGCN with a contrast between two views of the graph."""

    class Config(ContrastConfig, LightGcn.Config):
        pass

    model = "SGL"
    search_space: ClassVar = {
        **LightGcn.search_space,
        "temperature": Range(0.05, 0.4),
        "contrast_weight": Range(0.01, 0.5, log=True),
    }

    def changes(self) -> dict[str, Any]:
        config = self.config
        contrast = {"ssl_tau": config.temperature, "ssl_weight": config.contrast_weight}
        return {**super().changes(), **contrast, "drop_ratio": config.edge_dropout}
