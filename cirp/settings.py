"""The settings of training and pruning. The defaults suit CLIP on a CPU; the `PAPER_` ones are the paper's."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from cirp.sources import BLIP_DECODER


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


class TrainSettings(Settings):
    """What all three trainings share."""

    layers: int = Field(1, ge=-1)
    """How many top layers of each tower are trained; -1 trains everything, the embeddings too."""
    epochs: int = Field(4, ge=1)
    """Passes over the training pairs."""
    max_steps: int = Field(100, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    batch_size: int = Field(64, ge=1)
    """Pairs per batch, over all processes together."""
    accumulation: int = Field(1, ge=1)
    """Batches per update."""
    learning_rate: float = Field(1e-4, gt=0)
    """AdamW's rate in the first epoch."""
    rate_decay: float = Field(0.9, gt=0, le=1)
    """The factor on the learning rate after each epoch."""
    weight_decay: float = Field(0.05, ge=0)
    """AdamW's decoupled decay."""
    momentum: float = Field(0.995, ge=0, le=1)
    """How much of itself the momentum encoder keeps at each update."""
    queue_size: int = Field(1_024, ge=0)
    """Earlier keys that serve as negatives, per modality."""
    soft_weight: float = Field(0.4, ge=0, le=1)
    """The share of the momentum encoder's soft labels, reached after two epochs."""
    temperature: float = Field(0.07, ge=0.001, le=0.5)
    """Where the learned temperature starts."""
    max_tokens: int = Field(32, ge=3)
    """Longer titles are cut, in training and afterwards. SigLIP keeps its fixed length."""
    augment: bool = False
    """Crop and flip images at random. Their frozen layers then run at every step."""
    cache_megabytes: int = Field(1_000, ge=0)
    """The frozen layers' output is computed once if it fits in this much memory."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of training. `auto` is bf16 where the hardware has it. Embedding is always fp32."""
    gradient_checkpointing: bool = False
    """Recompute activations in the backward pass, to save memory."""
    workers: int = Field(0, ge=0)
    """Loader processes per device. With 0, images are read in threads."""
    checkpoint_seconds: float = Field(30, ge=0)
    """The time between checkpoints."""

    @field_validator("layers")
    @classmethod
    def _trains_something(cls, layers: int) -> int:
        if layers == 0:
            raise ValueError("train at least 1 layer, or -1 for all")
        return layers


class FinetuneSettings(TrainSettings):
    """Fine-tuning on each item's own title and image."""


class BlipSettings(FinetuneSettings):
    """BLIP's own fine-tuning, which adds image-text matching and captioning."""

    decoder: str = Field(BLIP_DECODER, min_length=1)
    """A `BlipForConditionalGeneration`: a hub name, a local folder or `tiny`."""
    batch_size: int = Field(8, ge=1)
    """Items per batch, over all processes together."""
    max_steps: int = Field(16, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    learning_rate: float = Field(3e-5, gt=0)
    """AdamW's rate in the first epoch."""


class PretrainSettings(TrainSettings):
    """Pre-training on related items (Eq. 6)."""

    itc: bool = True
    """Contrast each item's image with its own title (Eq. 4)."""
    cic: bool = True
    """Contrast each item with a related one (Eq. 5)."""
    max_steps: int = Field(400, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    batch_size: int = Field(128, ge=1)
    """Pairs per batch, over all processes together."""
    learning_rate: float = Field(3e-4, gt=0)
    """AdamW's rate in the first epoch."""


class GraphSettings(Settings):
    """The LightGCN auto-encoder whose scores decide what is pruned."""

    graph_dim: int = Field(64, ge=1)
    """The width of a node's embedding."""
    graph_layers: int = Field(2, ge=1)
    """Rounds of propagation."""
    graph_learning_rate: float = Field(0.02, gt=0)
    """Adam's rate."""
    graph_weight_decay: float = Field(1e-7, ge=0)
    """The L2 coefficient of Eq. 3."""
    graph_batch_size: int = Field(16_384, ge=1)
    """Edges per step. Each step propagates over the whole graph, so large batches cost little more."""
    graph_steps: int = Field(100, ge=1)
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
    "workers": 4,
    "checkpoint_seconds": 900,
}
PAPER_CLIP_FT = _PAPER | {"layers": -1, "batch_size": 64, "weight_decay": 0.01}
PAPER_BLIP_FT = _PAPER | {"layers": -1, "batch_size": 24}
PAPER_CIRP = _PAPER | {"layers": 6, "batch_size": 16}
PAPER_GRAPH: dict[str, Any] = {"graph_search": True, "graph_steps": 5_000}
