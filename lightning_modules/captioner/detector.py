"""Training the sound event detector: its LightningModule and its losses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, binary_cross_entropy_with_logits, cross_entropy
from torchmetrics.classification import BinaryF1Score

from sonoform.captions.captioner import TASK
from sonoform.captions.detection.decoding import Decoding
from sonoform.captions.detection.detector import (
    KIND,
    NETWORKS,
    REPLAY_BUFFER,
    Detector,
    run_network,
    spectrograms_for,
)
from sonoform.captions.detection.events import Calibration
from sonoform.captions.detection.student import STUDENT_CALIBRATION, STUDENT_DECODING
from sonoform.captions.front_end import FEATURES
from sonoform.captions.network import BackboneDetector, Detections, DetectorNetwork, EventNet, class_head
from sonoform.captions.ontology import subtree
from sonoform.captions.text.vocabulary import Vocabulary
from sonoform.datamodules.sounds.examples import NO_EVENT
from sonoform.errors import SonoformError
from sonoform.lightning_modules.base import LOSS, SCORE, OptimizedModule
from sonoform.lightning_modules.captioner.calibration import calibrate
from sonoform.lightning_modules.captioner.replay_buffer import fill_replay_buffer
from sonoform.lightning_modules.muon import Muon
from sonoform.lightning_modules.optimizers import Trapezoid
from sonoform.lightning_modules.warm_start import (
    PretrainedModel,
    check_same_settings,
    pretrained_recipe,
    transfer_by_label,
)
from sonoform.models.choices import Choice, Recipe, as_recipe, build_network, with_defaults
from sonoform.models.files import MODEL_FILE, load_model, model_path, save_model
from sonoform.models.quantization import dequantize, quantize

CALIBRATION_SIZE = 200  # the most mixed recordings of each kind on which confidences are fitted

Batch = dict[str, Tensor]


def from_own_run(checkpoint: Path) -> dict[str, str]:
    """The argument that starts a module from the model of a `checkpoint`'s own run, if that has finished."""
    model = checkpoint.with_name(MODEL_FILE)
    return {"init_from": str(model)} if model.is_file() else {}


