"""What the detector is trained and scored on."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.audio import write_audio
from sonoform.captions import RATE
from sonoform.captions.network import FRAME
from sonoform.datamodules.augment import waveform
from sonoform.datamodules.sounds import eval_sets
from sonoform.datamodules.sounds.demo import demo_sound
from sonoform.datamodules.sounds.examples import NO_EVENT, frame_targets
from sonoform.datamodules.sounds.mixtures import Sound
from sonoform.datamodules.sounds.soundscape_data import SoundscapeData
from sonoform.datamodules.sounds.soundscapes import Recipe, Soundscape, Soundscapes
from sonoform.errors import SonoformError
from sonoform.results import Span
from tests.media import save_audio

LENGTH = 64 * FRAME
PITCHES = {"low": 400, "high": 2500}
RAIN = Sound(np.resize(demo_sound("rain", 0), 8 * RATE), "rain", "rain")
PLAIN = Recipe(varied=0, narrow=0, room=0, saturated=0, compressed=0, noisy_row=0)


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE).astype(np.float32)


TONES = [Sound(tone(hertz, 1.5), label, label) for label, hertz in PITCHES.items()]


@given(st.integers(0, 2**32))
def test_a_frames_label_is_what_sounds_in_it(seed):
    soundscape = Soundscapes(TONES, recipe=replace(PLAIN, row=1)).draw(LENGTH, np.random.default_rng(seed))
    targets = frame_targets(soundscape, list(PITCHES))["labels"]
    spectra = np.abs(np.fft.rfft(soundscape.samples.reshape(-1, FRAME) * np.hanning(FRAME)))
    for column, hertz in enumerate(PITCHES.values()):
        level = spectra[:, hertz * FRAME // RATE]
        assert (level[targets[:, column] == 0] < 1).all()
        assert np.count_nonzero(level[targets[:, column] == 1] < 1) <= 3  # two like tones may cancel


@given(st.integers(0, 2**32))
def test_any_soundscape_is_finite_and_depends_only_on_its_seed(seed):
    rough = Recipe(narrow=0.5, room=0.5, saturated=0.5, compressed=0.1)
    maker = Soundscapes(
        [*TONES, RAIN], [Sound(demo_sound("wind", 0), "", "")], [demo_sound("knock", 0)], rough
    )
    first, again = (maker.draw(LENGTH, np.random.default_rng(seed)) for _ in range(2))
    assert first.samples.shape == (LENGTH,) and first.samples.dtype == np.float32
    assert np.isfinite(first.samples).all() and np.array_equal(first.samples, again.samples)
    assert all(event.start < event.end for event in first.events)


def test_only_steady_clips_are_backgrounds():
    maker = Soundscapes([*TONES, RAIN], recipe=replace(PLAIN, row=0, named_bed=1, edges=0))
    soundscapes = [maker.draw(LENGTH, np.random.default_rng(seed)) for seed in range(20)]
    assert {
        event.label for soundscape in soundscapes for event in soundscape.events if event.start == -np.inf
    } == {"rain"}
    assert any(len(soundscape.events) > 1 for soundscape in soundscapes)


def test_targets_count_sounds_and_mark_only_the_changes_inside_the_window():
    events = [Span(-np.inf, np.inf, "rain"), Span(0.8, 1.6, "dog"), Span(4, 4.4, "a stranger")]
    soundscape = Soundscape(np.zeros(LENGTH, np.float32), events, has_real_background=True)
    targets = frame_targets(soundscape, ["dog", "rain", "wind"], outdoors=["rain", "wind"])
    assert np.flatnonzero(targets["labels"][:, 0] > 0.5).tolist() == list(range(10, 20))
    assert np.flatnonzero(targets["counts"][:, 1] > 0.5).tolist() == [*range(10, 20), *range(50, 55)]
    assert np.flatnonzero(targets["changes"][:, 0] == 1).tolist() == [10, 50]
    assert targets["labels_known"].tolist() == [1, 1, 0]
    assert targets["counts_known"][0].tolist() == [1, 0, 1]
    assert targets["event_labels"][:3].tolist() == [1, 0, NO_EVENT]


@pytest.mark.parametrize("semitones", [-4, 0, 4])
def test_replaying_moves_the_pitch_and_applies_the_response_at_the_new_one(semitones):
    response = np.where(np.arange(waveform.CURVE_POINTS) < waveform.CURVE_POINTS // 4, 1, 0).astype(
        np.float32
    )
    played = waveform.resample_and_filter(tone(1000, 1) + tone(3000, 1), response, semitones)
    spectrum = np.abs(np.fft.rfft(played * np.hanning(len(played))))
    hertz = np.fft.rfftfreq(len(played), 1 / RATE)
    assert hertz[spectrum.argmax()] == pytest.approx(1000 * 2 ** (semitones / 12), rel=0.02)
    assert spectrum[hertz > 2100].max() < 0.01 * spectrum.max()


def test_an_evaluation_mixture_has_its_foreground_10_db_over_the_background():
    for (samples,), (background, sound) in eval_sets.foreground_over_background(
        TONES, [RAIN], ["rain"], 5, seed=0
    ):
        inside = samples[int(sound.start * RATE) : int(sound.end * RATE)]
        assert (background.label, background.end) == ("rain", 8)
        assert waveform.power(inside) / waveform.power(samples[:RATE]) == pytest.approx(11, rel=0.25)
    assert not list(eval_sets.foreground_over_background(TONES, TONES, ["rain"], 5, seed=0))


@pytest.fixture
def library(tmp_path):
    rows = ["fname,recording,origin"]
    for label in ("beep", "drum", "siren", "bell"):
        for take in range(8):
            write_audio(tmp_path / "clips" / label / f"{take}.wav", 0.5 * demo_sound(label, take), RATE)
            rows.append(f"{label}/{take}.wav,{label}{take},{['zoo', 'farm', 'home'][min(take, 2)]}")
    (tmp_path / "clips/clips.csv").write_text("\n".join(rows))
    for take, origin in enumerate(["zoo", "farm", "home"]):
        write_audio(tmp_path / "backgrounds" / f"{origin}.wav", 0.5 * demo_sound("wind", take), RATE)
    rows = [f"{origin}.wav,{origin},{origin}" for origin in ("zoo", "farm", "home")]
    (tmp_path / "backgrounds/clips.csv").write_text("\n".join(["fname,recording,origin", *rows]))
    return {"source": "clips", "root": str(tmp_path / "clips"), "backgrounds": str(tmp_path / "backgrounds")}


def test_nothing_of_a_held_out_origin_or_class_is_trained_on(library):
    data = SoundscapeData(
        **library, validation_origins=["farm"], test_origins=["zoo"], left_out=["bell", "siren"]
    )
    assert {clip.origin for clip in data.clips["train"]} == {"home"}
    assert len(data.soundscapes("train").backgrounds) == 1
    for split, stranger in (("validation", "siren"), ("test", "bell")):
        found = data.eval_sets(split, 2)
        assert [x.events[0].label for x in found["unedited"]] == ["beep", "drum"]
        assert {x.events[0].label for x in found["left out"]} == {stranger}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_origins": ["moon"]}, "no clip in clips.csv has the origin moon"),
        ({"test_origins": ["zoo"], "holdout": False}, "no origin is held out"),
        ({"rooms": "nowhere"}, "nowhere: not a folder with audio"),
        ({"seconds": 0}, "from 2 to 30"),
    ],
)
def test_bad_settings_are_refused(library, settings, message):
    with pytest.raises(SonoformError, match=message):
        SoundscapeData(**library, **settings)


def test_extra_audio_that_is_a_copy_of_a_held_out_clip_does_not_train(tmp_path):
    for seed in range(6):
        save_audio(tmp_path / f"clips/beep/{seed}.wav", demo_sound("beep", seed) / 2, RATE)
    clips = str(tmp_path / "clips")
    data = SoundscapeData("clips", clips, extra=clips)
    assert data.extra == data.clips["train"] and len(data.extra) < 6
