"""The non-sequential models of the paper's appendix A.1. Each learns a table of item vectors."""

from typing import ClassVar

from pydantic import Field

from methods import Context, Corpus, Family, Input, Range, register
from methods.learning.stopping import PAPER_SEARCH, ContrastConfig, EarlyStopped, Learner, TrainingConfig


@register("mfbpr", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class MfBpr(EarlyStopped):
    """Matrix factorisation of the user-item log, with the BPR loss."""

    class Config(TrainingConfig):
        pass

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.table_learners import FactorLearner

        return FactorLearner(corpus, self.config, context)


@register("lightgcn", family=Family.REL_ONLY, needs={Input.RELATIONS})
class LightGcn(EarlyStopped):
    """LightGCN on the item-item graph, trained to predict its links."""

    class Config(TrainingConfig):
        layers: int = Field(2, ge=1, le=8)
        """Hops of propagation."""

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
