"""blend's settings."""

from typing import Literal

from pydantic import Field

from methods import MethodConfig

Group = Literal["words", "characters", "categories", "encoders", "head", "co-purchases", "customers", "popularity"]
BASKET_MODELS = ("itemknn", "rules", "ease")


class BlendConfig(MethodConfig):
    encoders: tuple[str, ...] = ("sbert-whitened", "clip-whitened", "siglip2-whitened")
    """Methods whose dense vectors describe an item's content, from quickest to best. `[]` needs no download."""
    encoder_limits: dict[str, int] = Field({"clip-whitened": 10_000, "siglip2-whitened": 10_000})
    """The most distinct titles and images for which an encoder is worth its time. Beyond that it is left out, unless
    it is the first that reads one of the two."""
    without: tuple[Group, ...] = Field((), max_length=7)
    """Parts to leave out."""
    shrinkage: float = Field(1e-4, ge=0)
    """The L2 penalty on the mixing weights."""
    trust_in_histories: float = Field(0.5, ge=0, le=1)
    """Where the log has neither orders nor times: the learned weights' share beside a fixed mix."""
