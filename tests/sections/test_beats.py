"""Beat tracking and beat features, on generated audio."""

import numpy as np
import pytest

from sonoform.sections.beats import beat_features, track_beats
from sonoform.sections.spectra import RATE, compute_spectra


def drum(times, duration):
    rng = np.random.default_rng(0)
    samples = 1e-3 * rng.normal(size=int(duration * RATE))
    for start in (times * RATE).astype(int):
        samples[start : start + 1600] += rng.normal(size=1600) * np.exp(-np.arange(1600) / 300)
    return samples


@pytest.mark.parametrize("tempi", [(72, 72), (97, 97), (128, 128), (100, 135)])
def test_follows_the_beat_through_a_change_of_tempo(tempi):
    truth = np.r_[np.arange(0.3, 29.8, 60 / tempi[0]), np.arange(30.3, 59.8, 60 / tempi[1])]
    beats = track_beats(compute_spectra([drum(truth, 60)]))
    assert np.mean(np.abs(truth[:, None] - beats).min(1) < 0.05) > 0.95
    assert abs(len(beats) - len(truth)) <= 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("duration", [0.001, 0.05, 0.45, 1.01, 20.48, 20.5])
def test_silence_noise_and_scraps_get_a_grid_that_covers_them(duration, level):
    spectra = compute_spectra([level * np.random.default_rng(0).normal(size=round(duration * RATE))])
    features = beat_features(spectra)
    lengths = np.diff(features.times)
    assert (features.times[0], features.times[-1]) == (0, spectra.duration)
    assert lengths.min() > 0 and lengths.max() < 2
    assert features.chroma.shape == features.mfcc.shape == (len(lengths), 12)
    assert np.isfinite(features.chroma).all() and np.isfinite(features.mfcc).all()


def test_chroma_names_the_note_of_each_beat():
    time = np.arange(10 * RATE) / RATE
    features = beat_features(compute_spectra([np.sin(2 * np.pi * np.where(time < 5, 440, 659.26) * time)]))
    notes = features.chroma.argmax(1)
    assert set(notes[features.times[1:] < 5]) == {0} and set(notes[features.times[:-1] > 5]) == {7}
