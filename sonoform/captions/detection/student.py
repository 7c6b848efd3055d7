"""Inference with a distilled detector: how its two heads are combined, and how the result is decoded.

The label head learned from true labels, and is more accurate on isolated sounds. The distillation
head imitates a teacher that was trained on polyphonic recordings, where it better detects families of sound,
such as vehicles or water. The constants are tuned on the validation recordings of
benchmarks/caption_accuracy.py.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sonoform.captions.detection.decoding import TINY, Decoding
from sonoform.captions.detection.events import Calibration

# The weights of the distillation head's logits in a crowded scene. For a lone sound both fall to 0.
FAMILY_WEIGHT = 0.85
MEMBER_WEIGHT = 0.2
CROWDED = -2.0  # the logit of a second sound at which they are halved
CROWDING_FRAMES = 25  # over which that logit is averaged: 2 s
LOWEST_DISTILLED = -7.0  # logit, so that a class which the teacher lacks is not ruled out
CERTAINTY_POWER = 5  # of the label head's probability, so that it overrides the blend only near 1
# Families that are always judged as in a crowded scene. The label head takes a room's rumble for thunder.
NEEDS_TEACHER = ("thunderstorm",)

STUDENT_DECODING = Decoding(
    name_weight=0.03,
    certainty_weight=0.2,
    start_cost=0.5,
    thresholds=(0.5, 0.45, 0.8),
    source_threshold=0.18,
    count_evidence=0.8,
    child_weight=6.0,
    parent_threshold=0.02,
)
STUDENT_CALIBRATION = Calibration(threshold=0.28, prominence=3.0, faint_threshold=0.5)


def fuse_heads(
    logits: Tensor, distilled: Tensor, counts: Tensor, roots: np.ndarray, needs_teacher: np.ndarray
) -> Tensor:
    """Combine the two heads. A class's probability is that of its family, times its share of that family.

    Args:
        logits: (batch, frames, classes) of the label head.
        distilled: The same, of the distillation head.
        counts: (batch, frames, MAX_POLYPHONY) logits of at least 1, 2, ... active sounds.
        roots: (classes,) the broadest class of each one's family.
        needs_teacher: (classes,) whether each is in `NEEDS_TEACHER`.

    Returns:
        (batch, frames, classes) logits.
    """
    crowding = _crowding(counts)
    distilled = distilled.clamp(min=LOWEST_DISTILLED)
    root_columns = torch.as_tensor(roots, device=logits.device).expand_as(logits)
    logits = logits.scatter_reduce(-1, root_columns, logits, "amax")  # a family is as likely as any member

    always_blended = torch.as_tensor(needs_teacher, device=logits.device)
    blended = torch.lerp(logits, distilled, FAMILY_WEIGHT * crowding.maximum(always_blended)).sigmoid()
    certain = ~always_blended * logits.sigmoid() ** CERTAINTY_POWER
    family = torch.maximum(blended, certain).gather(-1, root_columns)
    log_members = functional.logsigmoid(torch.lerp(logits, distilled, MEMBER_WEIGHT * crowding))
    member = (log_members - log_members.gather(-1, root_columns)).clamp(max=0).exp()
    return (family * member).logit(TINY)


def _crowding(counts: Tensor) -> Tensor:
    """(batch, frames, 1) from 0 to 1: how likely a second sound is, in the nearby frames that have one."""
    has_sound = counts[..., 0].sigmoid()
    weighted = torch.stack([has_sound * counts[..., 1], has_sound], 1)
    sums, weights = functional.avg_pool1d(weighted, CROWDING_FRAMES, 1, CROWDING_FRAMES // 2).unbind(1)
    return (sums / (weights + TINY) - CROWDED).sigmoid()[..., None]
