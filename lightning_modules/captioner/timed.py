"""Training and scoring the timed captioner."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.utils.data import DataLoader
from tqdm import tqdm

from sonoform.captions.segmenter import FRAME_RATE, frame_targets
from sonoform.captions.sentences import UNKNOWN
from sonoform.captions.timed import TimedCaptioner
from sonoform.choices import Choice
from sonoform.datamodules.sounds.datamodule import Batch, MixtureData, collate
from sonoform.datamodules.sounds.mixer import Mixture, Mixtures, Scene, mix
from sonoform.datamodules.sounds.views import Views
from sonoform.lightning_modules.base import LOSS, SCORE, TaskModule
from sonoform.lightning_modules.captioner.evaluation import CORE_CLIPS, TIDY, CaptionEvaluation
from sonoform.lightning_modules.captioner.metrics import EventScores
from sonoform.lightning_modules.inheritance import check_same_settings
from sonoform.lightning_modules.optimizers import DEFAULT_SCHEDULE, Optimization, Trapezoid
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.results import Event
from sonoform.weights import load_model, load_tensors, model_path, save_model


class TimedModule(TaskModule):
    """The timed captioner first has its classifier solved for, then trains its segmenter.

    Args:
        labels: The classes.
        encoders: `texture`, or MODEL@LAYERS for a model on the hub or in a folder.
        views: How many versions of each clip the classifier is fitted on.
        init_from: `shipped` or a model whose segmenter to start from. The classifier is always new.
        optimizer: By default AdamW.
        learning_rate: The optimiser's.
        weight_decay: The optimiser's.
        lr_scheduler: By default a linear rise and fall.
    """

    task = "caption"

    def __init__(
        self,
        labels: list[str],
        encoders: list[str] | None = None,
        views: int = 16,
        init_from: str | None = None,
        optimizer: Choice | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        lr_scheduler: Choice | None = DEFAULT_SCHEDULE,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.views = views
        self.settings: dict[str, Any] = {"encoders": [_anchored(name) for name in encoders or ["texture"]]}
        self.network = TimedCaptioner(labels, **self.settings)
        self.onset_scores = EventScores()
        if init_from:
            self._start_from(init_from)
        usual = partial(torch.optim.AdamW, lr=3e-3, betas=(0.9, 0.98), weight_decay=0.05)
        schedule = partial(Trapezoid, warm_up=1 / 15)
        self.optimization = Optimization(
            usual, schedule, optimizer, learning_rate, weight_decay, lr_scheduler
        )
        self.resolve(**self.optimization.resolved)

    def _start_from(self, model: str) -> None:
        tensors, description = load_model(model_path(model, self.task), self.task)
        check_same_settings({"network": "timed"}, description, model)
        prefix = "segmenter."
        own = {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
        load_tensors(self.network.segmenter, own, model)

    def on_fit_start(self) -> None:
        """Solve for the classifier on one process, unless a checkpoint has brought it."""
        if not self.network.classifier.weight.any():
            if self.trainer.is_global_zero:
                self._fit_classifier(self.network, self.trainer.datamodule)  # type: ignore[attr-defined]
            solved = {name: tensor.cpu() for name, tensor in self.network.classifier.state_dict().items()}
            self.network.classifier.load_state_dict(self.trainer.strategy.broadcast(solved))

    def _fit_classifier(self, network: TimedCaptioner, data: MixtureData) -> None:
        views: Any = Views(data.sounds["train"], self.views, data.training_seed)
        loader = DataLoader(
            views, None, num_workers=data.workers, collate_fn=tuple, generator=torch.Generator()
        )
        features = network.classifier.weight.new_empty(len(views), len(network.classifier.weight))
        names, classes, recordings = [*network.labels, None], [], []
        for row, (samples, label, recording) in enumerate(tqdm(loader, "Encoding clips", disable=None)):
            features[row] = network.classifier.features(samples)
            classes.append(names.index(label))
            recordings.append(recording)
        groups = torch.tensor(np.unique(recordings, return_inverse=True)[1], device=self.device)
        network.classifier.fit(features, torch.tensor(classes, device=self.device), groups, views.views)

    def training_step(self, batch: Batch) -> torch.Tensor:
        loss = _segmenter_loss(self.network, batch)
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.lengths))
        return loss

    def validation_step(self, mixtures: list[Mixture]) -> None:
        batch = collate(mixtures)
        loss = _segmenter_loss(self.network, batch._replace(audio=batch.audio.to(self.device)))
        self.log(LOSS, loss, batch_size=len(mixtures), sync_dist=True)
        for samples, events in mixtures:
            pieces = [piece for piece in self.network.segmenter.pieces(samples) if piece.onset > 0.5]
            found = [Event(piece.start / FRAME_RATE, piece.end / FRAME_RATE, "", 1) for piece in pieces]
            self.onset_scores.update([Event(event.start, event.end, "", 1) for event in events], found)

    def on_validation_epoch_end(self) -> None:
        """The score is onset F, whatever the label."""
        self.log(SCORE, self.onset_scores.compute()["event_f"], prog_bar=True)
        self.onset_scores.reset()

    def export(self, path: Path, datamodule: MixtureData) -> None:
        """Write the model file. Weights are halved; statistics, which may be tiny or huge, are not."""
        tensors = {name: x.half() if x.dim() > 1 else x for name, x in self.network.state_dict().items()}
        trained_on = {"data": datamodule.source, "clips": len(datamodule.clips["train"])}
        description = {"network": "timed", "labels": self.network.labels, "settings": self.settings}
        save_model(path, self.task, tensors, description | {"trained_on": trained_on})


def _anchored(encoder: str) -> str:
    """A local encoder by its absolute path, so that the model finds it from any working directory."""
    model = encoder.rpartition("@")[0]
    return str(Path(encoder).absolute()) if model and Path(model).is_dir() else encoder


def _segmenter_loss(network: TimedCaptioner, batch: Batch) -> torch.Tensor:
    logits = network.segmenter(batch.audio).float()
    targets = torch.from_numpy(frame_targets(batch.events, logits.shape[1])).to(
        logits.device, non_blocking=True
    )
    onset, lasting, double = functional.binary_cross_entropy_with_logits(
        logits, targets, reduction="none"
    ).mean((0, 1))
    return 4 * onset + lasting + double


class TimedEvaluation(CaptionEvaluation):
    """Adds the tables that only the timed captioner has."""

    def more_tables(self, network: Any, data: MixtureData) -> dict[str, Rows]:
        return {
            "left_out": list(self._left_out(network, data)),
            "repeated": list(self._repeated(network, data)),
            "single_clips": list(_single_clips(network, data)),
        }

    def _repeated(self, network: TimedCaptioner, data: MixtureData) -> Iterator[dict[str, Any]]:
        """How often a clip that sounds eight times over, with short gaps, stays one event."""
        if self.condition_size:
            rng = np.random.default_rng([data.seed, 5])
            chosen = rng.permutation(len(data.sounds[self.split]))[: -(-self.condition_size // 2)]
            mixtures = (mix([data.sounds[self.split][index]] * 8, TIDY, rng) for index in chosen)
            whole = [len(network.events([samples])[0]) == 1 for samples, _ in mixtures]
            yield {"clips": len(whole), "one_event": float(np.mean(whole))}

    def _left_out(self, network: TimedCaptioner, data: MixtureData) -> Iterator[dict[str, Any]]:
        """What single sounds of classes that were never trained on are called."""
        if sounds := data.sounds["left out"]:
            mixtures = Mixtures(sounds, Scene(counts=(0, 1)), 2 * len(sounds), (data.seed, 4))
            named = [
                max((event.confidence for event in answer.events or () if event.label != UNKNOWN), default=0)
                for answer in self.answer_all(network, mixtures, data.workers)
            ]
            yield {
                "classes": len(mixtures.classes),
                "clips": len(sounds),
                "not_named": float(np.mean(np.equal(named, 0))),
                "named_with_confidence_over_half": float(np.mean(np.greater(named, 0.5))),
            }


def _single_clips(network: TimedCaptioner, data: MixtureData) -> Iterator[dict[str, Any]]:
    """The classifier's accuracy on its training clips, each with its own recording left out of the fit."""
    recall = dict(zip(network.labels, network.classifier.recall.tolist(), strict=False))
    clips = [clip.label for clip in data.clips["train"]]
    groups = {
        "core classes": [label for label in clips if data.counts[label] >= CORE_CLIPS],
        "rare classes": [label for label in clips if data.counts[label] < CORE_CLIPS],
    }
    groups |= {label: [label] * clips.count(label) for label in sorted(recall, key=recall.__getitem__)}
    for name, members in groups.items():
        if members:
            yield {
                "class": name,
                "clips": len(members),
                "accuracy": float(np.mean([recall[x] for x in members])),
            }
