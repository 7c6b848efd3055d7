"""The detector's losses, on the arrays of `frame_targets`."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from sonoform.captions.network import Detections
from sonoform.datamodules.sounds.targets import NO_EVENT

FORBIDDEN = -1e4  # a logit that no softmax chooses


def _binary(logits: Tensor, targets: Tensor, known: Tensor | float = 1.0) -> Tensor:
    """Binary cross entropy, summed over the last axis and averaged over frames."""
    losses = binary_cross_entropy_with_logits(logits.float(), targets, reduction="none")
    return (losses * known).sum(2).mean()


def _event_loss(logits: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """Cross entropy of each whole event's name, so that a short call counts as much as a long bed."""
    pooled = batch["event_frames"] @ logits.float()
    labels = batch["event_labels"]
    # Whatever else sounds at the time is no rival.
    beside = (batch["event_frames"] @ batch["labels"] > 0.2) | (batch["labels_known"][:, None] == 0)
    beside.scatter_(2, labels.clamp(min=0)[..., None], False)
    losses = cross_entropy(
        pooled.masked_fill(beside, FORBIDDEN).mT, labels, ignore_index=NO_EVENT, reduction="sum"
    )
    return losses / (labels != NO_EVENT).sum().clamp(min=1)


def detection_losses(found: Detections, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each loss that applies to what the network gives.

    Args:
        found: The network's output, with as many frames as the targets.
        batch: `frame_targets` of each soundscape, stacked.

    Returns:
        The scalar losses "labels" and "events", and with those outputs "counts" and "changes".
    """
    losses = {
        "labels": _binary(found.labels, batch["labels"], batch["labels_known"][:, None]),
        "events": _event_loss(found.labels, batch),
    }
    if found.counts is not None:
        losses["counts"] = _binary(found.counts, batch["counts"], batch["counts_known"])
    if found.changes is not None:
        losses["changes"] = _binary(found.changes, batch["changes"])
    return losses
