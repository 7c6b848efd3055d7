"""Training and scoring the beat tracker: `sonoform train-beats`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchmetrics import MeanMetric

from sonoform.datamodules.beats.mixing import IGNORED, BeatBatch
from sonoform.datamodules.beats.sources import BeatTrack
from sonoform.lightning_modules.base import LOSS, SCORE, OptimizedModule
from sonoform.lightning_modules.muon import Muon
from sonoform.lightning_modules.optimizers import Trapezoid
from sonoform.lightning_modules.runner.report import Evaluation, Report
from sonoform.lightning_modules.scoring.items import Item
from sonoform.models.files import load_tensors, save_model
from sonoform.sections.beats.grid import Grid
from sonoform.sections.beats.network import BEAT_DILATIONS, FRAME_RATE, BeatNetwork
from sonoform.sections.beats.tracker import TASK, BeatTracker
from sonoform.sections.features.spectra import MEL_FLOOR
from sonoform.sections.layers import within
from sonoform.sections.metrics import beat_scores

LOSS_WEIGHTS = {"beats": 4.0, "downbeats": 2.0, "tempo": 0.25, "places": 0.5, "grid": 0.5}
PLACE_SMOOTHING = 0.03
GRID_SMOOTHING = 0.01
FALL_SHARE = 0.4
MIN_PLACE_BIAS = -2.0  # a logit
MEASURES = ("beat_f", "beat_amlt", "downbeat_f", "invented")
REAL_KINDS = ("recordings", "noises")  # of held-out pieces: the others are made from these, or rendered


class LateFall(Trapezoid):
    """A linear rise, a plateau, and a linear fall over the last `FALL_SHARE` of the run."""

    def share(self, rise: float, progress: float) -> float:
        """Return the share of the peak rate, from the warm-up's `rise` and the run's `progress`."""
        return min(rise, (1 - progress) / FALL_SHARE)


class BeatModule(OptimizedModule):
    """Trains a `BeatNetwork`. Its bar-position stage is given the annotated beats.

    Args:
        width: The network's channels.
        beat_dilations: One for each block of the bar-position stage, in beats.
        init_from: A tracker of that shape to fine-tune: "shipped", a run folder or a model file.
    """

    task = TASK
    from_data = ()
    from_checkpoint = ("width", "beat_dilations", "init_from")

    def __init__(
        self,
        width: int = 64,
        beat_dilations: Sequence[int] = BEAT_DILATIONS,
        init_from: str | None = None,
        **optimization: Any,
    ) -> None:
        super().__init__(partial(Muon, lr=4e-3, weight_decay=0.08), LateFall, **optimization)
        self.network = BeatNetwork(width, beat_dilations)
        if init_from:
            load_tensors(self.network, BeatTracker.load(init_from).network.state_dict(), init_from)
            # An old tracker rules out the metres that it lacks, so firmly that it could not learn them.
            self.network.get_parameter("place_head.bias").data.clamp_(min=MIN_PLACE_BIAS)
        self.score = MeanMetric()
        self.loss = MeanMetric()

    def losses(self, batch: BeatBatch) -> dict[str, Tensor]:
        """Return the losses of a `batch`, by their names in `LOSS_WEIGHTS`."""
        scores = self.network(batch.mel)
        logits = torch.stack([scores.beats, scores.downbeats], 1)
        errors = functional.binary_cross_entropy_with_logits(logits, batch.peaks, reduction="none")
        beats, downbeats = (errors * batch.known).mean((0, 2))
        tempo = -(batch.tempi * scores.tempi.log_softmax(2)).sum(2).mean()

        places, right = self.network.score_beats(scores.states, batch.pitch, batch.beats, batch.beat_count)
        _, wrong = self.network.score_beats(scores.states, batch.pitch, batch.wrong_beats, batch.wrong_count)
        grid = _grid_loss(right, batch.beat_count) + _grid_loss(-wrong, batch.wrong_count)
        place_errors = functional.cross_entropy(
            places.flatten(0, 1), batch.places.flatten(), reduction="sum", label_smoothing=PLACE_SMOOTHING
        )
        known_places = (batch.places != IGNORED).sum().clamp(min=1)
        place_loss = place_errors / known_places
        return {"beats": beats, "downbeats": downbeats, "tempo": tempo, "places": place_loss, "grid": grid}

    def training_step(self, batch: BeatBatch) -> Tensor:
        """Return the weighted loss of a `batch`."""
        losses = self.losses(batch)
        self.log_dict({f"train/{name}": loss for name, loss in losses.items()})
        loss = _weighted(losses)
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: tuple[BeatTrack, BeatBatch]) -> None:
        """Add to the score, which is the mean of the pieces' beat and downbeat F-measures, and to the loss.

        Args:
            batch: A whole piece, which is tracked, and its opening, which gives the loss.
        """
        piece, opening = batch
        self.loss.update(_weighted(self.losses(opening)))
        self.log(LOSS, self.loss, batch_size=1)
        found = score_piece(piece, self.predict_step(piece))
        for measure in ("beat_f", "downbeat_f"):
            if measure in found:
                self.score.update(found[measure])
        self.log(SCORE, self.score, prog_bar=True, batch_size=1)

    test_step = validation_step

    def predict_step(self, piece: BeatTrack) -> Grid:
        """Return the beats and bars of a `piece`, in full precision as users get them."""
        mel = (piece.sound.mel.float() + MEL_FLOOR).log()
        pitch = piece.sound.pitch.float().sqrt()
        with torch.autocast(self.device.type, enabled=False):
            return BeatTracker(self.network)(mel.cpu().numpy(), pitch.cpu().numpy())

    def export(self, path: Path, datamodule: Any) -> None:
        """Write the model file `path`. It needs nothing from the `datamodule`."""
        about = {"width": self.network.width, "beat_dilations": self.network.beat_dilations}
        save_model(path, TASK, self.network.state_dict(), about)


def _grid_loss(logits: Tensor, counts: Tensor) -> Tensor:
    """The cross entropy of (batch, beats) `logits` that should be high, over each row's first `counts`."""
    targets = torch.full_like(logits, 1 - GRID_SMOOTHING)
    errors = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return ((errors * within(logits, counts)).sum(1) / counts.clamp(min=1)).mean()


