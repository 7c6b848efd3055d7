"""Teaching a trained detector new classes from a few clips, without the clips of its old ones."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from sonoform.captions.captioner import TASK
from sonoform.captions.detection.decoding import ClassTree
from sonoform.captions.detection.detector import REPLAY_BUFFER, Detector
from sonoform.captions.ontology import ancestors
from sonoform.datamodules.sounds.examples import NO_EVENT
from sonoform.errors import SonoformError
from sonoform.lightning_modules.captioner.detector import Batch, DetectorModule, from_own_run
from sonoform.lightning_modules.captioner.detector_evaluation import DetectorEvaluation
from sonoform.lightning_modules.captioner.replay_buffer import fill_replay_buffer
from sonoform.lightning_modules.runner.report import Report
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.models.files import load_model, model_path
from sonoform.models.quantization import dequantize
from sonoform.sections.labels import plain

HELD_OUT_EVERY = 5  # one frame of the buffer in so many is not replayed, and measures forgetting
NEW_SOUNDSCAPES = 12  # soundscapes for each of the user's classes, that join the new model's replay buffer


class NewClassesModule(DetectorModule):
    """Trains only the last layer, on the user's clips and on the model's replay buffer.

    Args:
        labels: The user's classes. One that the model has already is taught further.
        init_from: The model: `shipped`, or another detector with our network.
        only_own: Name only the user's classes. The old ones stay inside, so that they can be called unknown.
        memory_weight: The weight of the loss on replayed frames. A higher one reduces forgetting.
    """

    from_data = ("labels",)
    default_optimizer = partial(torch.optim.AdamW, lr=1e-2, weight_decay=0.0)
    replay_buffer: Tensor  # (rows, size) embeddings of the old training sounds
    old_probabilities: Tensor  # (rows, classes) the probabilities that the old model gave them
    has_old_model = True  # false if it was built from its own run's model, to score a checkpoint

    def __init__(
        self,
        labels: list[str],
        init_from: str = "shipped",
        only_own: bool = False,
        memory_weight: float = 3.0,
        **kwargs: Any,
    ) -> None:
        tensors, theirs = load_model(model_path(init_from, TASK), TASK)
        if REPLAY_BUFFER not in tensors:
            raise SonoformError(
                f"classes can be added only to a detector with our network, not to {init_from}"
            )
        old = theirs["settings"]["outputs"]
        spellings = {plain(label): label for label in (*labels, *old)}
        own = [spellings[plain(label)] for label in labels]
        outputs = list(dict.fromkeys([*old, *own]))
        # The arguments that are given here are not settings of this module.
        super().__init__(
            outputs,
            parents=theirs["settings"].get("parents"),
            teacher_outputs=0,
            network=None,
            backbone=None,
            pretrained=None,
            init_from=init_from,
            trust=None,
            teacher_weight=0,
            distilled_weight=0,
            **kwargs,
        )
        self.hparams.clear()
        self.save_hyperparameters(
            {"labels": labels, "init_from": init_from, "only_own": only_own, "memory_weight": memory_weight}
            | self.optimization.resolved,
            logger=False,
        )
        self.memory_weight = memory_weight
        self.columns = [outputs.index(label) for label in own]
        self.narrower_columns = [
            column
            for column, label in enumerate(outputs)
            if label not in own and not set(own).isdisjoint(ancestors(label, self.parents))
        ]
        self.named_labels = sorted(set(own if only_own else [*theirs["labels"], *own]))

        self.network.requires_grad_(False).eval()
        head = self.network.label_head.requires_grad_(True)
        replay_buffer = dequantize(tensors)[REPLAY_BUFFER]
        with torch.no_grad():
            head.weight[len(old) :] = 0
            old_probabilities = head(replay_buffer).sigmoid()
            old_probabilities[:, len(old) :] = 0
        self._head_offsets = self._distillation_offsets(len(old))
        self.register_buffer("replay_buffer", replay_buffer, persistent=False)
        self.register_buffer("old_probabilities", old_probabilities, persistent=False)

    def _distillation_offsets(self, old_classes: int) -> dict[str, Tensor]:
        """How the distillation head's parameters differ from the label head's: not at all for a new class."""
        distillation_head = getattr(self.network, "distillation_head", None)
        offsets = {}
        for name, distilled in distillation_head.state_dict().items() if distillation_head else ():
            offsets[name] = distilled - self.network.label_head.state_dict()[name]
            offsets[name][old_classes:] = 0
        return offsets

    def export(self, path: Path, datamodule: Any) -> None:
        """Write the model to `path`. With no teacher, a distillation head follows the label head."""
        for name, offset in self._head_offsets.items():
            learned = self.network.label_head.state_dict()[name]
            self.network.distillation_head.state_dict()[name].copy_(learned + offset.to(learned.device))
        super().export(path, datamodule)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *arguments: Any, **keywords: Any) -> Self:  # type: ignore[override]
        """Load a checkpoint, on its own run's model if that is beside it, as `shipped` may have changed."""
        if isinstance(checkpoint_path, str | Path):
            keywords = from_own_run(Path(checkpoint_path)) | keywords
        return super().load_from_checkpoint(checkpoint_path, *arguments, **keywords)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Note whether `old_probabilities` are those of the model from which the `checkpoint` started."""
        self.has_old_model = checkpoint["hyper_parameters"]["init_from"] == self.hparams["init_from"]

    def train(self, mode: bool = True) -> Self:
        """Leave the network in eval mode: a few clips must not move its batch statistics."""
        super().train(mode)
        self.network.eval()
        return self

    def _with_every_class(self, batch: Batch) -> Batch:
        """Give a `batch` a column for every output. An old class is active only as a new one's parent."""
        labels = batch["labels"].new_zeros(*batch["labels"].shape[:2], len(self.labels))
        for own, column in enumerate(self.columns):
            lineage = [column, *map(self.labels.index, ancestors(self.labels[column], self.parents))]
            labels[..., lineage] = torch.maximum(labels[..., lineage], batch["labels"][..., own, None])
        known = torch.ones_like(labels[:, 0])
        known[:, self.narrower_columns] = 0  # a clip of a bird may well be of a crow
        events = batch["event_labels"]
        columns = events.new_tensor(self.columns)
        renumbered = torch.where(events == NO_EVENT, NO_EVENT, columns[events.clamp(min=0)])
        return batch | {
            "labels": labels,
            "labels_known": known,
            "event_labels": renumbered,
        }

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """Return the loss of a `batch`, and that of drifting from the old model's probabilities."""
        replayed = torch.arange(len(self.replay_buffer), device=self.device) % HELD_OUT_EVERY > 0
        logits = self.network.label_head(self.replay_buffer[replayed]).float()
        drift = binary_cross_entropy_with_logits(logits, self.old_probabilities[replayed], reduction="none")
        loss = super().training_step(self._with_every_class(batch))
        return loss + self.memory_weight * drift.sum(1).mean()

    def _evaluate_batch(self, batch: Batch, loss_name: str, score_name: str) -> None:
        super()._evaluate_batch(self._with_every_class(batch), loss_name, score_name)

    def tuned(self, detector: Detector, datamodule: Any) -> Detector:
        """Return `detector` as it is: the few clips of `datamodule` cannot set its confidences."""
        return detector

    def replay_buffer_of(self, datamodule: Any) -> Tensor:
        """Return the old buffer with some sounds of `datamodule`, to protect those later too."""
        new = fill_replay_buffer(self, datamodule.examples("train"), NEW_SOUNDSCAPES * len(self.columns))
        return torch.cat([self.replay_buffer.cpu(), new])

    def _exclusive(self, probabilities: Tensor) -> Tensor:
        """Let the parents in (rows, classes) `probabilities` give way to their children, as in decoding."""
        if not self.parents:
            return probabilities
        tree = ClassTree(self.labels, self.parents, groups=())
        return torch.from_numpy(
            tree.exclusive(probabilities.float().cpu().numpy(), self.decoding.child_weight)
        )

    @torch.no_grad()
    def old_classes(self) -> Rows:
        """Return how many of the frames that the old model was sure of keep their name, then by class."""
        confidence, old_names = self._exclusive(self.old_probabilities[::HELD_OUT_EVERY]).max(1)
        now = self._exclusive(self.network.label_head(self.replay_buffer[::HELD_OUT_EVERY]).sigmoid())
        was_confident = confidence > 0.5
        is_lost = now[:, self.columns].amax(1) > now.gather(1, old_names[:, None])[:, 0]

        def row(name: str, frames: Tensor) -> dict[str, Any]:
            count = int(frames.sum())
            return {"class": name, "frames": count, "kept": 1 - int(is_lost[frames].sum()) / max(count, 1)}

        losses = Counter(old_names[was_confident & is_lost].tolist())
        worse_classes = [
            row(self.labels[index], was_confident & (old_names == index)) for index, _ in losses.most_common()
        ]
        return [row("all", was_confident), *worse_classes]


class NewClassesEvaluation(DetectorEvaluation):
    """Also reports how much of the old classes is forgotten."""

    def evaluate(self, module: Any, datamodule: Any) -> Report:
        """Score the new classes on the clips of `datamodule`, and the old on the buffer of `module`."""
        report = super().evaluate(module, datamodule)
        if not module.has_old_model:
            return report
        report.metrics["old_classes"] = module.old_classes()
        report.tables = {"old_classes": report.metrics["old_classes"]} | report.tables
        report.notes.append(
            "old_classes: frames of the old training sounds, which this run did not train on. "
            "A frame is kept unless one of your classes now outscores its old name."
        )
        return report