class DetectorModule(OptimizedModule):
    """Trains a network to predict which sounds are active in each frame.

    Args:
        labels: The classes.
        parents: The broader class of each class that has one.
        teacher_outputs: The number of classes of the data's teacher, or 0 if it has none.
        network: A class that is built as `Network(inputs, labels, ...)` and called as
            `forward(frames, lengths)`, and gives logits for each frame. By default EventNet.
        backbone: In place of a network, a class that is built as `Backbone(inputs, ...)` and gives hidden
            states, (batch, frames, width). It gets all of our heads and losses.
        pretrained: Whether EventNet's ResNet starts from its ImageNet weights, as it does by default.
        init_from: `shipped` or another detector to start from. Classes carry over by name.
        trust: The classes that `init_from` may import.
        label_weight: The weight of the frame-level classification loss.
        event_weight: The weight of the event-level classification loss.
        count_weight: The weight of the loss on the number of sounds, for a network that predicts it.
        change_weight: The weight of the loss on onsets and offsets, for a network that predicts them.
        teacher_weight: The weight of distillation on the teacher's own classes, for a network with our heads.
        distilled_weight: The weight of distillation on our classes, in the distillation head.

    Attributes:
        named_labels: The classes that the exported model names. It calls any other unknown.
        detector: The trained detector as `export` last wrote it.
    """

    task = TASK
    from_data: tuple[str, ...] = ("labels", "parents", "teacher_outputs")
    from_checkpoint = ("network", "backbone")
    networks = NETWORKS
    default_optimizer: Choice = partial(Muon, lr=2.5e-3, weight_decay=0.1)
    detector: Detector

    def __init__(
        self,
        labels: list[str],
        parents: dict[str, str] | None = None,
        teacher_outputs: int = 0,
        network: Choice | None = None,
        pretrained: bool | None = None,
        init_from: str | None = None,
        trust: list[str] | None = None,
        label_weight: float = 0.5,
        event_weight: float = 1.0,
        count_weight: float = 1.0,
        change_weight: float = 2.0,
        teacher_weight: float = 0.2,
        distilled_weight: float = 0.4,
        backbone: Choice | None = None,
        **optimization: Any,
    ) -> None:
        # Since Python 3.14, `self` would bind the partial as a method.
        super().__init__(type(self).default_optimizer, partial(Trapezoid, warm_up=0.02), **optimization)
        self.labels = labels
        self.parents = parents or {}
        self.named_labels = labels
        self.loss_weights = {
            "labels": label_weight,
            "events": event_weight,
            "counts": count_weight,
            "changes": change_weight,
            "teacher": teacher_weight,
            "distilled": distilled_weight,
        }
        self.calibration = Calibration()
        self.decoding = Decoding()
        self.inherited_words: Vocabulary | None = None

        network = self.choose_network(network, backbone, BackboneDetector, FEATURES)
        if init_from is None and trust:
            raise SonoformError("model.trust applies only with model.init_from")
        if init_from is None:
            recipe = as_recipe(network, EventNet, NETWORKS)
            if teacher_outputs and recipe.target in NETWORKS.values():
                recipe = replace(recipe, init_args={"distilled": True} | recipe.init_args)
            self._build_network(recipe)
        else:
            self._start_from(init_from, network, trust or ())
        if teacher_outputs:
            self.calibration = STUDENT_CALIBRATION
            self.decoding = STUDENT_DECODING
        is_new_event_net = isinstance(self.network, EventNet) and not init_from
        if pretrained and not is_new_event_net:
            raise SonoformError("model.pretrained applies only to a new EventNet")
        if is_new_event_net and pretrained is not False:
            self.network.load_pretrained()
        self.spectrograms = spectrograms_for(self.network)
        # Only training uses this head, so the model file holds nothing that predicts the teacher's classes.
        self.teacher_head = None
        if teacher_outputs and isinstance(self.network, DetectorNetwork | BackboneDetector):
            self.teacher_head = class_head(self.network.label_head.in_features, teacher_outputs)

        self.resolve(network=None if backbone else self.recipe.spec)
        self.hparams["pretrained"] = False  # a checkpoint holds all the weights
        self.frame_f = BinaryF1Score(validate_args=False)

    def _build_network(self, recipe: Recipe) -> None:
        self.recipe = with_defaults(recipe, "model.network", positional=2)
        self.network = build_network(self.recipe, FEATURES, len(self.labels))

    def _start_from(self, model: str, network: Choice | None, trust: Sequence[str]) -> None:
        tensors, theirs = load_model(model_path(model, TASK), TASK)
        check_same_settings({"network": KIND}, theirs, model)
        settings = theirs["settings"]
        self._build_network(pretrained_recipe(network, settings["network"], NETWORKS, trust, model))
        weights = dequantize(tensors)
        weights.pop(REPLAY_BUFFER, None)
        pretrained = PretrainedModel(model, weights, settings["outputs"], settings["network"])
        transfer_by_label(self.network, self.recipe, FEATURES, self.labels, pretrained)
        self.calibration = Calibration(**settings["calibration"])
        self.decoding = Decoding(**settings["decoding"])
        self.inherited_words = Vocabulary.from_json(theirs["labels"], theirs["classes"])

    @classmethod
    def checkpoint_arguments(cls, saved: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
        """As for any module, but start from the model of the `checkpoint`'s own run, if that has finished.

        It holds the vocabulary, calibration and replay buffer that the run inherited from a file
        that may have changed since.
        """
        return super().checkpoint_arguments(saved, checkpoint) | from_own_run(checkpoint)

    def forward(self, audio: Tensor) -> Detections:
        """Detect the sounds in (batch, samples) mono `audio`, a multiple of 16 hops long."""
        return run_network(self.network, self.spectrograms(audio), len(self.labels))

    def loss(self, found: Detections, batch: Batch) -> Tensor:
        """Return the weighted sum of the losses of what was `found` in a `batch`."""
        losses = detection_losses(found, batch)
        if self.teacher_head is not None:
            targets = batch["teacher_logits"]
            losses["teacher"] = _divergence(self.teacher_head(_by_window(found.embeddings, targets)), targets)
        return torch.stack([self.loss_weights[name] * loss for name, loss in losses.items()]).sum()

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """Return the loss of a `batch` of `frame_targets`."""
        loss = self.loss(self(batch["audio"]), batch)
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        """Log the loss, and as the run's score the F of classes and frames."""
        self._evaluate_batch(batch, LOSS, SCORE)

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        """Log the same for the test clips."""
        self._evaluate_batch(batch, "test/loss", "test/score")

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """Return (batch, frames, classes) probabilities."""
        return self(batch["audio"]).labels.sigmoid()

    def _evaluate_batch(self, batch: Batch, loss_name: str, score_name: str) -> None:
        found = self(batch["audio"])
        self.log(loss_name, self.loss(found, batch), sync_dist=True, batch_size=len(found.labels))
        predicted = (found.labels > 0) & (batch["labels_known"][:, None] > 0)
        self.frame_f.update(predicted, batch["labels"] > 0.5)
        self.log(score_name, self.frame_f, prog_bar=True)

    def export(self, path: Path, datamodule: Any) -> None:
        """Tune the detector on the validation recordings of `datamodule`, and write it to `path`."""
        network, outputs, named = self.network, self.labels, self.named_labels
        if getattr(datamodule, "teacher", None):
            network, outputs = self._pruned(datamodule)
            named = outputs
        tensors = network.state_dict()
        if isinstance(network, DetectorNetwork):
            tensors = quantize(tensors)
            network.load_state_dict(dequantize(tensors))  # so that what is scored is what is saved
            tensors |= quantize({REPLAY_BUFFER: self.replay_buffer_of(datamodule)})
        parents = subtree(outputs, self.parents)
        untuned = Detector(network, outputs, named, self.calibration, self.decoding, parents)
        self.detector = self.tuned(untuned, datamodule)

        vocabulary = Vocabulary.for_labels(self.detector.labels, datamodule.words, base=self.inherited_words)
        description = {
            "network": KIND,
            "labels": self.detector.labels,
            "classes": vocabulary.to_json(),
            "settings": {"network": self.recipe.spec, **self.detector.settings},
            "trained_on": self.training_record(datamodule),
        }
        save_model(path, TASK, tensors, description)

    def _pruned(self, datamodule: Any) -> tuple[nn.Module, list[str]]:
        """Return a student's network without the classes that it has not learned, and those that remain."""
        whole = Detector(
            self.network, self.labels, self.labels, self.calibration, self.decoding, self.parents
        )
        labels = datamodule.learned_labels(lambda audio: {x.label for x in whole.events([audio[None]])[0]})
        network = build_network(self.recipe, FEATURES, len(labels))
        trained = PretrainedModel("the student", self.network.state_dict(), self.labels, self.recipe.spec)
        transfer_by_label(network, self.recipe, FEATURES, labels, trained)
        return network.to(self.device).eval(), labels

    def tuned(self, detector: Detector, datamodule: Any) -> Detector:
        """Return `detector` with its confidences fitted to the validation recordings of `datamodule`.

        With none held out, it keeps those of the model that it started from.
        """
        if not datamodule.holdout:
            return detector
        eval_sets = datamodule.eval_sets("validation", min(datamodule.sizes["validation"], CALIBRATION_SIZE))
        is_student = bool(getattr(datamodule, "teacher", None))
        return replace(detector, calibration=calibrate(detector, eval_sets, is_student))

    def training_record(self, datamodule: Any) -> dict[str, Any]:
        """Return what the model file says of its training on `datamodule`."""
        return {"data": datamodule.source}

    def replay_buffer_of(self, datamodule: Any) -> Tensor:
        """Return (rows, units) states of the training sounds of `datamodule`, for adding a class later."""
        return fill_replay_buffer(self, datamodule.examples("train"))


TEMPERATURE = 2.0  # at which the teacher's logits are matched, so that its unlikely classes count too
MASKED_LOGIT = -1e4  # which a softmax gives no probability


def _binary(logits: Tensor, targets: Tensor, known: Tensor | float = 1.0) -> Tensor:
    """Binary cross entropy, summed over the last axis and averaged over frames."""
    losses = binary_cross_entropy_with_logits(logits.float(), targets, reduction="none")
    return (losses * known).sum(2).mean()


def _event_loss(logits: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """Cross entropy of each whole event's name, so that a short call counts as much as a long background."""
    pooled = batch["event_frames"] @ logits.float()
    labels = batch["event_labels"]
    # Classes that are active at the same time, or may be, do not compete in the softmax.
    concurrent = (batch["event_frames"] @ batch["labels"] > 0.2) | (batch["labels_known"][:, None] == 0)
    concurrent.scatter_(2, labels.clamp(min=0)[..., None], False)
    losses = cross_entropy(
        pooled.masked_fill(concurrent, MASKED_LOGIT).mT, labels, ignore_index=NO_EVENT, reduction="sum"
    )
    return losses / (labels != NO_EVENT).sum().clamp(min=1)


def detection_losses(found: Detections, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each loss that applies to what the network gives.

    Args:
        found: The network's output, with as many frames as the targets.
        batch: `frame_targets` of each soundscape, stacked.

    Returns:
        The scalar losses "labels" and "events", and with those outputs "counts", "changes" and "distilled".
    """
    label_weights = batch.get("label_weights", batch["labels_known"][:, None])
    losses = {
        "labels": _binary(found.labels, batch["labels"], label_weights),
        "events": _event_loss(found.labels, batch),
    }
    if found.counts is not None:
        losses["counts"] = _binary(found.counts, batch["counts"], batch["counts_known"])
    if found.changes is not None:
        losses["changes"] = _binary(
            found.changes, batch["changes"], ~batch["has_unlabelled_audio"][:, None, None]
        )
    if found.distilled is not None and "distilled" in batch:
        losses["distilled"] = _divergence(_by_window(found.distilled, batch["distilled"]), batch["distilled"])
    elif found.distilled is not None:  # a student that goes on without its teacher
        losses["distilled"] = _binary(found.distilled, batch["labels"], label_weights)
    return losses


def _by_window(frames: Any, teacher_logits: Tensor) -> Tensor:
    """Average (batch, frames, size) `frames` over each window of (batch, windows, ...) `teacher_logits`."""
    return adaptive_avg_pool1d(frames.mT, teacher_logits.shape[1]).mT


def _divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Binary KL divergence from a teacher's softened probabilities. Both are (batch, windows, classes)."""
    softened = teacher_logits / TEMPERATURE
    targets = softened.sigmoid()
    return TEMPERATURE * (_binary(logits / TEMPERATURE, targets) - _binary(softened, targets))
