"""The method `recbole`, which runs any of RecBole's models that needs only the log."""

import json
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, Json, field_validator, model_validator

from methods import Context, Corpus, Embeddings, Family, Input, Items, Profile, Range, register
from methods.corpus import Array
from methods.learning.stopping import PAPER, EarlyStopped, Learner, TrainingConfig
from methods.method import Presets, SearchSpace
from methods.relational import data, models

if TYPE_CHECKING:
    from methods.relational.adapter import Settings


class RecboleMethod(EarlyStopped):
    """A RecBole model by its name. A subclass says which, and how its settings differ from RecBole's."""

    model: str

    def changes(self) -> dict[str, Any]:
        return {}

    def settings(self, device: str = "cpu", seed: int = 0) -> Settings:
        from methods.relational.adapter import make_settings

        return make_settings(self.model, self.changes(), self.config, device, seed)

    def purchases(self, corpus: Corpus) -> data.Purchases:
        sequential = self.model in models.SEQUENTIAL
        return data.purchases_in_order(corpus.interactions) if sequential else data.distinct_purchases(corpus)

    def learner(self, corpus: Corpus, context: Context) -> Learner:
        from methods.relational.learner import RecboleLearner

        return RecboleLearner(self.settings(context.device, context.seed), self.purchases(corpus), self.config)

    def apply(self, state: dict[str, Array], items: Items) -> Embeddings:
        if self.model in models.ITEM_VECTORS:
            return super().apply(state, items)
        from methods.relational.ranking import model_as_embeddings, weights_as_embeddings

        if self.model in models.ITEM_WEIGHTS:
            return weights_as_embeddings(state, items)
        return model_as_embeddings(self.settings(), state, items)


class AnyModelConfig(TrainingConfig):
    model: Literal[tuple(models.WORKING)] = "BPR"  # type: ignore[valid-type]
    """The name of one of RecBole's general or sequential models."""
    settings: dict[str, Any] | Json[dict[str, Any]] = Field({})
    """The model's own settings, under RecBole's names, as in '{"n_layers": 3}'."""
    max_length: int = Field(20, ge=1, le=1024)
    """The longest history of a sequential model."""
    learning_rate: float = Field(0.001, gt=0)
    """Adam's step size."""
    weight_decay: float = Field(0.0, ge=0)
    """Adam's L2 penalty."""
    batch_size: int = Field(2048, ge=1)
    """Samples in a step. A small log gets smaller batches, so that an epoch has several steps."""
    negatives: int = Field(1, ge=1, le=1024)
    """Random items that each purchase is compared with, where the model's loss takes any."""
    max_epochs: int = Field(50, ge=1)
    """The longest that early stopping lets training run."""
    patience: int = Field(5, ge=1)
    """Epochs without progress on validation before stopping."""

    @field_validator("model", mode="before")
    @classmethod
    def _known_model(cls, given: Any) -> str:
        name = {name.lower(): name for name in (*models.WORKING, *models.REFUSED)}.get(str(given).lower())
        if name is None:
            raise ValueError(
                f"RecBole has no such general or sequential model. Choose from {', '.join(models.WORKING)}"
            )
        if name in models.REFUSED:
            raise ValueError(f"{name} cannot run here, since {models.REFUSED[name]}")
        return name

    @field_validator("settings", mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        try:
            return json.loads(given) if isinstance(given, str) else given
        except ValueError:
            raise ValueError("""give a JSON object, such as '{"n_layers": 3}'""") from None

    @model_validator(mode="after")
    def _settings_suit_the_model(self) -> Self:
        defaults = models.default_settings(self.model) if self.settings else {}
        for key, value in self.settings.items():
            if key not in defaults:
                raise ValueError(f"{self.model} has no setting '{key}'. It has {', '.join(defaults) or 'none'}")
            allowed = (int, float) if isinstance(defaults[key], float) else (type(defaults[key]),)
            if defaults[key] is not None and type(value) not in allowed:
                raise ValueError(f"{self.model}'s '{key}' takes a value like {json.dumps(defaults[key])}")
        return self


@register("recbole", family=Family.REL_ONLY, needs={Input.INTERACTIONS}, by_name_only=True)
class AnyModel(RecboleMethod):
    """Any general or sequential model of RecBole that needs only the log."""

    Config = AnyModelConfig
    profiles: ClassVar[Presets] = {Profile.SMOKE: {"epochs": 2, "max_epochs": 2}, Profile.PAPER: PAPER}
    search_space: ClassVar[SearchSpace] = {"learning_rate": Range(1e-4, 3e-2, log=True)}

    def __init__(self, config: AnyModelConfig) -> None:
        super().__init__(config)
        self.model = config.model

    def changes(self) -> dict[str, Any]:
        return {"MAX_ITEM_LIST_LENGTH": self.config.max_length, **self.config.settings}
