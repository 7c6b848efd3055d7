"""The labeler's losses. Network outputs have an axis of ensemble members first; targets do not."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from sonoform.datamodules.songs.augment import UNLABELLED

GROUP_STRIDE = 8  # frames between those that the group loss compares
SAME_MUSIC_COSINE = 0.5
GROUP_SHARPNESS = 8  # logits for each unit of cosine
LEAST_MISS = 1e-8  # keeps the gradient of a power below 1 finite


def focal_loss(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    """Average cross entropy times (1 - p) ** gamma over the labelled frames.

    Args:
        logits: (members, batch, frames, classes).
        targets: (batch, frames) classes, or `UNLABELLED`.
        gamma: 0 gives plain cross entropy.
    """
    targets = targets.expand(logits.shape[:-1]).flatten()
    surprise = cross_entropy(logits.flatten(0, 2).float(), targets, ignore_index=UNLABELLED, reduction="none")
    miss = -torch.expm1(-surprise)  # 1 - p
    labelled = (targets != UNLABELLED).sum().clamp(min=1)
    return (miss.clamp(min=LEAST_MISS) ** gamma * surprise).sum() / labelled


def masked_binary_loss(logits: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """Average binary cross entropy over the members, and over the places where `mask` is true.

    Args:
        logits: (members, ...).
        targets: (...) probabilities.
        mask: (...) booleans.
    """
    losses = binary_cross_entropy_with_logits(logits.float(), targets.expand_as(logits), reduction="none")
    return (losses.mean(dim=0) * mask).sum() / mask.sum().clamp(min=1)


def group_loss(embeddings: Tensor, groups: Tensor) -> Tensor:
    """Teach frames of the same music to have a cosine above one half, and other pairs one below.

    Args:
        embeddings: (members, batch, frames, width) unit vectors.
        groups: (batch, frames) numbers that are equal for the same music, or `UNLABELLED`.
    """
    embeddings = embeddings[:, :, ::GROUP_STRIDE]
    groups = groups[:, ::GROUP_STRIDE, None]
    logits = GROUP_SHARPNESS * (embeddings @ embeddings.mT - SAME_MUSIC_COSINE)
    same_music = (groups == groups.mT).float()
    labelled = groups != UNLABELLED
    return masked_binary_loss(logits, same_music, labelled & labelled.mT)
