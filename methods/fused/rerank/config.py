"""rerank's settings."""

from pydantic import Field

from methods import MethodConfig


class RerankConfig(MethodConfig):
    shortlist: int = Field(150, ge=2, le=500)
    """How many of blend's best candidates are reordered."""
    max_trees: int = Field(200, ge=1)
    """The most trees. A fifth of the queries says when to stop. With few queries, there are 40 at most."""
    leaves: int = Field(15, ge=2, le=1024)
    """Of each tree. With few queries, half as many."""
    learning_rate: float = Field(0.1, gt=0)
    """LightGBM's step size."""
