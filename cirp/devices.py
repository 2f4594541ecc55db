"""What the hardware can do. Asking about the processor does not import torch."""

from pathlib import Path
from typing import Literal, TypeAlias

Precision: TypeAlias = Literal["int8", "bf16", "fp32"]
"""int8 is for embedding titles on a processor. All other work takes it as bf16."""


def native_precision(kind: str) -> Precision:
    """The quickest that a device of this kind (`cpu`, `cuda` or `mps`) has instructions for. Emulation is slower."""
    if kind == "cuda":
        import torch

        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    cpuinfo = Path("/proc/cpuinfo")
    flags = cpuinfo.read_text() if kind == "cpu" and cpuinfo.exists() else ""
    if "avx512_bf16" not in flags:
        return "fp32"
    # Intel's matrix units leave less for int8 to gain, and we have not measured it there.
    return "int8" if "avx512_vnni" in flags and "amx_bf16" not in flags else "bf16"


def floating(precision: Precision) -> Literal["bf16", "fp32"]:
    return "bf16" if precision == "int8" else precision
