"""`sonoform cross-validate`: all ten folds on one machine."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import torch

from sonoform.datamodules.songs.corpus import FOLDS
from sonoform.errors import SonoformError
from sonoform.lightning_modules.commands.gather import gather
from sonoform.lightning_modules.runner.experiment import train

MOST_JOBS = 5  # each takes up to 2 GB


def cross_validate(argv: list[str], jobs: int | None = None) -> dict[str, Any]:
    """Finish every fold of the experiment that `argv` describes, and return their summary.

    Small networks gain little from threads, so on a CPU the cores are shared out among folds.
    """
    if any(argument.startswith("--trainer.devices") for argument in argv):  # DDP would relaunch all ten folds
        raise SonoformError("cross-validation uses one device; for several, run each fold with train-labeler")
    cores = torch.get_num_threads()
    jobs = jobs or (1 if torch.cuda.is_available() else min(cores, MOST_JOBS))
    folds = [[*argv, f"--fold={fold}", "--trainer.enable_progress_bar=false"] for fold in range(FOLDS)]
    start = partial(torch.set_num_threads, max(1, cores // jobs))
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), start) as pool:
        runs = list(pool.map(partial(train, "labeler"), folds))
    return gather(runs[0].runs, runs[0].experiment)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "sonoform cross-validate",
        allow_abbrev=False,
        description="Train and score all ten folds. The other options are those of `sonoform train-labeler`.",
    )
    parser.add_argument(
        "--jobs", type=int, help=f"folds at a time (default: 1 on a GPU, else up to {MOST_JOBS})"
    )
    options, rest = parser.parse_known_args(argv)
    cross_validate(rest, options.jobs)
