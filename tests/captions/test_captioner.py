"""The shipped captioner on audio as it comes. Its encoders are downloaded from the model hub."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sonoform.captions import RATE
from sonoform.captions.analysis import Captioner
from sonoform.captions.sentences import describe
from sonoform.datamodules.sounds.demo import demo_sound
from sonoform.datamodules.sounds.effects import place

SIREN, DRUM, RAIN = (np.resize(demo_sound(x, 1), 3 * RATE) for x in ("siren", "drum", "rain"))
TWO = np.concatenate([SIREN, DRUM])[None]


@pytest.fixture(scope="module")
def captioner():
    return Captioner()


def quiet(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def told(result):
    return [(event.label, event.start, event.end, event.direction) for event in result.events]


def test_sounds_that_touch_are_two_events(captioner):
    result = captioner([TWO])
    assert len(captioner.labels) == 60
    assert [event.start for event in result.events] == pytest.approx([0, 3], abs=0.2)
    assert result.caption == describe(result.events, "en")
    assert all(
        type(x) is float for event in result.events for x in (event.start, event.end, event.confidence)
    )


@pytest.mark.parametrize(
    "samples", [TWO * 1e-4, TWO * 3e4, np.concatenate([TWO, TWO]), np.concatenate([TWO, -TWO])]
)
def test_level_dual_mono_and_opposite_phase_change_nothing(captioner, samples):
    assert told(captioner([samples])) == told(captioner([TWO]))


def test_stereo_gives_sides(captioner):
    result = captioner([np.concatenate([place(SIREN, -50), place(DRUM, 35)], 1)])
    assert [event.direction for event in result.events] == pytest.approx([-50, 35], abs=3)
    assert "on the left, then" in result.caption


@pytest.mark.parametrize("seconds", [1, 4, 31])
def test_silence_is_silence_and_loud_noise_is_unknown(captioner, seconds):
    noise = np.random.default_rng(0).standard_normal((1, round(seconds * RATE)), np.float32)
    for samples in (0 * noise, 0 * noise + 0.1, 1e-4 * noise):
        result = captioner([samples])
        assert (result.caption, result.events, result.duration) == ("Silence.", (), seconds)
    assert [event.label for event in captioner([0.1 * noise]).events] == ["unknown"]


@pytest.mark.parametrize("length", [2, RATE // 20])
def test_a_tiny_clip(captioner, length):
    events = captioner([DRUM[None, :length]]).events
    assert len(events) <= 1
    assert captioner([np.zeros((1, length), np.float32)]).events == ()
    assert all(0 <= event.start < event.end <= length / RATE for event in events)


def test_one_long_sound_is_one_event_just_past_the_window(captioner):
    [event] = captioner([np.resize(RAIN, (1, 30 * RATE + 7))]).events
    assert (event.start, event.end) == pytest.approx((0, 30), abs=0.2)


def test_times_hold_across_windows_whatever_the_blocks(captioner):
    samples = np.concatenate([quiet(21), SIREN, quiet(4.5), DRUM, quiet(40), SIREN])[None]
    with ThreadPoolExecutor(2) as pool:
        whole, cut = pool.map(captioner, [[samples], np.array_split(samples, 37, 1)])
    assert told(whole) == told(cut)
    assert [event.start for event in whole.events] == pytest.approx([21, 28.5, 71.5], abs=0.2)
    assert whole.duration == 74.5
