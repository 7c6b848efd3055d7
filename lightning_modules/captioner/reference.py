"""Training and scoring the reference captioner, with a CNN that trains as published, or with a frozen one."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from sonoform.captions import RATE
from sonoform.captions.backbones import RESNET_MODEL
from sonoform.captions.captioner import TASK, Captioner
from sonoform.captions.reference.frozen_cnn import FROZEN_CNNS, PRETRAINED, FrozenCnnCaptioner
from sonoform.captions.reference.model import (
    DEFAULT_BEAM,
    FRAME,
    HOP,
    SMALL_BANDS,
    TrainedCnnCaptioner,
    Windows,
    vocabulary,
)
from sonoform.captions.text.reference_templates import parse
from sonoform.datamodules.sounds.mixture_data import MixtureBatch, MixtureData
from sonoform.datamodules.sounds.mixtures import Mixture
from sonoform.errors import SonoformError
from sonoform.lightning_modules.base import LOSS, SCORE, OptimizedModule, checkpoint_format
from sonoform.lightning_modules.captioner.evaluation import (
    CaptionEvaluation,
    CaptionPrediction,
    score_answers,
)
from sonoform.lightning_modules.captioner.first_stage import fit_first_stage, span_shares
from sonoform.lightning_modules.metrics.captions import CaptionScores
from sonoform.lightning_modules.muon import Muon
from sonoform.lightning_modules.optimizers import Trapezoid
from sonoform.lightning_modules.runner.report import Report
from sonoform.lightning_modules.warm_start import LabelAxis, check_same_settings, transfer_weights
from sonoform.models.choices import Choice, as_recipe, build_network, named_class, with_defaults
from sonoform.models.files import load_model, model_path, read_description, run_model, save_model
from sonoform.results import Event

KIND = "reference"
PRETRAINED_SLOWDOWN = 5  # of the learning rate of a CNN from the hub
NO_WORD = -100
ORDER_POSITIONS = 5  # how many sounds the auxiliary order loss predicts
HOP_SECONDS = HOP * FRAME / RATE


class TrainedCnn(TrainedCnnCaptioner):
    """The published design, whose CNN trains on audio in both stages.

    Args:
        labels: The classes.
        settings: The "lang" and "hidden" of any captioner.
        cnn: A ResNet-18 on the hub or in a folder, or None for a small new CNN.
        network: A user's class to read each window instead, or None.
    """

    default_optimizer = partial(torch.optim.AdamW, lr=3e-3, betas=(0.9, 0.98), weight_decay=0.05)
    identify_epochs = 2
    order_weight = 0.0

    def __init__(
        self, labels: list[str], settings: dict[str, Any], cnn: str | None, network: Choice | None
    ) -> None:
        if network is None:
            self.resnet = cnn
            self.settings: dict[str, Any] = settings | {"cnn": "resnet" if cnn else "small"}
            super().__init__(labels, **self.settings)
            return
        if cnn not in (None, RESNET_MODEL, *FROZEN_CNNS):  # a config may have given any of these
            raise SonoformError("model.network takes the place of model.cnn; give only one")
        if named_class(network) is None:
            raise SonoformError("the reference captioner's sizes are model.hidden and model.cnn")
        recipe = with_defaults(as_recipe(network), "model.network", positional=2)
        self.resnet = None
        self.settings = settings | {"cnn": recipe.spec}
        super().__init__(labels, cnn=build_network(recipe, SMALL_BANDS, settings["hidden"]), **settings)

    def load_pretrained(self) -> None:
        """Give a ResNet its pretrained weights."""
        if self.resnet:
            self.cnn.load(self.resnet)  # type: ignore[operator]

    def class_axes(self, old_labels: list[str]) -> dict[str, LabelAxis]:
        """Return the tensors with an entry for each class, which another model has for its `old_labels`."""
        classes = LabelAxis(0, [*self.labels, ""], [*old_labels, ""])  # the last is silence
        return {"identify.weight": classes, "identify.bias": classes}

    def parameter_groups(self, weights: list[nn.Parameter], learning_rate: float) -> list[dict[str, Any]]:
        """Group all the `weights` of a module so that those of a pretrained CNN learn more slowly."""
        if not self.resnet:
            return [{"params": weights}]
        pretrained = dict.fromkeys(self.cnn.parameters())
        return [
            {"params": [weight for weight in weights if weight not in pretrained]},
            {"params": list(pretrained), "lr": learning_rate / PRETRAINED_SLOWDOWN},
        ]

    def setup(self, stage: str, data: Any) -> None:
        """Make `data` load audio, where a frozen CNN may have left its own outputs."""
        if isinstance(data, MixtureData):
            data.segments = []

    def prepare_validation(self, recordings: list[np.ndarray]) -> tuple[Tensor, list[int]]:
        """Return what `prepare` does."""
        return self.prepare(recordings)


class FrozenCnn(FrozenCnnCaptioner):
    """Our design, whose first stage fits a ridge classifier to frozen encoders before the first epoch.

    Args:
        labels: The classes.
        settings: The arguments of `FrozenCnnCaptioner`.
    """

    default_optimizer = partial(Muon, lr=8e-3, weight_decay=0.05)
    identify_epochs = 0
    order_weight = 1.0

    def __init__(self, labels: list[str], settings: dict[str, Any]) -> None:
        super().__init__(labels, **settings)
        self.settings = settings
        self.prepared: dict[int, tuple[Tensor, list[int]]] = {}

    def load_pretrained(self) -> None:
        """Give the encoders their pretrained weights."""
        self.cnn.load()

    def class_axes(self, old_labels: list[str]) -> dict[str, LabelAxis]:
        """Return the tensors with an entry for each class, which another model has for its `old_labels`."""
        classes = LabelAxis(0, self.labels, old_labels)
        return {
            "classifier.weight": classes,
            "classifier.bias": classes,
            "embed.weight": classes._replace(axis=1),
        }

    def parameter_groups(self, weights: list[nn.Parameter], learning_rate: float) -> list[dict[str, Any]]:
        """Put all the `weights` of a module in one group."""
        return [{"params": weights}]

    def setup(self, stage: str, data: Any) -> None:
        """In the `stage` "fit", fit the classifier, and make `data` load its scores in place of audio."""
        self.prepared.clear()
        if stage != "fit":
            return
        if not isinstance(data, MixtureData):
            raise SonoformError("a frozen CNN trains only on MixtureData; give model.cnn=null")
        if data.seconds:
            raise SonoformError("data.seconds applies only to a CNN that trains, such as model.cnn=null")
        data.segments = fit_first_stage(self, data.first_stage_mixtures())

    def prepare_validation(self, recordings: list[np.ndarray]) -> tuple[Tensor, list[int]]:
        """Return what `prepare` does, but run the encoders only once for each batch."""
        key = hash(tuple(samples.tobytes() for samples in recordings))
        if key not in self.prepared:
            self.prepared[key] = self.prepare(recordings)
        return self.prepared[key]


class AuxiliaryOrderLoss(nn.Module):
    """Predicts from the encoder's state, after every window, the sounds that it has read so far.

    The caption's loss reaches only its last state, from which it is slow to learn their order.
    No model file needs these weights.

    Args:
        labels: The classes.
        hidden: The size of the encoder's state.
    """

    def __init__(self, labels: Sequence[str], hidden: int) -> None:
        super().__init__()
        self.index_of = {label: index for index, label in enumerate(labels)}
        self.no_sound = len(labels)
        self.head = nn.Linear(hidden, ORDER_POSITIONS * (len(labels) + 1))

    def targets(self, events: Sequence[Event], windows: int) -> np.ndarray:
        """List what has been read at each step.

        Args:
            events: A recording's events, in order.
            windows: Its number of windows.

        Returns:
            (windows, ORDER_POSITIONS), from the last window backwards: the classes from that window on.
        """
        # A sound counts as read once it reaches past a window's first quarter, or the recording is over.
        read_from = (np.arange(windows)[::-1] + 0.5) * HOP_SECONDS
        read_from[-1] = 0
        unread = np.searchsorted([event.end for event in events], read_from)
        classes = np.array(
            [self.index_of[event.label] for event in events] + [self.no_sound] * ORDER_POSITIONS
        )
        return classes[unread[:, None] + np.arange(ORDER_POSITIONS)]

    def forward(self, states: Tensor, windows: Sequence[int], events: Sequence[Sequence[Event]]) -> Tensor:
        """Compute the cross entropy.

        Args:
            states: (batch, steps, hidden), from `ReferenceCaptioner.read`.
            windows: Each recording's number of windows.
            events: Each recording's events.

        Returns:
            Its mean over all windows and positions.
        """
        targets = np.concatenate([self.targets(*pair) for pair in zip(events, windows, strict=True)])
        is_window = torch.arange(states.shape[1]) < torch.tensor(windows)[:, None]
        logits = self.head(states[is_window]).float().view(targets.size, -1)
        return cross_entropy(logits, torch.from_numpy(targets).flatten().to(states.device))


class ReferenceModule(OptimizedModule):
    """Trains the reference captioner first to identify sounds, and then to write captions.

    Args:
        labels: The classes.
        lang: The language that it writes.
        cnn: `pretrained` for the frozen first layers of ResNet-18 and Whisper, or `texture` for statistics of
            the spectrum, which need no download. Or a CNN that trains: a ResNet-18 on the hub or in a folder,
            or null for a small new one.
        network: A class to read each window in place of the CNN. It is built as
            `Network(bands, hidden, ...)` and called as `forward(frames, lengths)`.
        hidden: The size of its vectors.
        gated_pooling: Whether a frozen CNN's scores are averaged within each sound.
        identify_epochs: The epochs of the first stage, up to half of the run. By default 2, or with a frozen
            CNN none, since its classifier is solved for.
        identify_weight: The weight of the loss on each window's sounds in the second stage. The loss on the
            caption's words has weight 1.
        order_weight: The weight of the `AuxiliaryOrderLoss`. By default 1 with a frozen CNN, and otherwise 0.
        init_from: A captioner of the same design to start from. Classes and words carry over by name. A
            frozen CNN's classifier is fitted anew.
    """

    task = TASK
    from_checkpoint = ("lang", "cnn", "network", "hidden", "gated_pooling", "order_weight", "init_from")
    network: FrozenCnn | TrainedCnn

    def __init__(
        self,
        labels: list[str],
        lang: Literal["ja", "en"] = "ja",
        cnn: str | None = PRETRAINED,
        network: Choice | None = None,
        hidden: int = 256,
        gated_pooling: bool = True,
        identify_epochs: int | None = None,
        identify_weight: float = 1.0,
        order_weight: float | None = None,
        init_from: str | None = None,
        **optimization: Any,
    ) -> None:
        settings: dict[str, Any] = {"lang": lang, "hidden": hidden}
        captioner: FrozenCnn | TrainedCnn
        if network is None and cnn in FROZEN_CNNS:
            captioner = FrozenCnn(labels, settings | {"cnn": cnn, "gated_pooling": gated_pooling})
        elif gated_pooling:
            captioner = TrainedCnn(labels, settings, cnn, network)
        else:
            raise SonoformError("model.gated_pooling applies only to a frozen CNN")
        super().__init__(
            type(captioner).default_optimizer, partial(Trapezoid, warm_up=1 / 15), **optimization
        )
        self.network = captioner
        if init_from:
            self._start_from(init_from)
        else:
            captioner.load_pretrained()

        self.identify_epochs = captioner.identify_epochs if identify_epochs is None else identify_epochs
        self.identify_steps = 0
        self.identify_weight = identify_weight
        self.order_weight = captioner.order_weight if order_weight is None else order_weight
        # Checkpoints hold its weights under this name.
        self.recall = AuxiliaryOrderLoss(labels, hidden) if self.order_weight else None
        self.caption_scores = CaptionScores()
        self.resolve(identify_epochs=self.identify_epochs, order_weight=self.order_weight)
        if network is not None:
            self.resolve(network=captioner.settings["cnn"], cnn=None)

    def _start_from(self, model: str) -> None:
        network = self.network
        tensors, theirs = load_model(model_path(model, TASK), TASK)
        check_same_settings({"network": KIND}, theirs, model)
        shaping = {name: network.settings[name] for name in ("lang", "hidden", "cnn")}
        check_same_settings(shaping, theirs["settings"], model)
        words = LabelAxis(0, network.words, vocabulary(theirs["labels"], network.lang))
        word_axes = dict.fromkeys(["word_vectors.weight", "choose.weight", "choose.bias"], words)
        transfer_weights(network, tensors, word_axes | network.class_axes(theirs["labels"]), model)

    @classmethod
    def checkpoint_arguments(cls, saved: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
        """As for any module. The network of a `checkpoint` of format 1 is known only from its run's model."""
        if checkpoint_format(saved) > 1:
            return super().checkpoint_arguments(saved, checkpoint)
        description = read_description(run_model(checkpoint))
        if description["network"] != KIND:
            raise SonoformError(f"{checkpoint}: a timed captioner of 0.1.0 is scored by `sonoform evaluate`")
        settings = description["settings"]
        return settings | {"cnn": RESNET_MODEL if settings["cnn"] == "resnet" else None, "init_from": None}

    def setup(self, stage: str) -> None:
        """Let the network prepare itself and the data module, on the device that it will run on."""
        self.network.to(self.trainer.strategy.root_device)
        self.network.setup(stage, getattr(self.trainer, "datamodule", None))

    def configure_optimizers(self) -> Any:
        """Optimise every weight that is not frozen."""
        groups = self.network.parameter_groups(list(self.parameters()), self.optimization.learning_rate)
        return self.optimization.configure(groups, self.trainer)

    def on_train_start(self) -> None:
        """Set the length of the first stage, so that even the shortest run trains the decoder."""
        steps_an_epoch = math.ceil(self.trainer.num_training_batches / self.trainer.accumulate_grad_batches)
        self.identify_steps = self.identify_epochs * steps_an_epoch
        half_the_run = self.trainer.estimated_stepping_batches / 2
        if self.identify_steps > half_the_run:
            self.identify_steps = int(half_the_run)
            self.print(f"The first stage is cut to half of this short run, {self.identify_steps} steps.")

    def training_step(self, batch: MixtureBatch, batch_idx: int = 0) -> Tensor:
        """Return a batch's loss."""
        is_second_stage = self.global_step >= self.identify_steps
        self.may_stop_early = is_second_stage
        identify, write = self.losses(self.network.windows(batch.inputs, batch.lengths), batch.events)
        # No loss is left out, because DDP expects a gradient for every weight.
        loss = self.identify_weight * identify + write if is_second_stage else identify + 0 * write
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.lengths))
        return loss

    def losses(self, windows: Windows, events: Sequence[Sequence[Event]]) -> tuple[Tensor, Tensor]:
        """Compute a batch's two losses.

        Args:
            windows: The CNN's outputs for its mixtures.
            events: Each mixture's events.

        Returns:
            The cross entropies of the sounds that were identified, and of the captions' words. The second
            includes any `AuxiliaryOrderLoss`.
        """
        network = self.network
        shares = [
            span_shares(truth, network.labels, len(logits), network.span, network.span_hop)
            for truth, logits in zip(events, windows.logits, strict=True)
        ]
        targets = torch.from_numpy(np.concatenate(shares)).to(self.device, non_blocking=True)
        identify = cross_entropy(torch.cat(windows.logits).float(), targets)

        captions = [torch.tensor(network.word_indices(_labels(truth))) for truth in events]
        words = pad_sequence(captions, batch_first=True, padding_value=NO_WORD).to(
            self.device, non_blocking=True
        )
        reading = network.read(windows.embeddings)
        logits, _ = network.write(reading.vectors, words[:, :-1].clamp(min=0))
        write = cross_entropy(logits.float().transpose(1, 2), words[:, 1:], ignore_index=NO_WORD)
        if self.recall is not None:
            window_counts = [len(each) for each in windows.embeddings]
            write = write + self.order_weight * self.recall(reading.states, window_counts, events)
        return identify, write

    def validation_step(self, mixtures: list[Mixture], batch_idx: int = 0) -> None:
        """Add the greedy captions of some mixtures to the validation scores."""
        self._evaluate_batch(mixtures, LOSS)

    def test_step(self, mixtures: list[Mixture], batch_idx: int = 0) -> None:
        """Add the greedy captions of some mixtures to the test scores."""
        self._evaluate_batch(mixtures, "test/loss")

    def predict_step(self, mixtures: list[Mixture], batch_idx: int = 0) -> list[tuple[str, float]]:
        """Return each mixture's caption and its probability."""
        return self.network.captions([mixture.samples for mixture in mixtures])

    def _evaluate_batch(self, mixtures: list[Mixture], loss_name: str) -> None:
        network = self.network
        windows = network.windows(*network.prepare_validation([mixture.samples for mixture in mixtures]))
        identify, write = self.losses(windows, [mixture.events for mixture in mixtures])
        self.log(loss_name, self.identify_weight * identify + write, batch_size=len(mixtures), sync_dist=True)
        captions = network.search(network.read(windows.embeddings).vectors, beam=1)
        for mixture, (text, _) in zip(mixtures, captions, strict=True):
            self.caption_scores.update(_labels(mixture.events), parse(text, network.labels, network.lang))

    def on_validation_epoch_end(self) -> None:
        """Log the paper's scores. The run's score is 1 minus the edit rate."""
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
        """Write the model file `path`, with a record of the training data in `datamodule`."""
        # Matrices are saved in float16. Statistics, which may be tiny or huge, and a user's network are not.
        tensors = self.network.state_dict()
        for name, tensor in tensors.items():
            if tensor.dim() > 1 and not name.startswith("cnn.network."):
                tensors[name] = tensor.half()
        description = {
            "network": KIND,
            "labels": self.network.labels,
            "settings": self.network.settings,
            "trained_on": {"data": datamodule.source, "clips": len(datamodule.clips["train"])},
        }
        save_model(path, TASK, tensors, description)


