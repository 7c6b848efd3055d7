"""Training and scoring the reference captioner."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from sonoform.captions import RATE
from sonoform.captions.analysis import TASK
from sonoform.captions.reference import (
    DEFAULT_BEAM,
    FRAME,
    HOP,
    SMALL_BANDS,
    WINDOW,
    ReferenceCaptioner,
    vocabulary,
)
from sonoform.captions.sentences import parse
from sonoform.choices import Choice, as_recipe, build_network, completed, named_class
from sonoform.datamodules.sounds.datamodule import Batch, MixtureData, collate
from sonoform.datamodules.sounds.mixer import Mixture
from sonoform.errors import SonoformError
from sonoform.lightning_modules.base import LOSS, SCORE, TaskModule
from sonoform.lightning_modules.captioner.evaluation import Answer, CaptionEvaluation
from sonoform.lightning_modules.captioner.metrics import CaptionScores
from sonoform.lightning_modules.inheritance import Renamed, check_same_settings, inherit
from sonoform.lightning_modules.optimizers import DEFAULT_SCHEDULE, Interval, Optimization, Trapezoid
from sonoform.results import Event
from sonoform.weights import load_model, model_path, save_model

KIND = "reference"
RESNET = "timm/resnet18.a1_in1k"
USUAL_OPTIMIZER = partial(torch.optim.AdamW, lr=3e-3, betas=(0.9, 0.98), weight_decay=0.05)
USUAL_SCHEDULE = partial(Trapezoid, warm_up=1 / 15)
PRETRAINED_SLOWDOWN = 5  # of the learning rate of a CNN from the hub
NO_WORD = -100
SILENCE_SECONDS = 1e-3  # counted in every window, so that only an empty one is silence


class ReferenceModule(TaskModule):
    """Trains the reference captioner first to identify sounds, then also to write captions.

    Args:
        labels: The classes.
        lang: The language that it writes.
        cnn: A ResNet-18 on the hub or in a folder to start from, or null for a small new CNN.
        network: A class to read each window in place of the CNN. It is built as
            `Network(bands, hidden, ...)` and called as `forward(frames, lengths)`.
        hidden: The size of its vectors.
        identify_epochs: The epochs of the first stage. It never takes more than half of the run.
        identify_weight: Of the loss on each window's sounds. That on the caption's words has weight 1.
        init_from: A captioner of the same design to start from. Classes and words carry over by name.
        optimizer: By default AdamW.
        learning_rate: By default 0.003 for AdamW, and any other optimiser's own.
        weight_decay: By default 0.05 for AdamW, and any other optimiser's own.
        lr_scheduler: By default Trapezoid for AdamW, and none for any other optimiser.
        lr_interval: Whether the scheduler steps with each step or each epoch.
    """

    task = TASK

    def __init__(
        self,
        labels: list[str],
        lang: Literal["ja", "en"] = "ja",
        cnn: str | None = RESNET,
        network: Choice | None = None,
        hidden: int = 256,
        identify_epochs: int = 2,
        identify_weight: float = 1.0,
        init_from: str | None = None,
        optimizer: Choice | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        lr_scheduler: Choice | None = DEFAULT_SCHEDULE,
        lr_interval: Interval | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.identify_epochs = identify_epochs
        self.identify_weight = identify_weight
        self.identify_steps = 0
        self.settings: dict[str, Any] = {"lang": lang, "cnn": "resnet" if cnn else "small", "hidden": hidden}

        window_reader = self.settings["cnn"]
        if network is None:
            self.resolve(network=None)
        else:
            if cnn not in (None, RESNET):
                raise SonoformError("model.network takes the place of model.cnn; give only one")
            if named_class(network) is None:
                raise SonoformError("the reference captioner's sizes are model.hidden and model.cnn")
            recipe = completed(as_recipe(network), "model.network", positional=2)
            window_reader = build_network(recipe, SMALL_BANDS, hidden)
            self.settings["cnn"] = recipe.spec
            self.resolve(network=recipe.spec, cnn=None)
        self.network = ReferenceCaptioner(labels, lang, window_reader, hidden)

        self.is_pretrained = self.settings["cnn"] == "resnet"
        if init_from:
            self._start_from(init_from)
        elif self.is_pretrained:
            self.network.cnn.load(cnn)  # type: ignore[operator]
        self.optimization = Optimization(
            USUAL_OPTIMIZER, USUAL_SCHEDULE, optimizer, learning_rate, weight_decay, lr_scheduler, lr_interval
        )
        self.resolve(**self.optimization.resolved)
        self.caption_scores = CaptionScores()

    def _start_from(self, model: str) -> None:
        tensors, theirs = load_model(model_path(model, TASK), TASK)
        check_same_settings({"network": KIND}, theirs, model)
        check_same_settings(self.settings, theirs["settings"], model)
        classes = Renamed(0, [*self.network.labels, ""], [*theirs["labels"], ""])  # the last is silence
        words = Renamed(0, self.network.words, vocabulary(theirs["labels"], self.network.lang))
        renamed = dict.fromkeys(["identify.weight", "identify.bias"], classes)
        renamed |= dict.fromkeys(["word_vectors.weight", "choose.weight", "choose.bias"], words)
        inherit(self.network, tensors, renamed, model)

    def configure_optimizers(self) -> Any:
        """Optimise every weight, those of a pretrained CNN more slowly."""
        if not self.is_pretrained:
            return super().configure_optimizers()
        pretrained = list(self.network.cnn.parameters())
        known = set(pretrained)
        groups = [
            {"params": [weight for weight in self.parameters() if weight not in known]},
            {"params": pretrained, "lr": self.optimization.learning_rate / PRETRAINED_SLOWDOWN},
        ]
        return self.optimization.configure(groups, self.trainer)

    def on_train_start(self) -> None:
        """Set the length of the first stage, so that even the shortest run trains the decoder."""
        steps_an_epoch = math.ceil(self.trainer.num_training_batches / self.trainer.accumulate_grad_batches)
        self.identify_steps = self.identify_epochs * steps_an_epoch
        half_the_run = self.trainer.estimated_stepping_batches / 2
        if self.identify_steps > half_the_run:
            self.identify_steps = int(half_the_run)
            self.print(f"The first stage is cut to half of this short run, {self.identify_steps} steps.")

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """Return a batch's loss."""
        is_writing = self.global_step >= self.identify_steps
        self.may_stop_early = is_writing
        identify, write = self.losses(batch)
        write_weight = 1.0 if is_writing else 0.0  # not left out: DDP expects a gradient for every weight
        loss = self.identify_weight * identify + write_weight * write
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.lengths))
        return loss

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the cross entropies of each window's sounds and of each caption's words, for a `batch`."""
        network = self.network
        windows = network.windows(batch.audio, batch.lengths)
        shares = [
            _window_shares(events, len(embedded), network.labels)
            for events, embedded in zip(batch.events, windows, strict=True)
        ]
        targets = torch.from_numpy(np.concatenate(shares)).to(self.device, non_blocking=True)
        identify = cross_entropy(network.identify(torch.cat(windows)).float(), targets)

        captions = [torch.tensor(network.word_indices(_labels(events))) for events in batch.events]
        words = pad_sequence(captions, batch_first=True, padding_value=NO_WORD).to(
            self.device, non_blocking=True
        )
        logits, _ = network.write(network.read(windows), words[:, :-1].clamp(min=0))
        write = cross_entropy(logits.float().transpose(1, 2), words[:, 1:], ignore_index=NO_WORD)
        return identify, write

    def validation_step(self, mixtures: list[Mixture], batch_idx: int = 0) -> None:
        """Add the greedy captions of some mixtures to the validation scores."""
        self._measure(mixtures, LOSS)

    def test_step(self, mixtures: list[Mixture], batch_idx: int = 0) -> None:
        """Add them to the test scores."""
        self._measure(mixtures, "test/loss")

    def predict_step(self, mixtures: list[Mixture], batch_idx: int = 0) -> list[tuple[str, float]]:
        """Return each mixture's caption and its probability."""
        return self.network.captions([mixture.samples for mixture in mixtures])

    def _measure(self, mixtures: list[Mixture], loss_name: str) -> None:
        batch = collate(mixtures)
        identify, write = self.losses(batch._replace(audio=batch.audio.to(self.device)))
        self.log(loss_name, self.identify_weight * identify + write, batch_size=len(mixtures), sync_dist=True)
        for answer in _answers(self.network, mixtures, beam=1):
            self.caption_scores.update(answer.expected, answer.labels)

    def on_validation_epoch_end(self) -> None:
        """Log the paper's scores, and as the run's score 1 less the edits for each label."""
        self._log_scores("val", SCORE)

    def on_test_epoch_end(self) -> None:
        """Log the same for the test mixtures."""
        self._log_scores("test", "test/score")

    def _log_scores(self, stage: str, score_name: str) -> None:
        scores = self.caption_scores.compute()
        edits = scores["insertions"] + scores["deletions"] + scores["substitutions"]
        self.log_dict({f"{stage}/{name}": value for name, value in scores.items()})
        self.log(score_name, 1 - edits, prog_bar=True)
        self.caption_scores.reset()

    def export(self, path: Path, datamodule: MixtureData) -> None:
        """Write the model file `path`, which says what data of `datamodule` trained it."""
        # Weights are halved. Statistics, which may be tiny or huge, are not, nor is a user's network.
        tensors = self.network.state_dict()
        for name, tensor in tensors.items():
            if tensor.dim() > 1 and not name.startswith("cnn.network."):
                tensors[name] = tensor.half()
        description = {
            "network": KIND,
            "labels": self.network.labels,
            "settings": self.settings,
            "trained_on": {"data": datamodule.source, "clips": len(datamodule.clips["train"])},
        }
        save_model(path, TASK, tensors, description)


