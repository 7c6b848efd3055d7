"""Train and score both tasks on a GPU, with no network: `make gpu-check`."""

import subprocess
import sys
import threading
import time

import numpy as np
import torch

from benchmarks.training import timed_run
from sonoform.lightning_modules.runner.cluster import why_no_cuda

MIN_AGREEMENT = 0.97
SONGS = ["--data.demo_songs=40"]
MIXTURES = ["--trainer.max_epochs=2", "--evaluation.condition_size=0"]
RUNS = [
    ("labeler", "cpu", [*SONGS, "--trainer.max_epochs=15", "--data.batch_size=8"]),
    ("labeler", "cpu,transformer", [*SONGS, "--trainer.max_epochs=15", "--data.batch_size=8"]),
    ("labeler", "paper", [*SONGS, "--trainer.max_epochs=3"]),
    ("captioner", "reference", MIXTURES),
    ("captioner", "timed", MIXTURES),
]


def watch(samples):
    """Append the time and the GPU's utilisation in percent to `samples`, five times a second."""
    query = ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--id=0"]
    while True:
        samples.append((time.perf_counter(), float(subprocess.check_output(query))))
        time.sleep(0.2)


def agreement_with_cpu(experiment):
    """The share of a song's frames that get the same label on the GPU and on the CPU."""
    model = experiment.model.as_model(experiment.datamodule.train)
    frames = experiment.datamodule.frames(experiment.datamodule.test[0])
    on_gpu = model.predict_frames(frames).labels.argmax(1)
    model.network.cpu()
    return np.mean(model.predict_frames(frames).labels.argmax(1) == on_gpu)


def main():
    if not torch.cuda.is_available():
        sys.exit(f"torch cannot use a GPU: {why_no_cuda()}")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, demo data")
    samples = []
    threading.Thread(target=watch, args=(samples,), daemon=True).start()
    for task, config, arguments in RUNS:
        torch.cuda.reset_peak_memory_stats()
        experiment, steps, metrics = timed_run(task, f"--config={config}", *arguments)
        busy = np.mean([share for when, share in samples if steps.first_start < when < steps.last_end])
        work, wait = steps.means()
        rate = experiment.datamodule.batch_size / (work + wait)
        score = metrics["accuracy"]["joint"] if task == "labeler" else metrics["exact_match"]
        print(
            f"{task} {config}: {experiment.trainer.precision}, {rate:.0f} items/s, GPU {busy:.0f}% busy, "
            f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GB, "
            f"{wait / (work + wait):.0%} waiting for data; test score {score:.2f}",
            flush=True,
        )
        if task == "labeler" and (agreement := agreement_with_cpu(experiment)) < MIN_AGREEMENT:
            sys.exit(f"the GPU and the CPU agree on only {agreement:.0%} of frames")


if __name__ == "__main__":
    main()
