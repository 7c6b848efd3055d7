import os
from types import SimpleNamespace

import pytest

from sonoform.datamodules.loading import evaluation_loader, loader_workers, training_loader


class WhoLoads:
    """Each item is the process that loaded it, and what it was asked for."""

    def __len__(self):
        return 2

    def __getitem__(self, key):
        return os.getpid(), key


@pytest.mark.parametrize("is_training", [True, False])
def test_workers_stay_from_one_epoch_to_the_next(is_training):
    trainer = SimpleNamespace(global_rank=0, world_size=1, current_epoch=0)
    options = {"batch_size": 2, "num_workers": 1, "collate_fn": list}
    if is_training:
        loader = training_loader(WhoLoads(), trainer, 0, **options)
    else:
        loader = evaluation_loader(WhoLoads(), trainer, **options)
    (first,) = loader
    trainer.current_epoch = 1
    (second,) = loader
    (worker,) = {process for process, _ in first + second}
    assert worker != os.getpid()
    assert sorted(key for _, key in second) == ([(1, 0), (1, 1)] if is_training else [0, 1])


@pytest.mark.parametrize(
    ("has_gpu", "on_cpu", "expected"), [(True, False, 7), (False, False, 0), (False, True, 7)]
)
def test_a_gpu_gets_workers_by_default(has_gpu, on_cpu, expected, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: has_gpu)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert loader_workers(None, on_cpu) == expected
    assert loader_workers(3, on_cpu) == 3
