"""Training either captioner, each in its two stages."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader
from tqdm import tqdm

from sonoform.captions import RATE
from sonoform.captions.analysis import NETWORKS, Network
from sonoform.captions.reference import FRAME, HOP, WINDOW, ReferenceCaptioner
from sonoform.captions.segmenter import FRAME_RATE, frame_targets
from sonoform.captions.sentences import parse
from sonoform.captions.timed import TimedCaptioner
from sonoform.datamodules.sounds.datamodule import Batch, MixtureData
from sonoform.datamodules.sounds.mixer import Mixture
from sonoform.datamodules.sounds.views import Views
from sonoform.errors import SonoformError
from sonoform.lightning_modules.captioner.metrics import CaptionScores, EventScores
from sonoform.lightning_modules.runner.checkpoints import SCORE
from sonoform.results import Event
from sonoform.weights import load_model, model_path, save_model

NO_WORD = -100


class CaptionerModule(LightningModule):
    """The reference captioner first learns to identify sounds, then to write captions.

    The timed captioner first has its classifier solved for, then trains its segmenter.

    Args:
        labels: The classes.
        network: Which captioner.
        lang: Reference: the language that it writes.
        cnn: Reference: a ResNet-18 on the hub or in a folder to start from, or null for a small new CNN.
        hidden: Reference: the size of its vectors.
        identify_epochs: Reference: the epochs of the first stage.
        encoders: Timed: `texture`, or MODEL@LAYERS for a model on the hub or in a folder.
        views: Timed: how many versions of each clip the classifier is fitted on.
        init_from: `shipped` or a model to start from. A timed captioner's classifier is always new.
        learning_rate: AdamW's, at the peak of a linear rise and fall.
    """

    task = "caption"

    def __init__(
        self,
        labels: list[str],
        network: Literal["reference", "timed"] = "reference",
        lang: Literal["ja", "en"] = "ja",
        cnn: str | None = None,
        hidden: int = 256,
        identify_epochs: int = 1,
        encoders: list[str] | None = None,
        views: int = 16,
        init_from: str | None = None,
        learning_rate: float = 3e-3,
    ) -> None:
        super().__init__()
        self.kind, self.identify_epochs, self.views = network, identify_epochs, views
        self.pretrained, self.init_from, self.learning_rate = cnn, init_from, learning_rate
        self.settings: dict[str, Any] = {"encoders": [_anchored(name) for name in encoders or ["texture"]]}
        if network == "reference":
            self.settings = {"lang": lang, "cnn": "resnet" if cnn else "small", "hidden": hidden}
        self.network: Network = NETWORKS[network](labels, **self.settings)
        self.caption_scores, self.onset_scores = CaptionScores(), EventScores()
        if isinstance(self.network, ReferenceCaptioner) and cnn:
            self.network.cnn.load(cnn)  # type: ignore[operator]
        if init_from:
            self._start_from(init_from)

    def _start_from(self, model: str) -> None:
        tensors, description = load_model(model_path(model, self.task), self.task)
        if description["network"] != self.kind:
            raise SonoformError(
                f"{model} is a {description['network']} captioner, and this config's is {self.kind}"
            )
        own = self.network.state_dict()
        fitting = {
            name: tensor for name, tensor in tensors.items() if tensor.shape == own.get(name, tensor).shape
        }
        kept = {name: tensor for name, tensor in fitting.items() if not name.startswith("classifier.")}
        self.network.load_state_dict(kept, strict=False)

    def on_fit_start(self) -> None:
        """Solve for the classifier on one process, unless a checkpoint has brought it."""
        if isinstance(self.network, TimedCaptioner) and not self.network.classifier.weight.any():
            if self.trainer.is_global_zero:
                self._fit_classifier(self.network, self.trainer.datamodule)  # type: ignore[attr-defined]
            solved = {name: tensor.cpu() for name, tensor in self.network.classifier.state_dict().items()}
            self.network.classifier.load_state_dict(self.trainer.strategy.broadcast(solved))

    def _fit_classifier(self, network: TimedCaptioner, data: MixtureData) -> None:
        views: Any = Views(data.sounds["train"], self.views, data.seed)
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
        if isinstance(self.network, TimedCaptioner):
            loss = _segmenter_loss(self.network, batch)
        else:
            identify, write = _reference_losses(self.network, batch)
            # Multiplied, not left out: DDP expects a gradient for every weight.
            loss = identify + write * (self.current_epoch >= self.identify_epochs)
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.lengths))
        return loss

    def validation_step(self, mixtures: list[Mixture]) -> None:
        if isinstance(self.network, TimedCaptioner):
            for samples, events in mixtures:
                pieces = [piece for piece in self.network.segmenter.pieces(samples) if piece.onset > 0.5]
                found = [Event(piece.start / FRAME_RATE, piece.end / FRAME_RATE, "", 1) for piece in pieces]
                self.onset_scores.update([Event(event.start, event.end, "", 1) for event in events], found)
        else:
            captions = self.network.captions([mixture.samples for mixture in mixtures], beam=1)
            for mixture, (text, _) in zip(mixtures, captions, strict=True):
                answer = parse(text, self.network.labels, self.network.lang)
                self.caption_scores.update([event.label for event in mixture.events], answer)

    def on_validation_epoch_end(self) -> None:
        """The score is onset F whatever the label, or for the reference 1 less its edits for each label."""
        if isinstance(self.network, TimedCaptioner):
            scores = {SCORE: self.onset_scores.compute()["event_f"]}
        else:
            found = self.caption_scores.compute()
            edits = found["insertions"] + found["deletions"] + found["substitutions"]
            scores = {f"val/{name}": value for name, value in found.items()} | {SCORE: 1 - edits}
        self.log_dict(scores, prog_bar=True)
        self.onset_scores.reset()
        self.caption_scores.reset()

    def configure_optimizers(self) -> Any:
        slow = {
            x for name, x in self.network.named_parameters() if self.pretrained and name.startswith("cnn.")
        }
        groups = [
            {"params": [x for x in self.parameters() if x not in slow], "lr": self.learning_rate},
            {"params": [x for x in self.parameters() if x in slow], "lr": self.learning_rate / 5},
        ]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05)
        steps = max(self.trainer.estimated_stepping_batches, 1)
        ramp = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda at: min(15 * (at + 1) / steps, 1, 2 - 2 * at / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": ramp, "interval": "step"}}

    def export(self, path: Path, datamodule: MixtureData) -> None:
        """Write the model file. Weights are halved; statistics, which may be tiny or huge, are not."""
        tensors = {name: x.half() if x.dim() > 1 else x for name, x in self.network.state_dict().items()}
        trained_on = {"data": datamodule.source, "clips": len(datamodule.clips["train"])}
        description = {"network": self.kind, "labels": self.network.labels, "settings": self.settings}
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


def _reference_losses(network: ReferenceCaptioner, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Cross-entropies of each window's sounds and of each caption's words."""
    device, windows = batch.audio.device, network.windows(batch.audio, batch.lengths)
    shares = [
        _window_shares(x, len(item), network.labels) for x, item in zip(batch.events, windows, strict=True)
    ]
    targets = torch.from_numpy(np.concatenate(shares)).to(device, non_blocking=True)
    identify = functional.cross_entropy(network.identify(torch.cat(windows)).float(), targets)
    captions = [torch.tensor(network.word_indices([event.label for event in item])) for item in batch.events]
    words = nn.utils.rnn.pad_sequence(captions, True, NO_WORD).to(device, non_blocking=True)
    logits = network.write(network.read(windows), words[:, :-1].clamp(min=0))[0]
    return identify, functional.cross_entropy(
        logits.float().transpose(1, 2), words[:, 1:], ignore_index=NO_WORD
    )


def _window_shares(events: Sequence[Event], count: int, labels: list[str]) -> np.ndarray:
    """(windows, classes + 1): each class's share of the sound in a window. Only an empty one is silence."""
    starts, shares = np.arange(count) * HOP * FRAME / RATE, np.zeros((count, len(labels) + 1), np.float32)
    for event in events:
        seconds = np.minimum(starts + WINDOW * FRAME / RATE, event.end) - np.maximum(starts, event.start)
        shares[:, labels.index(event.label)] += seconds.clip(min=0)
    shares[:, -1] = 1e-3
    return shares / shares.sum(1, keepdims=True)