def _weighted(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()


def score_piece(piece: BeatTrack, grid: Grid) -> dict[str, float]:
    """Score the `grid` that was found in a `piece`.

    Returns:
        Those of `MEASURES` that apply. "invented" is the share of a piece with no pulse that got beats.
    """
    if not len(piece.beats.times):
        return {"invented": float(grid.intervals.sum() * FRAME_RATE / len(piece.sound.mel))}
    scores = {f"beat_{name}": value for name, value in beat_scores(piece.beats.times, grid.times).items()}
    if len(piece.beats.downbeats):
        scores["downbeat_f"] = beat_scores(piece.beats.downbeats, grid.downbeats)["f"]
    return scores


class BeatEvaluation(Evaluation):
    """Scores the held-out pieces."""

    def evaluate(self, module: BeatModule, datamodule: Any) -> Report:
        """Report the mean of each measure over `REAL_KINDS`, and a row for each kind and each piece.

        Args:
            module: With the weights to score.
            datamodule: A `BeatData` that is set up.
        """
        rows: list[dict[str, Any]] = []
        items: list[Item] = []
        kinds = []
        for kind, pieces in datamodule.validation.items():
            grids = [module.predict_step(piece) for piece in pieces]
            scores = list(map(score_piece, pieces, grids))
            rows += [{"piece": piece.name} | each for piece, each in zip(pieces, scores, strict=True)]
            if kind in REAL_KINDS:
                items += map(_item, pieces, grids, scores)
            if pieces:
                kinds.append({"kind": kind, "pieces": len(pieces)} | _means(scores))
        note = "These are the validation pieces: there is no test set."
        means = _means([item.scores for item in items])
        return Report(means, {"scores": kinds, "pieces": rows}, notes=[note], items=items)


def _item(piece: BeatTrack, grid: Grid, scores: dict[str, float]) -> Item:
    truth, prediction = (
        {"beats": np.round(x.times, 3).tolist(), "downbeats": np.round(x.downbeats, 3).tolist()}
        for x in (piece.beats, grid)
    )
    return Item(piece.name, "beats", scores, truth, prediction)


def _means(scores: list[dict[str, Any]]) -> dict[str, float]:
    """The mean of each of `MEASURES` over the pieces to which it applies."""
    means = {}
    for measure in MEASURES:
        if values := [each[measure] for each in scores if measure in each]:
            means[measure] = float(np.mean(values))
    return means
