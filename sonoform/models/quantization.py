"""8-bit quantization of weights, so that a whole network fits in the package."""

from collections.abc import Mapping

import torch
from torch import Tensor

SCALE = ".row_scale"  # follows the name of a quantized tensor
SMALLEST = 20_000  # numbers; a smaller tensor is kept as it is
LARGEST_BYTE = 127


def quantize_rows(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return (rows, ...) `weights` in int8, and the (rows, 1, ...) scales to multiply them by."""
    peaks = weights.float().abs().amax(tuple(range(1, weights.dim())), keepdim=True)
    scales = peaks.clamp(min=1e-12) / LARGEST_BYTE
    return (weights / scales).round().to(torch.int8), scales


def quantize(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Round each large matrix among `tensors` to 8 bits, with a scale for each row."""
    quantized = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and tensor.dim() > 1 and tensor.numel() >= SMALLEST:
            quantized[name], quantized[name + SCALE] = quantize_rows(tensor)
    return quantized


def dequantize(quantized: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors that `quantize` made `quantized` from, each number within 1 / 254 of its row's largest."""
    return {
        name: tensor * quantized[name + SCALE] if name + SCALE in quantized else tensor
        for name, tensor in quantized.items()
        if not name.endswith(SCALE)
    }
