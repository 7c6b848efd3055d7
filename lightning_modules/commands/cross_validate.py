"""`sonoform cross-validate`: every fold on one machine."""

import argparse
import multiprocessing
import os
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from typing import Any

import torch

from sonoform.datamodules.songs.splits import FOLDS
from sonoform.errors import SonoformError
from sonoform.lightning_modules.commands.gather import gather
from sonoform.lightning_modules.runner.config import merge_configs, parse_options
from sonoform.lightning_modules.runner.experiment import train
from sonoform.lightning_modules.runner.plan import Plan
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.settings import as_value, last_value
from sonoform.threads import set_torch_threads

MAX_JOBS = 5  # each takes up to 2 GB


def _check_applies_to_all_folds(argv: list[str]) -> None:
    options, overrides = parse_options("labeler", argv)
    settings = merge_configs("labeler", options.config, overrides).settings
    for_one_fold = {
        "--fold": any(setting.key == "data.fold" and setting.origin is None for setting in settings),
        "--checkpoint": last_value(settings, "checkpoint"),
        "--export": options.export,
        "--print_config": options.print_config,
        "--trainer.fast_dev_run": as_value(last_value(settings, "trainer.fast_dev_run")),
        # DDP would launch every fold again in each of its processes.
        "--trainer.devices": as_value(last_value(settings, "trainer.devices", 1)) != 1,
    }
    for option, is_given in for_one_fold.items():
        if is_given:
            raise SonoformError(f"{option} does not apply to cross-validation; give it to train-labeler")


def folds_at_a_time() -> int:
    """Return how many folds run at a time. Small networks gain little from threads, so each gets a core."""
    return 1 if torch.cuda.is_available() else min(torch.get_num_threads(), MAX_JOBS)


def _start_worker(threads: int) -> None:
    """Take a share of the cores, and end when the command does, even if it is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)  # a run's files are written whole or not at all, so it can be resumed

    set_torch_threads(threads)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _train_in_processes(folds: list[list[str]], jobs: int) -> list[Run]:
    """Finish the runs that have these arguments. After an error or Ctrl-C, no other is started."""
    threads = max(1, torch.get_num_threads() // jobs)
    started: list[Future[Run]] = []
    running: set[Future[Run]] = set()
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, (threads,)) as pool:
        for fold in folds:
            # The pool cannot take back what it has queued, so it gets a fold only when a process is free.
            if len(running) == jobs:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    future.result()
            started.append(pool.submit(train, "labeler", fold))
            running.add(started[-1])
        return [future.result() for future in started]


def cross_validate(argv: list[str], jobs: int | None = None) -> dict[str, Any]:
    """Finish every fold of `train-labeler` with `argv`, `jobs` at a time, and return `gather`'s summary."""
    _check_applies_to_all_folds(argv)
    if jobs is None:
        jobs = folds_at_a_time()
    if jobs < 1:
        raise SonoformError(f"--jobs must be 1 or more, not {jobs}")

    plan = Plan("labeler", [*argv, "--fold=0"])
    count = getattr(plan.datamodule, "fold_count", FOLDS)  # a user's data module need not have it
    if note := plan.merged_config.note:
        # The folds are given the default source by name, so that they do not repeat the note.
        print(note, flush=True)
        argv = [*argv, f"--data.source={last_value(plan.merged_config.settings, 'data.source')}"]
    del plan  # which frees its model and data
    folds = [[*argv, f"--fold={fold}", "--trainer.enable_progress_bar=false"] for fold in range(count)]
    jobs = min(jobs, count)
    runs = [train("labeler", fold) for fold in folds] if jobs == 1 else _train_in_processes(folds, jobs)
    if len({run.experiment for run in runs}) > 1:
        raise SonoformError("the data or your code changed between folds; run the command again")
    return gather(runs[0].runs, runs[0].experiment)


def main(argv: list[str]) -> None:
    """Run `sonoform cross-validate` with the arguments `argv`."""
    parser = argparse.ArgumentParser(
        "sonoform cross-validate",
        allow_abbrev=False,
        description="Train and score every fold. The other options are those of `sonoform train-labeler`.",
    )
    parser.add_argument(
        "--jobs", type=int, help=f"folds at a time (default: 1 on a GPU, else up to {MAX_JOBS})"
    )
    options, rest = parser.parse_known_args(argv)
    cross_validate(rest, options.jobs)
