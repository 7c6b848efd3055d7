"""The shipped captioner on audio as it comes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sonoform.audio import stream_array
from sonoform.captions import RATE
from sonoform.captions.captioner import Captioner
from sonoform.captions.detection.cpu_inference import has_int8
from sonoform.datamodules.sounds.demo import demo_sound
from sonoform.datamodules.sounds.effects import place
from sonoform.models.files import model_path, read_description

BIRDS, DRUM = (np.resize(demo_sound(x, 1), 3 * RATE) for x in ("chirp", "drum"))
TWO = np.concatenate([BIRDS, DRUM])[None]


@pytest.fixture(scope="module")
def captioner():
    return Captioner()


def quiet(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds):
    return 0.1 * np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32)


def spans(result):
    return [(event.label, event.start, event.end, event.direction) for event in result.events]


def test_the_model_holds_its_classes_and_their_words_in_under_10_mb(captioner):
    path = model_path(None, "caption")
    released = (Path(__file__).parents[1] / "format2" / "caption_labels.txt").read_text().split()
    assert len(released) == 92 and set(released) < set(captioner.labels)
    assert len(captioner.labels) > 150 and {"animal", "vehicle", "water"} < set(captioner.labels)
    assert "puppy" in read_description(path)["classes"]["dog"]["synonyms"]
    assert path.stat().st_size < 10_000_000


def test_sounds_that_touch_are_two_events(captioner):
    result = captioner([TWO])
    assert [event.start for event in result.events] == pytest.approx([0, 3], abs=0.2)
    assert result.events[1].label == "bass_drum" and "bass drum" in result.caption
    assert all(
        type(x) is float for event in result.events for x in (event.start, event.end, event.confidence)
    )


@pytest.mark.parametrize(
    "samples", [TWO * 1e-4, TWO * 3e4, np.concatenate([TWO, TWO]), np.concatenate([TWO, -TWO])]
)
def test_level_dual_mono_and_opposite_phase_change_nothing(captioner, samples):
    assert spans(captioner([samples])) == spans(captioner([TWO]))


@pytest.mark.parametrize("int8", [False, has_int8()])
def test_processors_with_and_without_bfloat16_and_int8_agree(captioner, int8, monkeypatch):
    monkeypatch.setattr("sonoform.captions.detection.cpu_inference.has_int8", lambda: int8)
    monkeypatch.setattr("sonoform.captions.detection.detector.has_bfloat16", lambda: False)
    for ours, theirs in zip(captioner([TWO]).events, Captioner()([TWO]).events, strict=True):
        assert ours.label == theirs.label
        assert (ours.start, ours.confidence) == pytest.approx((theirs.start, theirs.confidence), abs=0.09)


def test_stereo_gives_sides(captioner):
    result = captioner([np.concatenate([place(BIRDS, -50), place(DRUM, 35)], 1)])
    assert [event.direction for event in result.events] == pytest.approx([-50, 35], abs=3)
    assert "on the left" in result.caption


def test_a_sound_inside_a_long_background_has_its_own_time(captioner):
    samples = 0.2 * np.concatenate([demo_sound("wind", 1)] * 70)[: 75 * RATE]
    samples[40 * RATE : 41 * RATE] += DRUM[:RATE]
    background, sound = captioner([samples[None]]).events
    assert (background.label, sound.label) == ("wind", "bass_drum")
    assert (background.start, background.end, sound.start) == pytest.approx((0, 75, 40), abs=0.3)


@pytest.mark.parametrize("seconds", [1, 4, 31])
def test_silence_room_tone_and_hum_are_no_events(captioner, seconds):
    hiss = noise(seconds)
    hum = np.sin(2 * np.pi * 50 * np.arange(len(hiss), dtype=np.float32) / RATE)
    for samples in (0 * hiss, 0 * hiss + 0.1, 1e-3 * hiss, 0.1 * hiss, 0.02 * (hum + hiss)):
        result = captioner(stream_array(samples, RATE, RATE))
        assert (result.caption, result.events, result.duration) == (
            "No distinct sound is heard.",
            (),
            seconds,
        )


@pytest.mark.parametrize(("on", "off"), [(3, 2), (20, 20)])
def test_noise_silence_noise_is_two_unknown_sounds(captioner, on, off):
    events = captioner([np.concatenate([noise(on), quiet(off), noise(on)])[None]]).events
    assert [event.label for event in events] == ["unknown", "unknown"]
    times = [time for event in events for time in (event.start, event.end)]
    assert times == pytest.approx([0, on, on + off, 2 * on + off], abs=0.2)


def test_one_call_cut_close_is_named(captioner):
    assert [event.label for event in captioner([DRUM[None, : RATE // 2]]).events] == ["bass_drum"]


@pytest.mark.parametrize("length", [2, RATE // 20])
def test_a_tiny_clip(captioner, length):
    events = captioner([DRUM[None, :length]]).events
    assert len(events) <= 1
    assert captioner([np.zeros((1, length), np.float32)]).events == ()
    assert all(0 <= event.start < event.end <= length / RATE for event in events)


def test_times_hold_across_windows_whatever_the_blocks(captioner):
    samples = np.concatenate([quiet(19), BIRDS, quiet(6.5), DRUM, quiet(40), BIRDS])[None]
    with ThreadPoolExecutor(2) as pool:
        whole, cut = pool.map(captioner, [[samples], np.array_split(samples, 37, 1)])
    assert spans(whole) == spans(cut)
    assert [event.start for event in whole.events] == pytest.approx([19, 28.5, 71.5], abs=0.2)
    assert whole.duration == 74.5
