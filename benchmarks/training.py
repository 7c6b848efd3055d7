"""The network's share of a labeler's training step, and fusion's time: `python -m benchmarks.training`."""

import contextlib
import tempfile
import time

import numpy as np
import torch
from pytorch_lightning import Callback

from sonoform.inference.fusion import fit_trigram, fuse, trigram_only
from sonoform.inference.semimarkov import Segment
from sonoform.lightning_modules.runner.experiment import Experiment


class StepTimes(Callback):
    """How long each step computes, and how long it waits for its batch, after the first few."""

    def __init__(self):
        self.starts, self.ends, self.warm_up = [], [], 4

    def on_train_batch_start(self, *_):
        self.starts.append(time.perf_counter())

    def on_train_batch_end(self, trainer, module, *_):
        if module.device.type == "cuda":
            torch.cuda.synchronize()
        self.ends.append(time.perf_counter())

    def medians(self):
        starts, ends = np.array(self.starts[self.warm_up :]), np.array(self.ends[self.warm_up :])
        return np.median(ends - starts), np.median(starts[1:] - ends[:-1])

    def __str__(self):
        work, wait = self.medians()
        return f"network {work * 1e3:.0f} ms ({work / (work + wait):.0%}), waiting {wait * 1e3:.1f} ms"


def timed_run(task, *arguments):
    """A whole run on demo data, in a temporary folder: the experiment, its step times and its metrics."""
    with tempfile.TemporaryDirectory() as runs:
        experiment = Experiment(task, ["--data=demo", f"--runs={runs}", "--trainer.logger=false", *arguments])
        experiment.trainer.callbacks.append(times := StepTimes())
        with contextlib.redirect_stdout(None):
            experiment.complete()
        return experiment, times, experiment.evaluation.report.metrics


def fusion_seconds(songs=20):
    """The slowest of some random songs with the most clusters that the HHSMM gives."""
    rng, slowest = np.random.default_rng(0), np.zeros(2)
    trigram = fit_trigram([np.cumsum(rng.choice(3, 17, p=[0.2, 0.6, 0.2])) % 10 for _ in range(90)], 10)
    for song in range(songs + 1):
        segments = [
            Segment(50 * n, 50 * n + 50, k) for n, k in enumerate(rng.permutation(np.arange(24) % 12))
        ]
        posteriors, began = np.log(rng.dirichlet(np.ones(10), 1200)), time.perf_counter()
        fuse(segments, posteriors, trigram, np.full(10, -np.log(10)))
        fused = time.perf_counter()
        trigram_only(segments, trigram, np.zeros(10))
        slowest = np.maximum(slowest, [fused - began, time.perf_counter() - fused]) * (
            song > 0
        )  # the first compiles
    return slowest


if __name__ == "__main__":
    for config in ("cpu", "cpu,transformer", "paper-cpu"):
        steps = timed_run("labeler", f"--config={config}", "--data.demo_songs=20", "--trainer.max_epochs=6")[
            1
        ]
        print(f"labeler step, {config}: {steps}")
    print("12 clusters, slowest song: fusion {:.3f} s, trigram only {:.3f} s".format(*fusion_seconds()))
