"""Quicker arithmetic under a stock model's own forward pass, for embedding on a processor."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from cirp.devices import Precision
from cirp.errors import CirpError


@contextmanager
def arithmetic(device: torch.device, precision: Precision) -> Iterator[None]:
    """In int8, what is not an integer product is computed in bf16."""
    if precision == "int8" and device.type != "cpu":
        raise CirpError(f"int8 is for processors, and the device is {device.type}. Choose bf16 or fp32.")
    if precision == "fp32":
        with OneDnnLinear():
            yield
    else:
        with torch.autocast(device.type, torch.bfloat16), Int8Linear() if precision == "int8" else nullcontext():
            yield


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN. torch's default, MKL, reaches a third of that speed on AMD processors."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and args[0].is_cpu and torch.backends.mkldnn.is_available():
            inputs, *weights = args
            flat = inputs.reshape(-1, inputs.shape[-1]).to_mkldnn()
            return func(flat, *weights, **(kwargs or {})).to_dense().view(*inputs.shape[:-1], -1)
        return func(*args, **(kwargs or {}))


class Int8Linear(TorchFunctionMode):
    """Multiplies in 8-bit integers. Each token has a scale of its own, so no title's vector depends on its batch.

    It also takes two shortcuts that are finer than that rounding: GELU's plain form, and embeddings in bf16.
    """

    def __init__(self) -> None:
        super().__init__()
        self._weights: dict[Tensor, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and not kwargs and _suits_int8(*args):
            return self._linear(*args)
        if func is functional.gelu:
            return func(args[0])  # torch's tanh form is six times slower, and differs by less than int8's rounding
        result = func(*args, **(kwargs or {}))
        return result.bfloat16() if func is functional.embedding else result  # or every residual sum would be fp32

    def _linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if weight not in self._weights:
            self._weights[weight] = _quantised(weight)
        weights, weight_scales = self._weights[weight]
        tokens, token_scales = _quantised(inputs.flatten(end_dim=-2))
        outputs = torch._int_mm(tokens, weights.T).bfloat16().mul_(weight_scales.T).mul_(token_scales)
        return (outputs if bias is None else outputs.add_(bias.bfloat16())).view(*inputs.shape[:-1], -1)


def _suits_int8(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    """A layer that narrows follows an activation, whose few huge values would take all 255 steps. It stays in bf16."""
    widens_tokens = inputs.dim() == 3 and weight.shape[0] >= weight.shape[1]
    return widens_tokens and isinstance(weight, torch.nn.Parameter)


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Integers, and the scale that turns each row of them back."""
    rows = rows.float()
    scales = (rows.abs().amax(1, keepdim=True) / 126).clamp_min(1e-12).bfloat16()  # 126: bf16 may round it down
    return (rows / scales.float()).round_().to(torch.int8), scales