class ReferenceEvaluation(CaptionEvaluation):
    """Scores the reference captioner, which gives no times, and may write what is not a caption.

    Args:
        beam: The width of the beam search. 1 is greedy.
        shipped: Score the shipped captioner on the same mixtures too. It must know all of their classes.
    """

    is_published_design = True

    def __init__(self, beam: int = DEFAULT_BEAM, shipped: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if beam < 1:
            raise SonoformError(f"evaluation.beam must be 1 or more, not {beam}")
        self.beam = beam
        self.shipped = shipped

    def answers(self, network: Any, mixtures: list[Mixture]) -> Iterator[CaptionPrediction]:
        """Yield the caption of `network` for each of `mixtures`."""
        captions = network.captions([mixture.samples for mixture in mixtures], self.beam)
        for mixture, (text, _) in zip(mixtures, captions, strict=True):
            yield CaptionPrediction(
                mixture.events, text, parse(text, network.labels, network.lang), events=None
            )

    def evaluate(self, module: Any, datamodule: MixtureData) -> Report:
        """Score the network of `module`, and if asked the shipped one, on the mixtures of `datamodule`."""
        report = super().evaluate(module, datamodule)
        if not self.shipped:
            return report
        detector = Captioner().network
        if unknown := set(datamodule.labels) - set(detector.labels):
            report.warnings.append(f"the shipped captioner was not scored: it has no class {min(unknown)}")
            return report
        answers = CaptionEvaluation().answer_all(detector, datamodule.mixtures(self.split))
        report.metrics["shipped"] = score_answers(answers)
        row = {"captioner": "shipped", "classes": len(detector.labels), **report.metrics["shipped"]}
        report.tables["scores"].append(row)
        report.notes.append("shipped: it was trained on every clip of the clip library, test clips included.")
        return report


def _labels(events: Sequence[Event]) -> list[str]:
    return [event.label for event in events]
