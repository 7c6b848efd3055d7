"""How fast each trainer is, and how long it waits for data: `python -m benchmarks.training`.

It first times the default runs of `make train-labeler` and `make caption-eval` as on a fresh installation.
"""

import argparse
import contextlib
import tempfile
import time

import numpy as np
import torch
from pytorch_lightning import Callback

from benchmarks.measuring import SONOFORM, print_header, print_row, process, use_default_settings
from sonoform import allocator
from sonoform.inference.fusion import fit_trigram, fuse, trigram_only
from sonoform.inference.semimarkov import Segment
from sonoform.lightning_modules.runner.experiment import Experiment

LABELS = 10
CLUSTERS = 12
SECTIONS = 24
FRAMES = 50  # of a section
STEPS = 60  # of each trainer
WARM_UP = 4  # steps that are not timed
DEMO_TRAINERS = [
    ("labeler", "cpu"),
    ("labeler", "cpu,transformer"),
    ("labeler", "paper-cpu"),
    ("captioner", "reference"),
    ("captioner", "timed"),
]


class StepTimes(Callback):
    """How long each step computes, and how long it waits for its batch. An epoch's first is left out."""

    def __init__(self):
        self.work = []
        self.waits = []
        self.first_start = 0.0  # of the steps that are timed
        self.last_end = 0.0

    def on_train_batch_start(self, *_):
        self.start = time.perf_counter()

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        if module.device.type == "cuda":
            torch.cuda.synchronize()
        end = time.perf_counter()
        if batch_idx and trainer.global_step > WARM_UP:
            self.first_start = self.first_start or self.start
            self.work.append(end - self.start)
            self.waits.append(self.start - self.last_end)
        self.last_end = end

    def means(self):
        """Seconds of work in a step, and of waiting before it."""
        return np.mean(self.work), np.mean(self.waits)


def timed_run(task, *arguments):
    """A whole run on demo data, in a temporary folder: the experiment, its step times and its metrics."""
    with tempfile.TemporaryDirectory() as runs:
        experiment = Experiment(task, ["--data=demo", f"--runs={runs}", "--trainer.logger=false", *arguments])
        times = StepTimes()
        experiment.trainer.callbacks.append(times)
        with contextlib.redirect_stdout(None):
            experiment.complete()
        return experiment, times, experiment.evaluation.report.metrics


def throughput(task, config, *arguments):
    """Examples a second in `STEPS` steps of training, and the share of that time spent waiting for data."""
    steps_alone = [f"--trainer.max_steps={STEPS}", "--trainer.limit_val_batches=0", "--trainer.logger=false"]
    with tempfile.TemporaryDirectory() as runs:
        experiment = Experiment(task, [f"--config={config}", f"--runs={runs}", *steps_alone, *arguments])
        times = StepTimes()
        experiment.trainer.callbacks.append(times)
        with contextlib.redirect_stdout(None):
            experiment.trainer.fit(experiment.model, experiment.datamodule)
    work, wait = times.means()
    return experiment.datamodule.batch_size / (work + wait), wait / (work + wait)


def print_default_runs():
    """Time both default runs from a cold process, with nothing cached or compiled."""
    print_header()
    torch_import = process("-c", "import torch", repeats=2)
    for command in ("train-labeler", "train-captioner"):
        with tempfile.TemporaryDirectory() as folder:
            caches = {"SONOFORM_CACHE": f"{folder}/cache", "NUMBA_CACHE_DIR": f"{folder}/numba"}
            cost = process(*SONOFORM, command, "--data=demo", f"--runs={folder}/runs", **caches)
        print_row(
            f"`{command}`, the first run", cost, f"{cost.wall / torch_import.wall:.0f} x `import torch`"
        )


def fusion_seconds(songs=20):
    """Fusion's and the trigram's time on the slowest of some songs with the HHSMM's most clusters."""
    rng = np.random.default_rng(0)
    forms = [np.cumsum(rng.choice(3, 17, p=[0.2, 0.6, 0.2])) % LABELS for _ in range(90)]
    trigram = fit_trigram(forms, LABELS)
    times = []
    for _ in range(songs + 1):
        clusters = rng.permutation(np.arange(SECTIONS) % CLUSTERS)
        segments = [Segment(FRAMES * n, FRAMES * (n + 1), cluster) for n, cluster in enumerate(clusters)]
        posteriors = np.log(rng.dirichlet(np.ones(LABELS), SECTIONS * FRAMES))
        began = time.perf_counter()
        fuse(segments, posteriors, trigram, np.full(LABELS, -np.log(LABELS)))
        fused = time.perf_counter()
        trigram_only(segments, trigram, np.zeros(LABELS))
        times.append([fused - began, time.perf_counter() - fused])
    return np.max(times[1:], axis=0)  # the first compiles


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--music", help="a folder of annotated music, to time the beat and voice trainers too")
    add("--voices", help="a folder of singing, which those two also need")
    add("--held-out", help="a pattern of some files in the music, for them to validate on")
    options = parser.parse_args()
    use_default_settings()
    print_default_runs()

    allocator.keep_freed_memory()
    trainers = [(task, config, "--data=demo") for task, config in DEMO_TRAINERS]
    if options.music:
        data = [f"--root={options.music}", f"--data.voices={options.voices}", "--data.composed=8"]
        data.append(f"--data.held_out=['{options.held_out}']")
        trainers += [(task, "cpu", *data) for task in ("beats", "voice")]
    print("\n| Trainer | Config | Examples a second | Waiting for data |\n|---|---|--:|--:|")
    for task, config, *arguments in trainers:
        rate, waiting = throughput(task, config, *arguments)
        print(f"| `train-{task}` | `{config}` | {rate:.0f} | {waiting:.0%} |", flush=True)
    fusion, trigram = fusion_seconds()
    print(f"{CLUSTERS} clusters, slowest song: fusion {fusion:.3f} s, trigram only {trigram:.3f} s")


if __name__ == "__main__":
    main()
