"""Training for every section labeler."""

import math
from pathlib import Path
from typing import Any, Literal

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from sonoform.datamodules.songs.augment import UNLABELLED
from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.datamodule import SongData
from sonoform.errors import SonoformError
from sonoform.inference.joint import fit_prior
from sonoform.lightning_modules.muon import Muon
from sonoform.sections.features import HOP
from sonoform.sections.labels import plain
from sonoform.sections.model import SectionModel
from sonoform.sections.networks import Scores, build_network, within

BOUNDARY_WEIGHT, PROGRESS_WEIGHT, GROUP_WEIGHT = 8.0, 0.3, 0.7
GROUP_STRIDE = 8  # frames between those that the group loss compares


def focal_loss(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    """Cross entropy times (1 - p) ** gamma, over labelled frames. Logits have an axis of members first."""
    targets = targets.expand(logits.shape[:-1]).flatten()
    surprise = cross_entropy(logits.flatten(0, 2).float(), targets, ignore_index=UNLABELLED, reduction="none")
    weights = (-torch.expm1(-surprise)).clamp(min=1e-8) ** gamma
    return (weights * surprise).sum() / (targets != UNLABELLED).sum().clamp(min=1)


def _masked_bce(logits: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    losses = binary_cross_entropy_with_logits(logits.float(), targets.expand_as(logits), reduction="none")
    return (losses.mean(0) * mask).sum() / mask.sum().clamp(min=1)


def group_loss(embeddings: Tensor, groups: Tensor) -> Tensor:
    """Teaches frames of the same music to have a cosine above one half, and other pairs one below."""
    embeddings, groups = embeddings[:, :, ::GROUP_STRIDE], groups[:, ::GROUP_STRIDE, None]
    known = groups != UNLABELLED
    return _masked_bce(
        8 * (embeddings @ embeddings.mT - 0.5), (groups == groups.mT).float(), known & known.mT
    )


class LabelerModule(LightningModule):
    """A network that names each frame, and with the "form" front end also finds boundaries and groups.

    Args:
        width: The size of the hidden state; for "mel", of each direction of its one BiLSTM layer.
        layers: How many times link and mixer layers alternate.
        mixer: What mixes along time.
        members: The size of the ensemble.
        gamma: The focal loss's exponent; 0 is cross entropy.
        optimizer: Plain SGD as in the paper, or Muon with a warm-up and cosine decay.
        init_from: A model to fine-tune: "shipped", a run folder or a model file. It sets the network's sizes.
    """

    task = "sections"

    def __init__(
        self,
        labels: list[str],
        front_end: str = "form",
        width: int = 64,
        layers: int = 2,
        mixer: Literal["lstm", "transformer"] = "lstm",
        members: int = 1,
        dropout: float = 0.15,
        gamma: float = 0.5,
        optimizer: Literal["muon", "sgd"] = "muon",
        learning_rate: float = 6e-3,
        weight_decay: float = 0.1,
        init_from: str | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.labels, self.front_end = labels, front_end
        self.sizes = {
            "width": width,
            "layers": layers,
            "mixer": mixer,
            "members": members,
            "dropout": dropout,
        }
        start = None if init_from is None else SectionModel.load(init_from)
        if start and start.front_end != front_end:
            raise SonoformError(f"{init_from} reads {start.front_end} features, and this config {front_end}")
        self.sizes = start.sizes if start else self.sizes
        self.inherited_songs = start.trained_on if start else []
        self.network = build_network(front_end, len(labels), self.sizes)
        if start:
            self._inherit(start)
        self.accuracy = MulticlassAccuracy(
            max(len(labels), 2), average="micro", ignore_index=UNLABELLED, validate_args=False
        )
        self.boundary_overlap = MeanMetric()

    def _inherit(self, start: SectionModel) -> None:
        """Take a model's weights. Of its label outputs, those with a name in our label set carry over."""
        names = [plain(label) for label in start.labels]
        ours = [index for index, label in enumerate(self.labels) if plain(label) in names]
        theirs = [names.index(plain(self.labels[index])) for index in ours]
        state = self.network.state_dict()
        for name, tensor in start.network.state_dict().items():
            if "label_head" in name:
                state[name][ours] = tensor[theirs]
            else:
                state[name].copy_(tensor)

    def _loss(self, scores: Scores, batch: dict[str, Tensor]) -> Tensor:
        loss = focal_loss(scores.labels, batch["labels"], self.hparams["gamma"])
        if scores.boundaries is None or scores.embeddings is None or scores.progress is None:
            return loss
        inside = within(batch["labels"], batch["lengths"])
        return (
            loss
            + BOUNDARY_WEIGHT * _masked_bce(scores.boundaries, batch["boundaries"], inside)
            + PROGRESS_WEIGHT * focal_loss(scores.progress, batch["progress"], 0)
            + GROUP_WEIGHT * group_loss(scores.embeddings, batch["groups"])
        )

    def training_step(self, batch: dict[str, Tensor]) -> Tensor:
        loss = self._loss(self.network(batch["frames"], batch["lengths"]), batch)
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: dict[str, Tensor]) -> None:
        scores = self.network(batch["frames"], batch["lengths"])
        self.accuracy.update(scores.labels.float().log_softmax(3).mean(0).argmax(2), batch["labels"])
        if scores.boundaries is not None:
            found, true = (
                scores.boundaries.mean(0).sigmoid() * (batch["labels"] != UNLABELLED),
                batch["boundaries"],
            )
            self.boundary_overlap.update(
                2 * (found * true).sum(1) / (found.square() + true.square()).sum(1).clamp(min=1e-6)
            )

    def on_validation_epoch_end(self) -> None:
        scores = {"val/accuracy": self.accuracy.compute()}
        if self.front_end == "form":
            scores["val/boundary_overlap"] = self.boundary_overlap.compute()
        self.log_dict(scores | {"val/score": sum(scores.values()) / len(scores)}, prog_bar=True)
        self.accuracy.reset()
        self.boundary_overlap.reset()

    def configure_optimizers(self) -> Any:
        rate, decay = self.hparams["learning_rate"], self.hparams["weight_decay"]
        if self.hparams["optimizer"] == "sgd":
            return torch.optim.SGD(self.parameters(), rate, weight_decay=decay)
        optimizer = Muon(self.parameters(), rate, decay)
        steps = max(self.trainer.estimated_stepping_batches, 1)

        def share(step: int) -> float:
            return min(20 * (step + 1) / steps, 1) * (1 + math.cos(math.pi * step / steps)) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def as_model(self, songs: list[Song]) -> SectionModel:
        """The network with priors counted in `songs`: all that analysis needs."""
        forms = [
            [(self.labels.index(s.label), (s.end - s.start) / HOP) for s in song.sections] for song in songs
        ]
        trained_on = sorted({*self.inherited_songs, *(song.identity for song in songs)})
        prior = fit_prior(forms, len(self.labels))
        return SectionModel(self.network, self.labels, self.front_end, self.sizes, prior, trained_on)

    def export(self, path: Path, data: SongData) -> None:
        self.as_model(data.train + data.validation).save(path)
