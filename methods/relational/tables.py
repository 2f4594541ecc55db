"""The non-sequential models of the paper's appendix A.1. Each learns a table of item vectors."""

from typing import ClassVar

from pydantic import Field

from methods import Context, Corpus, Family, Input, Range, register
from methods.learning.stopping import PAPER_SEARCH, ContrastConfig, EarlyStopped, Learner, TrainingConfig


@register("mfbpr", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class MfBpr(EarlyStopped):
    """Matrix factorisation of the user-item log, with the BPR loss."""

    class Config(TrainingConfig):
        weight_decay: float = Field(4e-6, ge=0)
        """Adam's L2 penalty."""

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.table_learners import FactorLearner

        return FactorLearner(corpus, self.config, context)


@register("lightgcn", family=Family.REL_ONLY, needs={Input.RELATIONS})
class LightGcn(EarlyStopped):
    """LightGCN on the item-item graph, trained to predict its links."""

    class Config(TrainingConfig):
        layers: int = Field(3, ge=1, le=8)
        """Hops of propagation."""
        learning_rate: float = Field(0.1, gt=0)
        """Adam's step size."""
        batch_size: int = Field(32_768, ge=1)
        """Relations in a step. A small log gets smaller batches, so that an epoch has several steps."""

    search_space: ClassVar = {**PAPER_SEARCH, "layers": [1, 2, 3]}

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.table_learners import LightGcnLearner

        return LightGcnLearner(corpus, self.config, context)


@register("sgl", family=Family.REL_ONLY, needs={Input.RELATIONS})
class Sgl(EarlyStopped):
    """LightGCN with a contrast between two views of the graph."""

    class Config(ContrastConfig, LightGcn.Config):
        pass

    search_space: ClassVar = {
        **LightGcn.search_space,
        "temperature": Range(0.05, 0.4),
        "contrast_weight": Range(0.01, 0.5, log=True),
    }

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.table_learners import SglLearner

        return SglLearner(corpus, self.config, context)
