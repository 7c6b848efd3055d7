import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.audio import read_mono, stream_array
from tests.media import RATE, beeping, save_timed


def convert(samples, rate=RATE):
    return np.hstack(list(stream_array(samples, rate, RATE)))


@given(st.floats(0.002, 0.4), st.floats(-0.4, -0.002), st.sampled_from([RATE, 44_100]), st.floats(1e-3, 1))
def test_each_channel_loses_its_offset_at_any_level(left, right, rate, level):
    quiet = np.tile(0.1 * beeping(3, 1, rate), (2, 1))
    shifted = convert(level * (quiet + np.array([[left], [right]])), rate)
    np.testing.assert_allclose(shifted / level, convert(quiet, rate), atol=1e-4)


@pytest.mark.parametrize("seconds", [0.01, 0.35, 31])
@pytest.mark.parametrize("hertz", [2, 20, 50, 60, 440])
def test_ordinary_audio_keeps_its_very_samples(seconds, hertz):
    samples = beeping(seconds, 1)
    samples += 0.3 * np.sin(2 * np.pi * hertz * np.arange(len(samples)) / RATE)
    np.testing.assert_array_equal(convert(samples)[0], samples)


def test_an_offset_alone_is_silence_to_the_last_sample_and_the_array_is_not_changed():
    samples = np.full(round(30.05 * 22_050), 0.02, np.float32)
    assert not convert(samples, 22_050).any()
    assert (samples == np.float32(0.02)).all()


def test_silence_gains_no_offset(tmp_path):
    samples = 0.1 * beeping() + 0.02
    samples[:RATE] = 0
    path = save_timed(tmp_path / "a.mka", "flac", lambda t: None if 3 < t < 6 else t, samples)
    with pytest.warns(UserWarning, match="missing"):
        read = read_mono(path, RATE)
    assert not read[: RATE - 1].any()
    assert np.abs(read[RATE : 7 * RATE]).max() < 0.006
