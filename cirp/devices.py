"""What the hardware can do. Asking about the processor does not import torch."""

from pathlib import Path
from typing import Literal, TypeAlias

Precision: TypeAlias = Literal["bf16", "fp32"]


def native_precision(kind: str) -> Precision:
    """bf16 where a device of this kind (`cpu`, `cuda` or `mps`) has instructions for it. Emulated, it is slower."""
    if kind == "cuda":
        import torch

        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    flags = Path("/proc/cpuinfo")
    return "bf16" if kind == "cpu" and flags.exists() and "avx512_bf16" in flags.read_text() else "fp32"
