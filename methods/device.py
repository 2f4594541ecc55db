"""Where a model computes."""

from dataclasses import dataclass

from cirp.devices import Precision


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    """`cpu`, `cuda` or `mps`. The worker process sees only the GPUs that were asked for, so there is no index."""
    count: int = 1
    precision: Precision = "fp32"
