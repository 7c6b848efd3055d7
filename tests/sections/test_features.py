"""Song features, and the operations on sequences of frames."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter
from scipy.special import expit

from sonoform.sections.features import form, frames
from sonoform.sections.features.frames import neighbourhoods, sigmoid
from sonoform.sections.features.spectra import RATE, compute_spectra
from sonoform.sections.sliding_window import sliding_window


@pytest.mark.parametrize("part", [1, 7, 55])
def test_features_do_not_depend_on_the_size_of_a_part(part, monkeypatch):
    spectra = compute_spectra([np.random.default_rng(0).normal(size=11 * RATE).astype(np.float32)])
    voice = np.zeros(frames.frame_count(spectra.duration))
    whole = form.form_features(spectra, voice)
    monkeypatch.setattr(frames, "PART", part)
    monkeypatch.setattr(form, "PART", part)
    monkeypatch.setattr(form, "TIMBRE_CHUNK", part)
    np.testing.assert_allclose(form.form_features(spectra, voice), whole, atol=1e-4)


def test_spans_past_the_end_are_empty_in_any_part(monkeypatch):
    monkeypatch.setattr(frames, "PART", 1)
    averages = frames.average_frames(np.array([[2.0], [4.0]]), np.array([-1, 0, 1.5, 2, 3, 4]))
    assert averages.ravel() == pytest.approx([0, 8 / 3, 4, 0, 0])


@given(st.lists(st.floats(-1000, 1000), min_size=7, max_size=40), st.sampled_from([1, 3, 13]))
def test_sigmoid_and_median_filter_equal_scipy(values, span):
    values = np.array(values)
    np.testing.assert_allclose(sigmoid(values), expit(values), atol=1e-12)
    np.testing.assert_array_equal(
        np.median(neighbourhoods(values, span), axis=1), median_filter(values, span)
    )


@given(st.integers(1, 90), st.integers(1, 12), st.integers(1, 4))
def test_a_sliding_window_equals_one_pass_if_its_context_covers_the_receptive_field(count, window, stride):
    def predict(chunk):
        steps = chunk.reshape(-1, stride).sum(1)
        return chunk, np.convolve(steps, [1, 2, 3, 4, 5])[2:-2]

    values = np.random.default_rng(count).normal(size=(count, 1))
    whole = predict(np.pad(values, ((0, -count % stride), (0, 0)), "edge"))
    for found, expected in zip(sliding_window(predict, values, window, 2, stride), whole, strict=True):
        np.testing.assert_allclose(found, expected)
