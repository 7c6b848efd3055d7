"""Data loaders that give the same items however a run is resumed or spread over workers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.utilities import suggested_max_num_workers
from torch.utils.data import DataLoader, Dataset, Sampler

from sonoform.errors import SonoformError

LENGTH_JITTER = 0.15  # so that an item's batch is not the same in every epoch
MAX_WORKERS = 12


def run_seed(seed: int | None) -> int:
    """Return `seed`, or if it is None the one given to Lightning's `seed_everything`, else 0."""
    if seed is not None and seed < 0:
        raise SonoformError(f"data.seed must be 0 or more, not {seed}")
    return int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed


def loader_workers(workers: int | None, on_cpu: bool = False) -> int:
    """Return `workers`, or if it is None one for each core but one, up to `MAX_WORKERS`.

    That keeps a GPU fed. Without one the network needs the cores, so the default is 0 unless `on_cpu`.
    """
    if workers is None:
        return min(suggested_max_num_workers(1), MAX_WORKERS) if on_cpu or torch.cuda.is_available() else 0
    if workers < 0:
        raise SonoformError(f"data.workers must be 0 or more, not {workers}")
    return workers


@dataclass
class RandomExamples:
    """A data set for `training_loader`. Each example depends only on the seed, the epoch and its index.

    Attributes:
        draw: Makes one example from a random generator.
        count: How many examples an epoch has.
        seed: The base seed of the examples.
    """

    draw: Callable[[np.random.Generator], Any]
    count: int
    seed: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, epoch_and_index: tuple[int, int]) -> Any:
        return self.draw(np.random.default_rng([self.seed, *epoch_and_index]))


def _rank_and_processes(trainer: Trainer | None) -> tuple[int, int]:
    return (trainer.global_rank, trainer.world_size) if trainer else (0, 1)


class _EpochOrder(Sampler[tuple[int, int]]):
    """This process's part of one shuffle for each epoch. Every process gets as many items."""

    def __init__(
        self, count: int, seed: int, trainer: Trainer | None, batch_size: int, lengths: Sequence[int] | None
    ) -> None:
        self.count = count
        self.seed = seed
        self.trainer = trainer
        self.batch_size = batch_size
        self.lengths = lengths
        self.rank, self.processes = _rank_and_processes(trainer)

    def __len__(self) -> int:
        return math.ceil(self.count / self.processes)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        # Lightning calls set_epoch too late for the first epoch after resuming, so ask the trainer.
        epoch = self.trainer.current_epoch if self.trainer else 0
        rng = np.random.default_rng([self.seed, epoch])
        order = rng.permutation(self.count)
        if self.lengths is not None:
            order = _batch_by_length(order, self.lengths, self.batch_size * self.processes, rng)
        evened = np.resize(order, len(self) * self.processes)
        return ((epoch, int(index)) for index in evened[self.rank :: self.processes])


def _batch_by_length(
    order: np.ndarray, lengths: Sequence[int], step_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Rearrange `order` into shuffled steps of items of similar length. A last, short step stays last."""
    in_whole_steps, left_over = np.split(order, [len(order) - len(order) % step_size])
    jitter = rng.uniform(1 - LENGTH_JITTER, 1 + LENGTH_JITTER, len(in_whole_steps))
    by_length = in_whole_steps[np.argsort(np.take(lengths, in_whole_steps) * jitter)]
    steps = rng.permutation(by_length.reshape(-1, step_size))
    return np.concatenate([steps.ravel(), left_over])


class _FirstEpoch(Dataset):
    """The same items in every epoch, by a plain index, as `overfit_batches` needs them."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[0, index]


def _loader(dataset: Any, sampler: Any, **options: Any) -> DataLoader:
    return DataLoader(
        dataset,
        sampler=sampler,
        generator=torch.Generator(),  # so that the loader does not draw on the one that dropout uses
        persistent_workers=bool(options.get("num_workers")),  # a spawned worker takes seconds to start
        **options,
    )


def training_loader(
    dataset: Any, trainer: Trainer | None, seed: int, lengths: Sequence[int] | None = None, **options: Any
) -> DataLoader:
    """Make a loader that shuffles anew in each epoch.

    Args:
        dataset: Indexed as `dataset[epoch, index]`, so that its augmentation is reproducible.
        trainer: Gives the current epoch and the rank. With None, both are 0.
        seed: The seed of the shuffling.
        lengths: The items' lengths. If given, items of similar length share a batch, to reduce padding.
        **options: Arguments of `DataLoader`, which must include `batch_size`.
    """
    if getattr(trainer, "overfit_batches", 0):
        return _loader(_FirstEpoch(dataset), None, **options)
    order = _EpochOrder(len(dataset), seed, trainer, options["batch_size"], lengths)
    return _loader(dataset, order, **options)


def evaluation_loader(dataset: Any, trainer: Trainer | None, **options: Any) -> DataLoader:
    """Make a loader that gives each item to exactly one process, where Lightning would repeat some.

    `options` are passed to `DataLoader`. With no `trainer` there is one process.
    """
    rank, processes = _rank_and_processes(trainer)
    if len(dataset) < processes:
        raise SonoformError(f"{len(dataset)} validation items are too few for {processes} processes")
    own_indices = range(rank, len(dataset), processes)
    return _loader(dataset, own_indices if processes > 1 else None, **options)
