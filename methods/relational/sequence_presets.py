"""The sequential models of the paper's appendix A.1, as presets of RecBole's models."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from methods import Embeddings, Family, Input, Items, Profile, register
from methods.corpus import Array
from methods.embeddings import look_up
from methods.learning.stopping import SMOKE
from methods.relational import presets
from methods.relational.data import PADDING

if TYPE_CHECKING:
    from methods.relational.learner import RecboleLearner

PAPER = {**presets.PAPER, "loss": "pairwise", "popular_share": 0.0, "layer_rate_share": 1.0}
PAPER |= {"start_averaging": False, "own_prediction": True}


class SequenceConfig(presets.PresetConfig):
    loss: Literal["softmax", "pairwise"] = "softmax"
    """RecBole's cross-entropy, which `quick` takes among the negatives alone; or the paper's BPR or BCE."""
    negatives: int = Field(64, ge=1, le=1024)
    """Random items that each purchase is compared with."""
    popular_share: float = Field(0.4, ge=0, le=1)
    """Under `quick`: the share of the negatives that are drawn by popularity."""
    learning_rate: float = Field(0.03, gt=0)
    """Adam's step size for the item vectors."""
    layer_rate_share: float = Field(0.03, gt=0)
    """The layers' step size, as a share of that. Layers that move as fast as the vectors learn only popularity."""
    batch_size: int = Field(4096, ge=1)
    """Predicted purchases in a step."""
    epochs: int = Field(3, ge=1)
    """How long to train where the log gives too few validation queries to stop early."""
    max_epochs: int = Field(3, ge=1)
    """The longest that early stopping lets training run."""
    patience: int = Field(1, ge=1)
    """Epochs without progress on validation before stopping."""
    max_length: int = Field(20, ge=1, le=1024)
    """The longest history."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The chance of dropping an activation."""
    start_averaging: bool = True
    """Start the layers as an average of the history's vectors, and not at random as RecBole does."""
    own_prediction: bool = False
    """Rank by the model's prediction for the seeds as a history, as the paper does, and not by its item vectors."""


class SequencePreset(presets.Preset):
    def changes(self) -> dict[str, Any]:
        config = self.config
        sizes = {"embedding_size": config.dim, "MAX_ITEM_LIST_LENGTH": config.max_length}
        return {**sizes, "loss_type": "CE" if config.loss == "softmax" else "BPR", "dropout_prob": config.dropout}

    def adjust(self, learner: RecboleLearner) -> None:
        from methods.learning.pairwise import adam

        config, vectors = self.config, learner.model.item_embedding.weight
        layers = [parameter for parameter in learner.model.parameters() if parameter is not vectors]
        learner.optimiser = adam([vectors], config)
        learner.optimiser.add_param_group({"params": layers, "lr": config.learning_rate * config.layer_rate_share})

    def apply(self, state: dict[str, Array], items: Items) -> Embeddings:
        if self.config.own_prediction:
            return super().apply(state, items)
        return look_up(state["item_embedding.weight"][1:], state["owners"], items.ids)


@register("caser", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class Caser(SequencePreset):
    """Convolutions over the latest purchases."""

    class Config(SequenceConfig):
        window: int = Field(3, ge=1, le=100)
        """How many of the latest purchases the convolutions see."""
        layer_rate_share: float = Field(0.01, gt=0)
        """The layers' step size, as a share of `learning_rate`."""

    model = "Caser"
    profiles: ClassVar = {
        Profile.SMOKE: SMOKE,
        Profile.PAPER: {**PAPER, "window": 20, "dropout": 0.4},
    }

    def changes(self) -> dict[str, Any]:
        window = min(self.config.window, self.config.max_length)
        return {**super().changes(), "MAX_ITEM_LIST_LENGTH": window, "reg_weight": 0}

    def adjust(self, learner: RecboleLearner) -> None:
        from torch.nn import init

        super().adjust(learner)
        if self.config.start_averaging:
            model = learner.model
            # The first vertical filter adds up the window, and both dense layers pass that on.
            init.ones_(model.conv_v.weight[0])
            init.zeros_(model.conv_v.bias)
            init.eye_(model.fc1.weight)
            init.eye_(model.fc2.weight)
            init.zeros_(model.item_embedding.weight[PADDING])


@register("gru4rec", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class Gru4Rec(SequencePreset):
    """A recurrent network over the purchase history."""

    class Config(SequenceConfig):
        hidden: int = Field(64, ge=1, le=4096)
        """The recurrent state's width."""
        layers: int = Field(1, ge=1, le=8)
        """Recurrent layers."""

    model = "GRU4Rec"
    profiles: ClassVar = {
        Profile.SMOKE: SMOKE,
        Profile.PAPER: {**PAPER, "hidden": 128, "dropout": 0.3},
    }

    def changes(self) -> dict[str, Any]:
        return {**super().changes(), "hidden_size": self.config.hidden, "num_layers": self.config.layers}

    def adjust(self, learner: RecboleLearner) -> None:
        from torch.nn import init

        super().adjust(learner)
        if self.config.start_averaging:
            # The last third of a GRU's weights makes the new state, which the gates mix with the old one.
            new_state = slice(2 * self.config.hidden, None)
            for of_input, of_state in learner.model.gru_layers.all_weights:
                init.eye_(of_input[new_state])
                init.zeros_(of_state[new_state])
            init.eye_(learner.model.dense.weight)
            init.zeros_(learner.model.dense.bias)


@register("sasrec", family=Family.REL_ONLY, needs={Input.INTERACTIONS})
class SasRec(SequencePreset):
    """Self-attention over the purchase history."""

    class Config(SequenceConfig):
        learning_rate: float = Field(0.01, gt=0)
        """Adam's step size for the item vectors."""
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

    model = "SASRec"
    profiles: ClassVar = {Profile.SMOKE: SMOKE, Profile.PAPER: {**PAPER, "hidden": 256, "layers": 2, "dropout": 0.5}}

    def changes(self) -> dict[str, Any]:
        config = self.config
        sizes = {"hidden_size": config.dim, "inner_size": config.hidden, "n_layers": config.layers}
        dropouts = {"hidden_dropout_prob": config.dropout, "attn_dropout_prob": config.dropout}
        return {**super().changes(), **sizes, **dropouts, "n_heads": config.heads}

    def adjust(self, learner: RecboleLearner) -> None:
        from torch.nn import init

        from methods.learning.pairwise import BceLoss

        super().adjust(learner)
        if self.config.loss == "pairwise":
            learner.model.loss_fct = BceLoss()  # the paper's loss, which RecBole does not offer
        if self.config.start_averaging:
            # Attention starts out even, so it passes on the history's mean. At 4 times, that outweighs the last item.
            attention = learner.model.trm_encoder.layer[0].multi_head_attention
            init.eye_(attention.value.weight)
            init.eye_(attention.dense.weight).detach().mul_(4)