class ReferenceEvaluation(CaptionEvaluation):
    """Scores the reference captioner, which gives no times, and may write what is not a caption.

    Args:
        beam: The width of the beam search. 1 is greedy.
    """

    def __init__(self, beam: int = DEFAULT_BEAM, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if beam < 1:
            raise SonoformError(f"evaluation.beam must be 1 or more, not {beam}")
        self.beam = beam

    def answers(self, network: Any, mixtures: list[Mixture]) -> Iterator[Answer]:
        """Yield what `network` writes of each of `mixtures`."""
        return _answers(network, mixtures, self.beam)


def _answers(network: ReferenceCaptioner, mixtures: list[Mixture], beam: int) -> Iterator[Answer]:
    captions = network.captions([mixture.samples for mixture in mixtures], beam)
    for mixture, (text, _) in zip(mixtures, captions, strict=True):
        yield Answer(mixture.events, text, parse(text, network.labels, network.lang), events=None)


def _labels(events: Sequence[Event]) -> list[str]:
    return [event.label for event in events]


def _window_shares(events: Sequence[Event], count: int, labels: list[str]) -> np.ndarray:
    """(windows, classes + 1): each class's share of the sound in a window, and last that of silence."""
    starts = np.arange(count) * HOP * FRAME / RATE
    ends = starts + WINDOW * FRAME / RATE
    seconds = np.zeros((count, len(labels) + 1), np.float32)
    for event in events:
        overlap = np.minimum(ends, event.end) - np.maximum(starts, event.start)
        seconds[:, labels.index(event.label)] += overlap.clip(min=0)
    seconds[:, -1] = SILENCE_SECONDS
    return seconds / seconds.sum(axis=1, keepdims=True)
