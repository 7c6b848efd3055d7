"""The detector's network, rearranged to run fast on a CPU. It can no longer be trained or saved.

On x86, its large layers multiply 8-bit integers (dynamic quantization). The weights are stored in 8 bits
anyway, and the logits move about as much as they do in bfloat16. This calls oneDNN's operators directly, as
torch's compiler does, because `torch.ao.quantization` is deprecated and has no dynamic convolution.
"""

import copy
import math
import os
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from sonoform.captions.backbones import ResNet
from sonoform.captions.network import DetectorNetwork, EventNet
from sonoform.errors import SonoformError
from sonoform.models.quantization import quantize_rows

# A smaller layer is not quantized. That includes the first convolution, which is by far the most sensitive.
FEWEST_WEIGHTS = 8192
SMALLEST_RANGE = 1e-12  # of a layer's input, so that one of all zeros has a scale
# An operator's last arguments: the output's scale, zero point and type, and no activation.
FLOAT_OUTPUT: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
ISA_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")  # variables that can keep oneDNN from using VNNI

Layer = nn.Conv1d | nn.Conv2d | nn.Linear


def has_int8() -> bool:
    """Whether oneDNN has fast 8-bit kernels for this processor."""
    has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    if not (has_onednn and torch.cpu.get_capabilities().get("avx2")):
        return False
    try:  # the operators are not public, so a later torch may lack them
        torch.ops.onednn.qlinear_prepack(torch.zeros(1, 1, dtype=torch.int8), None)
    except (AttributeError, RuntimeError):
        return False
    return True


def for_cpu(network: DetectorNetwork, bfloat16: bool) -> nn.Module:
    """Return a copy of `network`, which is in eval mode, that runs faster and agrees up to rounding.

    Args:
        network: It is left as it is.
        bfloat16: Whether the copy is to run under autocast. Its floating-point weights are then converted
            once, and not at every call.
    """
    fast = copy.deepcopy(network)
    is_quantized = False
    if type(fast) is EventNet:  # a subclass may have layers that `Int8Layer` cannot replace
        is_quantized = has_int8()
        _fold_batch_norms(fast.backbone.resnet)
        fast.backbone.resnet.maxpool = _MaxPoolBeforeReLU()
    for name, layer in list(fast.named_modules()):
        if not isinstance(layer, Layer):
            continue
        if is_quantized and layer.weight.numel() >= FEWEST_WEIGHTS:
            fast.set_submodule(name, Int8Layer(layer))
        elif bfloat16:
            layer.bfloat16()
    return fast


def _fold_batch_norms(resnet: ResNet) -> None:
    """Move each batch norm's scale and shift into the convolution before it."""
    for parent in list(resnet.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                parent.set_submodule(conv_name, fuse_conv_bn_eval(conv, norm))
                parent.set_submodule(norm_name, nn.Identity())


class _MaxPoolBeforeReLU(nn.Module):
    """ResNet's 3 x 3 max pooling with a stride of 2, one axis at a time. Torch's also finds the indices."""

    def forward(self, image: Tensor) -> Tensor:
        """Pool a (batch, channels, even, even) `image`. A negative result may be any negative input."""
        # Positive floats have the same order as their bits, and integers are compared far faster.
        pooled = image.view(torch.int16) if image.dtype == torch.bfloat16 else image
        for _ in range(2):
            even, odd = pooled[:, :, 0::2], pooled[:, :, 1::2]
            pooled = torch.maximum(even, odd)
            pooled[:, :, 1:].clamp_(min=odd[:, :, :-1])
            pooled = pooled.mT
        return pooled.view(image.dtype).float()


class Int8Layer(nn.Module):
    """A convolution or a linear layer whose inputs are quantized over their own range at every call.

    Args:
        layer: The floating-point layer, which has a bias. A convolution is padded by half of its kernel.
    """

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        weights, scales = quantize_rows(layer.weight.detach())
        scales = scales.flatten()
        geometry = []
        if isinstance(layer, nn.Linear):
            packed = torch.ops.onednn.qlinear_prepack(weights, None)
            self.operator = torch.ops.onednn.qlinear_pointwise.default
        else:
            padding = [size // 2 for size in layer.kernel_size]
            geometry = [layer.stride, padding, layer.dilation, layer.groups]
            packed = torch.ops.onednn.qconv_prepack(weights, scales, 1.0, 0, *geometry, None)
            self.operator = torch.ops.onednn.qconv_pointwise.default
        zero_points = torch.zeros(len(scales), dtype=torch.long)
        assert layer.bias is not None
        self.arguments = (packed, scales, zero_points, layer.bias.detach(), *geometry, *FLOAT_OUTPUT)

        # Without VNNI, pairs of products are added in 16 bits, which inputs over 127 would overflow.
        capabilities = torch.cpu.get_capabilities()
        has_vnni = capabilities.get("avx512_vnni") or capabilities.get("avx_vnni")
        uses_vnni = has_vnni and not any(variable in os.environ for variable in ISA_LIMITS)
        self.steps = 254 if uses_vnni else 126  # one is spare, since the zero point is rounded

    def forward(self, inputs: Tensor) -> Tensor:
        """Return what the layer gives for `inputs`, in float32."""
        inputs = inputs.float()
        lowest = min(inputs.amin().item(), 0)
        highest = max(inputs.amax().item(), SMALLEST_RANGE)
        scale = (highest - lowest) / self.steps
        if not math.isfinite(scale):
            raise SonoformError("the caption model's activations are NaN or infinite; check its weights")
        zero_point = math.ceil(-lowest / scale)
        # The half makes the conversion round. It is three times faster by way of int16.
        shifted = torch.add(torch.tensor(zero_point + 0.5), inputs, alpha=1 / scale)
        return self.operator(shifted.to(torch.int16).to(torch.uint8), scale, zero_point, *self.arguments)
