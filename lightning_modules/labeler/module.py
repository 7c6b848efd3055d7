"""The section labeler's LightningModule and its losses."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from sonoform.datamodules.songs.augment import UNLABELLED
from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.datamodule import SongData
from sonoform.errors import SonoformError
from sonoform.inference.joint import DEFAULT_WEIGHTS, DecoderWeights, fit_prior
from sonoform.lightning_modules.base import LOSS, SCORE, OptimizedModule, checkpoint_format
from sonoform.lightning_modules.labeler.decoder_fitting import fit_decoder
from sonoform.lightning_modules.labeler.leaks import other_songs
from sonoform.lightning_modules.muon import Muon
from sonoform.lightning_modules.optimizers import WarmUpCosine
from sonoform.lightning_modules.warm_start import (
    PretrainedModel,
    check_same_settings,
    pretrained_recipe,
    transfer_by_label,
)
from sonoform.models.choices import Choice, Recipe, as_recipe, build_network, with_defaults
from sonoform.models.files import run_model
from sonoform.sections.features.frames import HOP
from sonoform.sections.features.front_ends import COLUMNS
from sonoform.sections.labels import DETECTOR_KEY, FIRST_DETECTOR, LATEST_DETECTOR, SEVEN
from sonoform.sections.layers import within
from sonoform.sections.model import DECODER_KEY, TASK, SectionModel, read_section_model
from sonoform.sections.networks import NETWORKS, BackboneLabeler, FormLabeler, MelLabeler, Scores, run_network

SongBatch = dict[str, Tensor]  # as `collate` makes it

BOUNDARY_WEIGHT = 8.0
GROUP_WEIGHT = 0.7
PROGRESS_WEIGHT = 0.3
GROUP_STRIDE = 8  # frames between those that the group loss compares
SAME_MUSIC_COSINE = 0.5
GROUP_SHARPNESS = 8  # logits for each unit of cosine
MIN_ERROR_PROBABILITY = 1e-8  # keeps the gradient of a power below 1 finite


class LabelerModule(OptimizedModule):
    """Trains a network that labels each frame, and that may also find boundaries and groups.

    Args:
        labels: The label set.
        front_end: What the frames are, as `SongData.front_end` describes it.
        inputs: The columns of a frame, if the front end is not ours.
        network: A class that is built as `Network(inputs, labels, ...)`. By default that of `init_from`, else
            FormLabeler for the "form" front end, and MelLabeler for any other.
        backbone: In place of a network, a class that is built as `Backbone(inputs, ...)` and gives hidden
            states, (batch, frames, width). It gets all of our heads and losses.
        init_from: A model to fine-tune: "shipped", a run folder or a model file.
        trust: Class paths that `init_from` may import.
        gamma: The focal loss's exponent; 0 is cross entropy.
        boundary_weight: The weight of the loss on the boundary logits. The label loss has weight 1.
        group_weight: The weight of the contrastive loss on the embeddings.
        progress_weight: The weight of the auxiliary loss on each frame's position in its section.
        loop_rules: Whether its model file leaves a track of one loop to the rules in `arrangement`. They
            apply only with the "form" front end and the seven labels.
    """

    task = TASK
    from_data = ("labels", "front_end", "inputs")
    from_checkpoint = ("network", "backbone", "init_from")
    networks = NETWORKS

    def __init__(
        self,
        labels: list[str],
        front_end: str | dict = "form",
        inputs: int | None = None,
        network: Choice | None = None,
        init_from: str | None = None,
        trust: list[str] | None = None,
        gamma: float = 0.5,
        boundary_weight: float = BOUNDARY_WEIGHT,
        group_weight: float = GROUP_WEIGHT,
        progress_weight: float = PROGRESS_WEIGHT,
        backbone: Choice | None = None,
        loop_rules: bool = False,
        **optimization: Any,
    ) -> None:
        super().__init__(partial(Muon, lr=6e-3, weight_decay=0.1), WarmUpCosine, **optimization)
        self.labels = labels
        self.front_end = front_end
        if inputs is None and not isinstance(front_end, str):
            raise SonoformError("a front end of your own needs `inputs`, the columns of a frame")
        self.loop_rules = loop_rules and front_end == "form" and tuple(labels) == SEVEN
        self.inputs = inputs or COLUMNS[str(front_end)]
        self.gamma = gamma
        self.boundary_weight = boundary_weight
        self.group_weight = group_weight
        self.progress_weight = progress_weight

        self.inherited_songs: list[str] = []
        self.follows_bars = True
        self.detector = LATEST_DETECTOR
        self.decoder_weights = DEFAULT_WEIGHTS  # where their fitting starts
        self.fitted_weights: DecoderWeights | None = None  # once `export` has run
        self.fits_decoder = True
        network = self.choose_network(network, backbone, BackboneLabeler, self.inputs)
        if init_from is None and trust:
            raise SonoformError("model.trust applies only with model.init_from")
        if init_from is None:
            usual = FormLabeler if front_end == "form" else MelLabeler
            self._build_network(as_recipe(network, usual, NETWORKS))
        else:
            self._start_from(init_from, network, trust or ())
        self.resolve(network=None if backbone else self.recipe.spec)

        classes = max(len(labels), 2)  # torchmetrics refuses a single class
        self.accuracy = MulticlassAccuracy(
            classes, average="micro", ignore_index=UNLABELLED, validate_args=False
        )
        self.boundary_overlap = MeanMetric()

    def _build_network(self, recipe: Recipe) -> None:
        self.recipe = with_defaults(recipe, "model.network", positional=2)
        self.network = build_network(self.recipe, self.inputs, len(self.labels))

    def _start_from(self, model: str, network: Choice | None, trust: Sequence[str]) -> None:
        """Take a model's network and weights. Of its label outputs, those with a name of ours carry over."""
        tensors, _, theirs = read_section_model(model)
        check_same_settings({"front_end": self.front_end, "inputs": self.inputs}, theirs, model)
        self.inherited_songs = theirs["trained_on"]
        self.decoder_weights = DecoderWeights(**theirs.get(DECODER_KEY, {}))

        self._build_network(pretrained_recipe(network, theirs["network"], NETWORKS, trust, model))
        pretrained = PretrainedModel(model, tensors, theirs["labels"], theirs["network"])
        transfer_by_label(self.network, self.recipe, self.inputs, self.labels, pretrained)

    def forward(self, frames: Tensor, lengths: Tensor) -> Scores:
        """Score (batch, frames, inputs), with (batch,) lengths. The scores have an axis of members first."""
        return run_network(self.network, frames, lengths, len(self.labels))

    def loss(self, scores: Scores, batch: SongBatch) -> Tensor:
        """Sum the weighted losses of those `scores` that the network gives, against a `batch`'s targets."""
        self._check_weights_apply(scores)
        loss = focal_loss(scores.labels, batch["labels"], self.gamma)
        if scores.boundaries is not None:
            inside = within(batch["labels"], batch["lengths"])
            loss = loss + self.boundary_weight * masked_binary_loss(
                scores.boundaries, batch["boundaries"], inside
            )
        if scores.progress is not None:
            loss = loss + self.progress_weight * focal_loss(scores.progress, batch["progress"], gamma=0)
        if scores.embeddings is not None:
            loss = loss + self.group_weight * group_loss(scores.embeddings, batch["groups"])
        return loss

    def _check_weights_apply(self, scores: Scores) -> None:
        for setting, usual, output in (
            ("boundary_weight", BOUNDARY_WEIGHT, "boundaries"),
            ("group_weight", GROUP_WEIGHT, "embeddings"),
            ("progress_weight", PROGRESS_WEIGHT, "progress"),
        ):
            if getattr(scores, output) is None and getattr(self, setting) not in (usual, 0):
                raise SonoformError(f"model.{setting} does not apply: the network gives no {output}")

    def on_train_start(self) -> None:
        """Training reads the latest voice detector, even where it resumes from an older checkpoint."""
        self.detector = LATEST_DETECTOR

    def training_step(self, batch: SongBatch, batch_idx: int = 0) -> Tensor:
        """Return a batch's loss."""
        loss = self.loss(self(batch["frames"], batch["lengths"]), batch)
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: SongBatch, batch_idx: int = 0) -> None:
        """Add a batch to the validation scores."""
        self._evaluate_batch(batch, LOSS)

    def test_step(self, batch: SongBatch, batch_idx: int = 0) -> None:
        """Add a batch to the frame-level test scores. `FusionCallback` scores decoded sections."""
        self._evaluate_batch(batch, "test/loss")

    def predict_step(self, batch: SongBatch, batch_idx: int = 0) -> list[Tensor]:
        """Return each song's label probabilities, (frames, labels), with a frame every 0.2 s."""
        logits = self(batch["frames"], batch["lengths"]).labels.float().mean(dim=0)
        return [song[:length].softmax(dim=1) for song, length in zip(logits, batch["lengths"], strict=True)]

    def _evaluate_batch(self, batch: SongBatch, loss_name: str) -> None:
        scores = self(batch["frames"], batch["lengths"])
        self.log(loss_name, self.loss(scores, batch), batch_size=len(batch["lengths"]), sync_dist=True)
        log_posteriors = scores.labels.float().log_softmax(dim=3).mean(dim=0)
        self.accuracy.update(log_posteriors.argmax(dim=2), batch["labels"])
        if scores.boundaries is not None:
            found = scores.boundaries.mean(dim=0).sigmoid() * (batch["labels"] != UNLABELLED)
            self.boundary_overlap.update(_dice(found, batch["boundaries"]))

    def on_validation_epoch_end(self) -> None:
        """Log frame accuracy, the overlap of boundaries if the network gives any, and their mean."""
        self._log_scores("val", SCORE)

    def on_test_epoch_end(self) -> None:
        """Log the same for the test songs."""
        self._log_scores("test", "test/score")

    def _log_scores(self, stage: str, score_name: str) -> None:
        scores = {f"{stage}/accuracy": self.accuracy.compute()}
        if self.boundary_overlap.update_called:
            scores[f"{stage}/boundary_overlap"] = self.boundary_overlap.compute()
        scores[score_name] = torch.stack(list(scores.values())).mean()
        self.log_dict(scores, prog_bar=True)
        self.accuracy.reset()
        self.boundary_overlap.reset()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Record the voice detector, and the songs and the decoder of the model that this started from."""
        super().on_save_checkpoint(checkpoint)
        checkpoint["inherited_songs"] = self.inherited_songs
        checkpoint[DETECTOR_KEY] = self.detector
        checkpoint[DECODER_KEY] = asdict(self.decoder_weights)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Restore what `on_save_checkpoint` recorded, with the defaults of older checkpoints."""
        self.inherited_songs = checkpoint.get("inherited_songs", self.inherited_songs)
        self.detector = checkpoint.get(DETECTOR_KEY, FIRST_DETECTOR)
        self.decoder_weights = DecoderWeights(**checkpoint.get(DECODER_KEY, {}))
        self.fits_decoder = DECODER_KEY in checkpoint  # those of 0.3.0 and before keep their answers
        # Checkpoints of format 1 keep the scores that they had off the bar grid.
        self.follows_bars = checkpoint_format(checkpoint) > 1

    @classmethod
    def checkpoint_arguments(cls, saved: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
        """As for any module. The network of a `checkpoint` of format 1 is known only from its run's model."""
        if checkpoint_format(saved) > 1:
            return super().checkpoint_arguments(saved, checkpoint)
        _, _, description = read_section_model(run_model(checkpoint))
        return {"network": description["network"], "init_from": None}

    def check_split(self, saved: dict[str, Any], checkpoint: Path, datamodule: SongData) -> None:
        """Refuse a `checkpoint` whose `saved` split is not that of `datamodule`."""
        if checkpoint_format(saved) > 1:
            super().check_split(saved, checkpoint, datamodule)
            return
        # Its hash of the data cannot be made again, so its songs are compared instead.
        settings = {name: value for name, value in saved["split"].items() if name != "data"}
        super().check_split({"split": settings}, checkpoint, datamodule)
        self.inherited_songs = other_songs(checkpoint, datamodule.train + datamodule.validation)

    def as_model(self, songs: Sequence[Song]) -> SectionModel:
        """Return the network with priors that are counted in `songs`: all that analysis needs."""
        forms = [
            [(self.labels.index(part.label), (part.end - part.start) / HOP) for part in song.sections]
            for song in songs
        ]
        return SectionModel(
            network=self.network,
            network_spec=self.recipe.spec,
            labels=self.labels,
            front_end=self.front_end,
            inputs=self.inputs,
            prior=fit_prior(forms, len(self.labels)),
            trained_on=sorted({*self.inherited_songs, *(song.identity for song in songs)}),
            follows_bars=self.follows_bars,
            detector=self.detector,
            weights=self.fitted_weights or self.decoder_weights,
            loop_rules=self.loop_rules,
        )

    def export(self, path: Path, datamodule: SongData) -> None:
        """Write the model file `path`, with priors and decoder weights from the songs of `datamodule`."""
        self.fitted_weights = None
        if self.fits_decoder:
            seen = {*self.inherited_songs, *(song.identity for song in datamodule.extra)}
            held_out = [song for song in datamodule.validation if song.identity not in seen]
            self.fitted_weights = fit_decoder(self.as_model(datamodule.train), held_out, datamodule.frames)
        self.as_model(datamodule.train + datamodule.validation).save(path)


def _dice(found: Tensor, true: Tensor) -> Tensor:
    """Each song's overlap of two (batch, frames) curves, from 0 to 1."""
    total = (found.square() + true.square()).sum(dim=1)
    return 2 * (found * true).sum(dim=1) / total.clamp(min=1e-6)


def focal_loss(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    """Average cross entropy times (1 - p) ** gamma over the labelled frames.

    Args:
        logits: (members, batch, frames, classes).
        targets: (batch, frames) classes, or `UNLABELLED`.
        gamma: 0 gives plain cross entropy.
    """
    targets = targets.expand(logits.shape[:-1]).flatten()
    nll = cross_entropy(logits.flatten(0, 2).float(), targets, ignore_index=UNLABELLED, reduction="none")
    error_probability = -torch.expm1(-nll)  # 1 - p
    labelled = (targets != UNLABELLED).sum().clamp(min=1)
    return (error_probability.clamp(min=MIN_ERROR_PROBABILITY) ** gamma * nll).sum() / labelled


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
    """Contrastive loss: frames of one group should have a cosine above one half, and other pairs below.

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
