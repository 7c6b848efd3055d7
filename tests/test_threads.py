"""Analysis runs on one thread, and leaves its caller's settings as they were."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from threadpoolctl import ThreadpoolController

import sonoform
from sonoform import analysers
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
