"""Analysis runs on one thread, and leaves its caller's settings as they were."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from threadpoolctl import ThreadpoolController

import sonoform
from sonoform import analysers, threads
from sonoform.cli import main
from sonoform.results import Section, SongForm
from sonoform.threads import one_thread, worker_pool
from tests.media import save_audio


def blas():
    return ThreadpoolController().select(user_api="blas")


def counts():
    """Torch's threads, and the most that any BLAS has."""
    return torch.get_num_threads(), max(library["num_threads"] for library in blas().info())


def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    limits = on_new_thread(lambda: blas().limit(limits=3))
    yield
    on_new_thread(limits.restore_original_limits)
    torch.set_num_threads(before)


def test_overlapping_calls_restore_everything():
    second_is_in, first_is_out = threading.Event(), threading.Event()

    def second():
        with one_thread():
            second_is_in.set()
            first_is_out.wait()
            inside = counts()
        return inside, counts()

    with ThreadPoolExecutor(1) as pool:
        with one_thread():
            outcome = pool.submit(second)
            second_is_in.wait()
            inside, bystander = counts(), on_new_thread(torch.get_num_threads)
        first_is_out.set()
    assert (inside, bystander) == ((1, 1), 3)
    assert outcome.result() == ((1, 1), (3, 3))
    assert counts() == on_new_thread(counts) == (3, 3)


def test_each_worker_has_one_thread():
    with worker_pool() as pool:
        assert set(pool.map(lambda _: counts(), range(6))) == {(1, 1)}
    assert counts() == on_new_thread(counts) == (3, 3)


def test_an_interrupt_cancels_the_work_that_has_not_started():
    is_cancelled = threading.Event()
    with pytest.raises(KeyboardInterrupt), worker_pool() as pool:
        futures = [pool.submit(is_cancelled.wait, 2) for _ in range(4)]  # one more than there are workers
        futures[-1].add_done_callback(lambda _: is_cancelled.set())
        raise KeyboardInterrupt
    assert futures[-1].cancelled()


def test_python_and_the_command_analyse_on_one_thread(tmp_path, monkeypatch):
    seen = []

    def model(blocks):
        seen.append(counts())
        return SongForm(None, 1.0, (Section(0, 1, "intro", "A", 1),))

    model.rate = 8000
    monkeypatch.setattr(analysers, "_load", lambda *_: model)
    monkeypatch.setenv("SONOFORM_CACHE", str(tmp_path / "cache"))
    environment = dict(os.environ)
    path = save_audio(tmp_path / "a.wav", np.zeros(8000), 8000)
    sonoform.find_sections(path)
    assert main(["sections", str(path)]) == 0
    assert seen == [(1, 1), (1, 1)]
    assert counts() == on_new_thread(counts) == (3, 3) and dict(os.environ) == environment


@pytest.fixture
def no_thread_variables(monkeypatch):
    names = [*threads.COUNT_VARIABLES, *threads.BRIEF_SPINS, "OMP_WAIT_POLICY"]
    monkeypatch.setattr(os, "environ", {name: x for name, x in os.environ.items() if name not in names})


@pytest.mark.parametrize(("busy", "expected"), [(0.0, 3), (1.3, 3), (1.8, 2), (4.0, 1)])
def test_training_takes_only_free_cores(busy, expected, no_thread_variables, monkeypatch):
    clock = SimpleNamespace(monotonic=iter([10.0, 12.0]).__next__)
    monkeypatch.setattr(threads, "time", clock)
    monkeypatch.setattr(threads, "_others_cpu_seconds", iter([50.0, 50.0 + 2 * busy]).__next__)
    monkeypatch.setattr(threads, "cores", lambda: 4)
    threads.leave_busy_cores()
    assert counts() == (expected, expected)


def test_the_users_own_thread_settings_stay(no_thread_variables, monkeypatch):
    os.environ.update(OMP_NUM_THREADS="3", GOMP_SPINCOUNT="7")
    monkeypatch.setattr(threads, "cores", lambda: 1)
    threads.spin_briefly()
    threads.leave_busy_cores()
    assert (counts(), os.environ["GOMP_SPINCOUNT"]) == ((3, 3), "7")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the cores that a process may use")
def test_others_time_counts_only_our_cores_and_not_ourselves(tmp_path, monkeypatch):
    second = os.sysconf("SC_CLK_TCK")
    times = f"{5 * second} {9 * second} {second} {90 * second} 0 0 0 0 0 0"  # user, nice, system, idle
    (tmp_path / "stat").write_text(f"cpu  {times}\ncpu0 {times}\ncpu1 {times}\ncpu2 {times}\nctxt 12\n")
    monkeypatch.setattr(threads, "CPU_TIMES", tmp_path / "stat")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2})
    monkeypatch.setattr(threads, "time", SimpleNamespace(process_time=lambda: 4.0))
    assert threads._others_cpu_seconds() == 8


def test_the_command_shortens_spins_before_any_library_has_read_them(no_thread_variables):
    program = """
import os, sys
from sonoform.cli import arguments
arguments._run = lambda _: print(os.environ["GOMP_SPINCOUNT"], {"numpy", "torch"} & set(sys.modules))
arguments.main()
"""
    printed = subprocess.check_output([sys.executable, "-c", program, "score"], env=os.environ, text=True)
    assert printed == f"{threads.BRIEF_SPINS['GOMP_SPINCOUNT']} set()\n"
