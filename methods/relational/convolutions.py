"""Caser's convolutions as matrix products. A processor's own kernels are made for images, and are slow on these."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class ConvolutionsAsProducts(TorchFunctionMode):
    """For convolutions with one input channel, whose filters span its whole height or its whole width."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not functional.conv2d or not args[0].is_cpu:
            return func(*args, **(kwargs or {}))
        histories, filters, bias = args[:3]
        convolve = _horizontal if filters.shape[3] == histories.shape[3] else _vertical
        return convolve(histories.squeeze(1), filters.flatten(1), bias)


def _vertical(histories: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
    """Each filter is a weighted sum of a history's vectors."""
    return torch.baddbmm(bias[:, None], filters.expand(len(histories), -1, -1), histories).unsqueeze(2)


def _horizontal(histories: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
    """Each filter slides over some successive vectors, laid end to end."""
    flat, width, span = histories.flatten(1), histories.shape[2], filters.shape[1]
    windows = torch.stack([flat[:, start : start + span] for start in range(0, flat.shape[1] - span + 1, width)], 1)
    return (windows @ filters.T + bias).mT.unsqueeze(3)
