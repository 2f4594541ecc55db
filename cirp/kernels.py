"""Quicker arithmetic under a stock model's own forward pass, for embedding on a processor."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from cirp.devices import Precision, processor_has
from cirp.errors import CirpError

INT8_STEPS = 126
"""To either side of zero. One is spare, since bf16 may round a scale down."""
ZERO_POINT = 128
SHORT_SEQUENCE = 80
USUAL_TOKENS = 1024
"""oneDNN lays weights out for a number of rows. Any other number works too."""


class Int8Layer:
    """Each token has a scale of its own, so no title's vector depends on its batch."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.scales = (weight.abs().amax(1) / INT8_STEPS).clamp_min(1e-12)
        steps = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.weight = torch.ops.onednn.qlinear_prepack(steps, [USUAL_TOKENS, weight.shape[1]])
        self.zero_points, self.bias = torch.zeros(len(weight), dtype=torch.long), bias.bfloat16()

    def __call__(self, inputs: Tensor) -> Tensor:
        tokens = inputs.flatten(end_dim=-2).bfloat16()
        scales = (tokens.abs().amax(1, keepdim=True) / INT8_STEPS).clamp_min(1e-12)
        steps = tokens.float().div_(scales.float()).add_(ZERO_POINT + 0.5).to(torch.uint8)  # the cast rounds down
        left, right = (steps, 1.0, ZERO_POINT), (self.weight, self.scales, self.zero_points)
        unscaled_bf16 = 1.0, 0, torch.bfloat16
        outputs = torch.ops.onednn.qlinear_pointwise(*left, *right, None, *unscaled_bf16, "none", [], "")
        return torch.addcmul(self.bias, outputs, scales, out=outputs).view(*inputs.shape[:-1], -1)


class Bf16Layer:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), USUAL_TOKENS)
        self.bias = bias.bfloat16()

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs.bfloat16(), self.weight, self.bias, "none", [], "")


type Layers = dict[Tensor, Int8Layer | Bf16Layer]
"""Linear layers by their weights, each converted and laid out for oneDNN once. Autocast would do so for every batch."""


@contextmanager
def arithmetic(device: torch.device, precision: Precision, layers: Layers) -> Iterator[None]:
    """It holds for this thread. `layers` may be shared for as long as the weights do not change."""
    if precision == "int8" and not (device.type == "cpu" and processor_has("avx512_bf16", "avx512_vnni")):
        raise CirpError("int8 needs a processor with AVX-512 VNNI and bf16 as the device. Choose bf16 or fp32.")
    if precision == "fp32":
        with OneDnnLinear():
            yield
    else:
        is_native = device.type == "cpu" and processor_has("avx512_bf16")
        with torch.autocast(device.type, torch.bfloat16), Reduced(precision, layers) if is_native else nullcontext():
            yield


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN. torch's default, MKL, reaches a third of that speed on AMD processors."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and args[0].is_cpu and torch.backends.mkldnn.is_available():
            inputs, *weights = args
            flat = inputs.reshape(-1, inputs.shape[-1]).to_mkldnn()
            return func(flat, *weights, **(kwargs or {})).to_dense().view(*inputs.shape[:-1], -1)
        return func(*args, **(kwargs or {}))


class Reduced(TorchFunctionMode):
    """Computes in bf16, with the quickest forms of linear layers, attention and GELU.

    Under int8, the linear layers that widen multiply in 8-bit integers.
    """

    def __init__(self, precision: Precision, layers: Layers) -> None:
        super().__init__()
        self._precision, self._layers = precision, layers

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and not kwargs and isinstance(args[1], nn.Parameter):
            return self._linear(*args)
        if func is functional.multi_head_attention_forward:
            # On strided inputs, torch multiplies by a copy of the frozen weights for every token.
            dense = {inputs: inputs.contiguous() for inputs in args[:3]}
            return func(*(dense[inputs] for inputs in args[:3]), *args[3:], **(kwargs or {}))
        if func is functional.scaled_dot_product_attention and len(args) == 3 and args[1].shape[-2] <= SHORT_SEQUENCE:
            return _short_attention(*args, **(kwargs or {}))
        if func is functional.gelu:
            return func(args[0])  # torch's tanh form is six times slower, and differs by less than bf16's rounding
        result = func(*args, **(kwargs or {}))
        return result.bfloat16() if func is functional.embedding else result  # or every residual sum would be fp32

    def _linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if weight not in self._layers:
            # In SigLIP 2, int8 in attention's layers triples the error, and in those that narrow it is worse still.
            widens_tokens = inputs.dim() == 3 and weight.shape[0] > weight.shape[1]
            kind = Int8Layer if self._precision == "int8" and widens_tokens else Bf16Layer
            self._layers[weight] = kind(weight, torch.zeros(len(weight)) if bias is None else bias)
        return self._layers[weight](inputs)


def _short_attention(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
    """The plain formula. torch's fused kernel is made for long sequences, and takes twice as long on titles."""
    mask = options.get("attn_mask")
    is_additive = mask is None or mask.is_floating_point()
    if not is_additive or any(options.get(name) for name in ("is_causal", "dropout_p", "enable_gqa")):
        return functional.scaled_dot_product_attention(query, key, value, **options)
    scores = query * (options.get("scale") or query.shape[-1] ** -0.5) @ key.mT
    return (scores if mask is None else scores.add_(mask)).softmax(-1) @ value
