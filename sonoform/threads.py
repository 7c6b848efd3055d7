"""Thread counts for torch and BLAS. No other module sets one.

Our networks are small, so files or songs side by side keep the cores busier than threads inside each
operation do. Idle threads inside torch also spin, which is very slow on a machine that has other load.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

MAX_DEFAULT_JOBS = 8  # each file in progress takes memory
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # the environment of a process that multiplies no matrices
COUNT_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")  # by which a user sets torch's threads
# How long an idle thread spins before it sleeps. The libraries' own defaults are milliseconds or more.
BRIEF_SPINS = {
    "GOMP_SPINCOUNT": "2000",  # turns of a loop, in GNU's OpenMP: some 50 microseconds
    "KMP_BLOCKTIME": "0",  # milliseconds, in Intel's and LLVM's
    "OPENBLAS_THREAD_TIMEOUT": "17",  # the power of two of a number of cycles
}
CPU_TIMES = Path("/proc/stat")  # Linux's

# In Python 3.11.7 `ast` can fail if two threads use it at once. NumPy reads its files' headers with it.
PARSING = threading.Lock()

_accelerator = threading.Lock()
_lock = threading.Lock()  # guards the libraries' process-wide settings, and the two values below
_blas_users = 0
_blas_limits = ExitStack()


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def default_jobs() -> int:
    """The number of files to analyse at a time, unless the user says otherwise."""
    return min(cores(), MAX_DEFAULT_JOBS)


def set_torch_threads(count: int) -> None:
    """Give torch `count` threads from now on. For a process of our own, such as one fold's."""
    import torch

    torch.set_num_threads(count)


def spin_briefly() -> None:
    """Make idle threads sleep soon. For a process of our own, before it imports NumPy or torch."""
    if "OMP_WAIT_POLICY" not in os.environ:  # which is the user's own choice
        for variable, value in BRIEF_SPINS.items():
            os.environ.setdefault(variable, value)


def leave_busy_cores() -> None:
    """Watch the machine while importing torch, then take no more threads than there were free cores.

    Each operation waits for its slowest thread, so one that has to share a core makes training several times
    slower than a single thread does, however briefly they spin. The count is chosen once, because results
    depend on it in their last digits. For a process of our own; a count that the user has set stays.
    """
    if any(variable in os.environ for variable in COUNT_VARIABLES):
        return
    started = time.monotonic()
    busy_before = _others_cpu_seconds()
    import torch

    busy_cores = (_others_cpu_seconds() - busy_before) / (time.monotonic() - started)
    free_cores = max(1, round(cores() - busy_cores))
    if free_cores < torch.get_num_threads():
        from threadpoolctl import threadpool_limits

        set_torch_threads(free_cores)
        _on_new_thread(threadpool_limits, free_cores, "blas")


def _others_cpu_seconds() -> float:
    """The time that other processes have had on this one's cores so far, or 0 if the system does not say."""
    if not CPU_TIMES.exists():
        return 0.0
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    ticks = 0
    for line in CPU_TIMES.read_text().splitlines():
        name, *times = line.split()
        if name in ours:
            user, _nice, system = map(int, times[:3])  # niced processes yield to this one
            ticks += user + system
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch and BLAS on the calling thread alone, then put the caller's settings back.

    Any number of threads may be inside at once, and torch keeps its setting on all the others. BLAS has
    one setting for the whole process, so it has one thread everywhere until the last caller leaves.
    """
    before = _set_own_torch_threads(1)
    try:
        with _one_blas_thread():
            yield
    finally:
        _set_own_torch_threads(before)


@contextmanager
def worker_pool() -> Iterator[ThreadPoolExecutor]:
    """A pool with as many workers as torch has threads, each of which runs torch on one.

    An error or an interrupt in the caller cancels the work that has not started.
    """
    import torch

    workers = torch.get_num_threads()
    with one_thread(), ThreadPoolExecutor(workers, initializer=_set_own_torch_threads, initargs=(1,)) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(cancel_futures=True)
            raise


def device_lock(device: object) -> threading.Lock:
    """The lock to hold while working on a torch `device`. The CPU needs none, so it gets a new, free lock.

    Two threads that use MPS at once can abort the process, and a GPU would run their work in turn anyway.
    """
    return threading.Lock() if str(device) == "cpu" else _accelerator


def _on_new_thread(function: Callable[..., Any], *arguments: object) -> Any:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def _set_own_torch_threads(count: int) -> int:
    """Set torch's count for the calling thread only, and return the count that it had."""
    import torch

    with _lock:
        before = torch.get_num_threads()
        if before != count:
            # Torch's setter also changes the count that new threads start with, so that is put back.
            default = _on_new_thread(torch.get_num_threads)
            torch.set_num_threads(count)
            _on_new_thread(torch.set_num_threads, default)
    return before


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    # While a thread that has set OpenBLAS's count is alive, threadpoolctl lets no other set it. The last
    # caller to leave need not be the first that came, so both changes are made on short-lived threads.
    global _blas_users
    with _lock:
        _on_new_thread(_limit_blas)  # every time, because a library may have been loaded since
        _blas_users += 1
    try:
        yield
    finally:
        with _lock:
            _blas_users -= 1
            if _blas_users == 0:
                _on_new_thread(_blas_limits.close)


@lru_cache(maxsize=1)
def _blas_libraries(modules: int) -> list[Any]:
    """The loaded BLAS libraries. Finding them is slow, so it is redone only when there are more `modules`."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _limit_blas() -> None:
    for library in _blas_libraries(len(sys.modules)):
        if library.num_threads != 1:
            _blas_limits.callback(library.set_num_threads, library.num_threads)
            library.set_num_threads(1)
