"""How many threads do what. No other module sets a thread count.

Our networks are small, so files or songs side by side keep the cores busier than threads inside each
operation do. Idle threads inside torch also spin, which is ruinous on a machine that is doing anything else.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def set_torch_threads(count: int) -> None:
    """Give torch `count` threads from now on. For a process of our own, such as one fold's."""
    import torch

    torch.set_num_threads(count)


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on the calling thread alone, then put the caller's setting back."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def worker_pool() -> Iterator[ThreadPoolExecutor]:
    """A pool with as many workers as torch has threads, each of which runs torch on one."""
    import torch

    workers = torch.get_num_threads()
    with one_thread(), ThreadPoolExecutor(workers) as pool:
        yield pool
