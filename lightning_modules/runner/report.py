"""The step after training: score the best checkpoint once, and publish the report."""

import wave
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from pytorch_lightning import Callback, LightningModule, Trainer

from sonoform.files import replacing
from sonoform.lightning_modules.runner.checkpoints import BEST, load_weights
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.tables import Rows, csv_text, table_text
from sonoform.weights import MODEL_FILE

PRINTED_ROWS = 12
REPORT = "report.txt"


@dataclass
class Report:
    """What an evaluation found. The keys of tables, figures and audio name files in the run folder."""

    metrics: dict[str, Any]
    tables: dict[str, Rows] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    audio: dict[str, tuple[np.ndarray, int, str]] = field(default_factory=dict)  # samples, rate, caption


def draw_confusion(counts: Any, labels: list[str]) -> Figure:
    """A confusion matrix: true labels down, answers across, each row as shares of its total."""
    counts = np.asarray(counts, dtype=float)
    side = max(5.0, 0.2 * len(labels) + 2)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1e-9)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the row", shrink=0.8)
    axes.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="answer", ylabel="truth")
    return figure


def _write_files(report: Report, run: Run) -> None:
    for name, rows in report.tables.items():
        run.write(f"{name}.csv", csv_text(rows))
    for name, figure in report.figures.items():
        with replacing(run.folder / f"{name}.png") as draft:
            figure.savefig(draft)
    for name, (samples, rate, _) in report.audio.items():
        channels = np.atleast_2d(samples)
        with replacing(run.folder / f"{name}.wav") as draft, wave.open(str(draft), "wb") as file:
            file.setparams((len(channels), 2, rate, 0, "NONE", ""))
            file.writeframes((np.clip(channels.T, -1, 1) * 32767).astype("<i2").tobytes())


class Evaluation(Callback):
    """Scores the best checkpoint when training ends. A task subclasses this and writes `evaluate`."""

    run: Run
    report: Report

    def evaluate(self, module: Any, datamodule: Any) -> Report:
        """Score `module`, which is in eval mode, on the test data."""
        raise NotImplementedError

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        # The module has the last weights here, not the best.
        self.score(trainer, module, self.run.folder / BEST)

    def score(self, trainer: Any, module: Any, checkpoint: Path) -> None:
        """Evaluate a checkpoint on the first process alone: nothing here may wait for the others."""
        if not trainer.is_global_zero:
            return
        load_weights(module, checkpoint)
        with torch.no_grad():
            module.to(trainer.strategy.root_device).eval()
            module.export(self.run.folder / MODEL_FILE, trainer.datamodule)
            self.report = self.evaluate(module, trainer.datamodule)
        _write_files(self.report, self.run)
        tables = self.report.tables.items()
        texts = (
            table_text(f"{name} ({self.run.data})", rows[:PRINTED_ROWS]) for name, rows in tables if rows
        )
        self.run.write(REPORT, "\n".join(texts))
