"""The settings of training and pruning. The defaults suit CLIP on a CPU; the `PAPER_` ones are the paper's."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from cirp.sources import BLIP_DECODER

INCIDENTAL = frozenset({"workers", "checkpoint_seconds", "gradient_checkpointing"})
"""Settings that never change the trained weights, and so may differ between a run and its continuation."""


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


class TrainSettings(Settings):
    """What all three trainings share."""

    layers: int = Field(default=0, ge=-1)
    """How many top layers of each tower are trained. 0 is the last layer's MLP alone, and -1 is everything."""
    epochs: int = Field(default=4, ge=1)
    """Passes over the training pairs."""
    max_steps: int = Field(default=100, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    batch_size: int = Field(default=64, ge=1)
    """Pairs per batch, over all processes together."""
    accumulation: int = Field(default=1, ge=1)
    """Batches per update."""
    learning_rate: float = Field(default=5e-5, gt=0)
    """AdamW's rate in the first epoch."""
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
    """Where the learned temperature starts."""
    max_tokens: int = Field(default=128, ge=3)
    """Longer titles are cut, in training and afterwards. SigLIP keeps its fixed length."""
    augment: bool = False
    """Crop and flip images at random. Their frozen layers then run at every step."""
    cache_megabytes: int = Field(default=1_000, ge=0)
    """The frozen layers' output is computed once if it fits in this much memory."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of training. `auto` is bf16 where the hardware has it. Embedding is always fp32."""
    gradient_checkpointing: bool = False
    """Recompute activations in the backward pass, to save memory."""
    workers: int = Field(default=0, ge=0)
    """Loader processes per device. With 0, images are read in threads."""
    checkpoint_seconds: float = Field(default=30, ge=0)
    """The time between checkpoints."""


class FinetuneSettings(TrainSettings):
    """Fine-tuning on each item's own title and image."""


class BlipSettings(FinetuneSettings):
    """BLIP's own fine-tuning, which adds image-text matching and captioning."""

    decoder: str = Field(default=BLIP_DECODER, min_length=1)
    """A `BlipForConditionalGeneration`: a hub name, a local folder or `tiny`."""
    layers: int = Field(default=1, ge=-1)
    """How many top layers of each tower and of the decoder are trained; -1 is everything."""
    batch_size: int = Field(default=8, ge=1)
    """Items per batch, over all processes together."""
    max_steps: int = Field(default=16, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    learning_rate: float = Field(default=3e-5, gt=0)
    """AdamW's rate in the first epoch."""

    @field_validator("layers")
    @classmethod
    def _keeps_the_patches(cls, layers: int) -> int:
        if layers == 0:
            raise ValueError("matching needs every patch of an image, so train at least 1 layer")
        return layers


class PretrainSettings(TrainSettings):
    """Pre-training on related items (Eq. 6)."""

    itc: bool = True
    """Contrast each item's image with its own title (Eq. 4)."""
    cic: bool = True
    """Contrast each item with a related one (Eq. 5)."""
    epochs: int = Field(default=5, ge=1)
    """Passes over the training pairs."""
    max_steps: int = Field(default=500, ge=0)
    """A bound on the batches of a whole run, shared evenly among its epochs; 0 sets none."""
    text_only_steps: int = Field(default=130, ge=0)
    """A tighter bound where no item has an image, since titles alone overfit sooner; 0 sets none."""
    text_only_batch_factor: int = Field(default=4, ge=1)
    """Where no item has an image, batches are this many times larger: titles are cheap, and it evens out noise."""
    batch_size: int = Field(default=128, ge=1)
    """Pairs per batch, over all processes together."""
    learning_rate: float = Field(default=1.5e-4, gt=0)
    """AdamW's rate in the first epoch."""

    def on_titles_alone(self) -> "PretrainSettings":
        steps = min((bound for bound in (self.max_steps, self.text_only_steps) if bound), default=0)
        return self.model_copy(update={"max_steps": steps, "batch_size": self.batch_size * self.text_only_batch_factor})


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
    "workers": 4,
    "checkpoint_seconds": 900,
}
PAPER_CLIP_FT = _PAPER | {"layers": -1, "batch_size": 64, "weight_decay": 0.01}
PAPER_BLIP_FT = _PAPER | {"layers": -1, "batch_size": 24}
PAPER_CIRP = _PAPER | {"layers": 6, "batch_size": 16, "text_only_steps": 0, "text_only_batch_factor": 1}
PAPER_GRAPH: dict[str, Any] = {"graph_search": True, "graph_steps": 5_000}
