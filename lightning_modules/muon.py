"""Muon (Jordan et al. 2024): momentum, orthogonalised. It needs far fewer epochs here than AdamW.

torch.optim.Muon needs a second optimiser for all but matrices, and uses bfloat16, which most CPUs emulate.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from sonoform.captions.backbones import has_bfloat16

THINNEST = 16  # a matrix with fewer rows or columns, such as an output layer, gets AdamW's update
MOMENTUM = 0.9  # Muon's, and AdamW's beta 1
SQUARE_MOMENTUM = 0.98  # AdamW's beta 2
ADAM_UPDATE_RMS = 0.2  # what Muon's updates are scaled to, so that one learning rate suits both
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # a step takes a singular value s to as + bs^3 + cs^5


def orthogonalise(matrix: Tensor) -> Tensor:
    """Move every singular value close to 1, by Newton-Schulz iteration.

    Args:
        matrix: (rows, columns).

    Returns:
        A matrix of the same shape, with the same singular vectors.
    """
    if matrix.shape[0] > matrix.shape[1]:  # work with the smaller Gram matrix
        return orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)  # b gram + c gram^2
        matrix = torch.addmm(matrix, polynomial, matrix, beta=a)  # a matrix + polynomial matrix
    return matrix


class Muon(torch.optim.Optimizer):
    """Muon for weight matrices and convolutions, and AdamW for the rest.

    Args:
        parameters: The tensors to train, or groups of them.
        lr: The learning rate, on AdamW's scale.
        weight_decay: Decoupled from the gradient, as in AdamW.
        bfloat16: Orthogonalise in that type, which is several times faster, unless on a CPU that lacks it.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, weight_decay: float, bfloat16: bool = False
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self.bfloat16 = bfloat16

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every weight that has a gradient.

        Args:
            closure: Computes the loss and the gradients first, as Lightning does.

        Returns:
            What `closure` returned, or None.
        """
        loss = closure() if closure else None
        device = self.param_groups[0]["params"][0].device
        is_emulated = device.type == "cpu" and not has_bfloat16()
        dtype = torch.bfloat16 if self.bfloat16 and not is_emulated else torch.float32
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            for group in self.param_groups:
                for weight in group["params"]:
                    if weight.grad is None:
                        continue
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(_update(weight.grad, self.state[weight], dtype), alpha=group["lr"])
        return loss


def _update(gradient: Tensor, state: dict[str, Any], dtype: torch.dtype) -> Tensor:
    """Advance one weight's running means in `state`, and give its step at a learning rate of 1."""
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    state["step"] += 1
    mean = state["mean"].lerp_(gradient, 1 - MOMENTUM)

    if gradient.dim() > 1 and min(gradient.shape[:2]) >= THINNEST:
        nesterov = gradient.lerp(mean, MOMENTUM)
        matrix = orthogonalise(nesterov.flatten(1).to(dtype))  # its RMS is about 1 / sqrt(its longer side)
        return matrix.reshape(gradient.shape) * (ADAM_UPDATE_RMS * max(matrix.shape) ** 0.5)

    square = state["square"].lerp_(gradient.square(), 1 - SQUARE_MOMENTUM)
    unbiased_mean = mean / (1 - MOMENTUM ** state["step"])
    unbiased_square = square / (1 - SQUARE_MOMENTUM ** state["step"])
    return unbiased_mean / (unbiased_square.sqrt() + 1e-8)
