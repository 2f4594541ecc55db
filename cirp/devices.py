"""What the hardware can do. Asking about the processor does not import torch."""

from functools import cache
from pathlib import Path
from typing import Literal

type Precision = Literal["int8", "bf16", "fp32"]
"""int8 is for embedding titles on a processor. All other work takes it as bf16."""


def native_precision(kind: str) -> Precision:
    """The quickest that a device of this kind (`cpu`, `cuda` or `mps`) has instructions for. Emulation is slower."""
    if kind == "cuda":
        import torch

        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    if kind != "cpu" or not processor_has("avx512_bf16"):
        return "fp32"
    # Intel's matrix units leave less for int8 to gain, and we have not measured it there.
    return "int8" if processor_has("avx512_vnni") and not processor_has("amx_bf16") else "bf16"


@cache
def processor_has(*flags: str) -> bool:
    """Only Linux tells."""
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and set(flags) <= set(cpuinfo.read_text().split())


def floating(precision: Precision) -> Literal["bf16", "fp32"]:
    return "bf16" if precision == "int8" else precision
