"""The settings of training and pruning. The defaults suit a CPU; the `PAPER_` ones are the paper's."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from cirp.sources import BLIP_DECODER

ALL_LAYERS = -1
INCIDENTAL = frozenset({"workers", "checkpoint_seconds", "gradient_checkpointing"})
"""Settings that never change the trained weights, and so may differ between a run and its continuation."""
_PAPER_LOSS = {"itc_weight": 1.0, "cic_of_items": False, "temperature": 0.07}


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


class TrainSettings(Settings):
    """What all three trainings share."""

    layers: int = Field(default=0, ge=ALL_LAYERS)
    """How many top layers of each tower are trained. -1 is everything, and 0 a new head on the encoder's vectors."""
    epochs: int = Field(default=4, ge=1)
    """Passes over the training pairs."""
    max_steps: int = Field(default=100, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    batch_size: int = Field(default=256, ge=1)
    """Pairs per batch, over all processes together. Where layers are trained, the default is 64."""
    accumulation: int = Field(default=1, ge=1)
    """Batches per update."""
    learning_rate: float = Field(default=3e-4, gt=0)
    """AdamW's rate in the first epoch. Where layers are trained, the default is 5e-5."""
    rate_decay: float = Field(default=0.9, gt=0, le=1)
    """The factor on the learning rate after each epoch."""
    weight_decay: float = Field(default=0.05, ge=0)
    """AdamW's decoupled decay."""
    momentum: float = Field(default=0.9, ge=0, le=1)
    """How much of itself the momentum encoder keeps at each update."""
    queue_size: int = Field(default=0, ge=0)
    """Earlier keys that serve as negatives, per modality."""
    soft_weight: float = Field(default=0.4, ge=0, le=1)
    """The share of the momentum encoder's soft labels, reached after two epochs."""
    temperature: float = Field(default=0.07, ge=0.001, le=0.5)
    """For a head it is fixed. Where layers are trained it is learned from here."""
    max_tokens: int = Field(default=128, ge=3)
    """Where layers are trained: longer titles are cut, then and afterwards. SigLIP keeps its fixed length."""
    augment: bool = False
    """Where layers are trained: crop and flip images at random."""
    dropout: bool = False
    """Where layers are trained: use the dropout that the model declares. Its draws vary with how a batch is split."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 where the hardware has it. Weights and the contrast stay in fp32."""
    gradient_checkpointing: bool = False
    """Recompute the layers' activations in the backward pass, to save memory."""
    workers: int = Field(default=0, ge=0)
    """Loader processes per device. With 0, images are read in threads."""
    checkpoint_seconds: float = Field(default=30, ge=0)
    """The time between checkpoints."""

    for_layers: ClassVar[dict[str, Any]] = {"batch_size": 64, "learning_rate": 5e-5}
    """The defaults where layers are trained, which a head's would wreck."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_for_layers(cls, given: Any) -> Any:
        return cls.for_layers | given if str(given.get("layers", 0)) != "0" else given


class FinetuneSettings(TrainSettings):
    """Fine-tuning on each item's own title and image."""


class BlipSettings(FinetuneSettings):
    """BLIP's own fine-tuning, which adds image-text matching and captioning."""

    decoder: str = Field(default=BLIP_DECODER, min_length=1)
    """A `BlipForConditionalGeneration`: a hub name, a local folder or `tiny`."""
    layers: int = Field(default=1, ge=ALL_LAYERS)
    """How many top layers of each tower and of the decoder are trained; -1 is everything."""
    batch_size: int = Field(default=8, ge=1)
    """Items per batch, over all processes together."""
    max_steps: int = Field(default=16, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    learning_rate: float = Field(default=3e-5, gt=0)
    """AdamW's rate in the first epoch."""

    for_layers: ClassVar[dict[str, Any]] = {}

    @field_validator("layers")
    @classmethod
    def _keeps_the_patches(cls, layers: int) -> int:
        if layers == 0:
            raise ValueError("matching needs every patch of an image, so train at least 1 layer")
        return layers


class PretrainSettings(TrainSettings):
    """Pre-training on related items (Eq. 6)."""

    itc: bool = True
    """Contrast each item's image with its own title (Eq. 4). Turning it off also turns off `hold`."""
    cic: bool = True
    """Contrast each item with a related one (Eq. 5)."""
    cic_of_items: bool = True
    """CIC contrasts the items' mean vectors, not image with title. Where layers are trained, the default is off."""
    itc_weight: float = Field(default=0.1, gt=0)
    """ITC's weight beside CIC. Where layers are trained, the default is the paper's 1."""
    hold: float = Field(default=6.0, ge=0)
    """For a head, on items that lack a title or an image: the weight of (1 - the cosine to the starting vector)."""
    epochs: int = Field(default=5, ge=1)
    """Passes over the training pairs."""
    learning_rate: float = Field(default=2e-3, gt=0)
    """AdamW's rate in the first epoch. Where layers are trained, the default is 5e-5."""
    temperature: float = Field(default=0.2, ge=0.001, le=0.5)
    """For a head it is fixed. Where layers are trained it is learned from here, and the default is 0.07."""

    for_layers: ClassVar[dict[str, Any]] = TrainSettings.for_layers | _PAPER_LOSS


class GraphSettings(Settings):
    """The LightGCN auto-encoder whose scores decide what is pruned."""

    graph_dim: int = Field(default=64, ge=1)
    """The width of a node's embedding."""
    graph_layers: int = Field(default=2, ge=1)
    """Rounds of propagation."""
    graph_learning_rate: float = Field(default=0.02, gt=0)
    """Adam's rate."""
    graph_weight_decay: float = Field(default=1e-7, ge=0)
    """The L2 coefficient of Eq. 3."""
    graph_batch_size: int = Field(default=16_384, ge=1)
    """Edges per step. Each step propagates over the whole graph, so large batches cost little more."""
    graph_steps: int = Field(default=100, ge=1)
    """The most steps. Held-out edges choose how many are made."""
    graph_search: bool = False
    """Choose the width, the layers, the rate and the decay from the paper's grid."""


_PAPER: dict[str, Any] = {
    "epochs": 10,
    "max_steps": 0,
    "learning_rate": 3e-5,
    "rate_decay": 0.9,
    "weight_decay": 0.05,
    "momentum": 0.995,
    "queue_size": 57_600,
    "soft_weight": 0.4,
    "temperature": 0.07,
    "max_tokens": 30,
    "dropout": True,
    "workers": 4,
    "checkpoint_seconds": 900,
}
PAPER_CLIP_FT = _PAPER | {"layers": -1, "batch_size": 64, "weight_decay": 0.01}
PAPER_BLIP_FT = _PAPER | {"layers": -1, "batch_size": 24}
PAPER_CIRP = _PAPER | _PAPER_LOSS | {"layers": 6, "batch_size": 16}
PAPER_GRAPH: dict[str, Any] = {"graph_search": True, "graph_steps": 5_000}
