"""No process that forks may inherit a decoder, a resampler or an encoder."""

import gc
import io
import multiprocessing
import os
from pathlib import Path

import numpy as np
import pytest

from sonoform.audio import check_audio, encoder, read_mono, reading, stream_array, stream_audio, write_audio
from sonoform.datamodules.sounds.effects import compress
from sonoform.errors import SonoformError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 3 * 44_100)).astype(np.float32)
NATIVE_TYPES = ("Container", "CodecContext", "Stream", "Resampler", "Graph", "FilterContext", "Fifo")


def pyav_objects():
    kinds = [kind for kind in map(type, gc.get_objects()) if str(kind.__module__).startswith("av.")]
    return [kind.__name__ for kind in kinds if kind.__name__.endswith(NATIVE_TYPES)]


@pytest.fixture
def no_collector():
    gc.freeze()  # hides what other tests have left
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_reading_and_writing_leave_nothing(tmp_path, no_collector, name):
    write_audio(tmp_path / name, NOISE, 44_100)
    check_audio(tmp_path / name)
    read_mono(tmp_path / name, 16_000)
    list(stream_array(NOISE, 44_100, 16_000))
    with encoder(io.BytesIO(), 44_100) as write:
        write(NOISE)
    assert pyav_objects() == []


def test_a_codec_effect_leaves_nothing(no_collector):
    for seed in range(4):
        compress(NOISE[:, :8000], np.random.default_rng(seed))
    assert pyav_objects() == []


def test_an_abandoned_stream_leaves_nothing(tmp_path, no_collector, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_SECONDS", 1)
    write_audio(tmp_path / "a.flac", NOISE, 44_100)
    blocks = stream_audio(tmp_path / "a.flac", 16_000)
    next(blocks)
    assert "Graph" in pyav_objects()
    del blocks
    assert pyav_objects() == []


def test_an_error_that_is_kept_holds_nothing(tmp_path, no_collector):
    write_audio(tmp_path / "slow.wav", NOISE, 500)
    with pytest.raises(SonoformError, match="sample rate") as reading_error:
        read_mono(tmp_path / "slow.wav", 16_000)
    with pytest.raises(KeyboardInterrupt) as writing_error, encoder(io.BytesIO(), 44_100) as write:
        write(NOISE)
        raise KeyboardInterrupt
    assert reading_error.tb and writing_error.tb
    assert pyav_objects() == []


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads as Linux lists them")
def test_a_stream_in_use_has_no_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_SECONDS", 1)
    write_audio(tmp_path / "a.flac", NOISE, 44_100)
    before = set(Path("/proc/self/task").iterdir())
    blocks = stream_audio(tmp_path / "a.flac", 16_000)
    next(blocks)
    assert set(Path("/proc/self/task").iterdir()) <= before


def collect_and_read(path):
    gc.collect()
    read_mono(path, 16_000)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_can_collect_and_read(tmp_path, no_collector):
    write_audio(tmp_path / "a.flac", NOISE, 44_100)
    read_mono(tmp_path / "a.flac", 16_000)
    worker = multiprocessing.get_context("fork").Process(target=collect_and_read, args=[tmp_path / "a.flac"])
    worker.start()
    worker.join(30)
    worker.kill()
    assert worker.exitcode == 0
