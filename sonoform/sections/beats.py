"""Beats from the spectra, and the chroma and timbre of each beat."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.inference.kernels import kernel
from sonoform.inference.semimarkov import markov_chain, viterbi
from sonoform.sections.features import PITCH_CLASSES, average_frames
from sonoform.sections.spectra import MEL_BANDS, MEL_HOP, PITCH_HOP, RATE, Spectra

FRAME_RATE = RATE / MEL_HOP
TEMPI = np.geomspace(55, 200, 96)  # beats a minute
USUAL_TEMPO = 110
TEMPO_SPREAD = 0.8  # octaves
CHANGE_COST = 50  # of a change of tempo, for each octave
MOST_CHANGE_COST = 8
WINDOW = 512  # frames in which one tempo is measured
WINDOW_HOP = 128
TIGHTNESS = 200.0  # the cost of leaving the tempo, against onsets of unit variance
FLOOR = -9.0  # log power below which a band counts as silent
LOCAL_REACH = 25  # frames on either side, against whose mean an onset counts
CHUNK = 1024  # frames that stay in the CPU's cache
SHORTEST_END = 0.2  # seconds; a shorter stretch before the first beat or after the last joins its neighbour
MFCCS = 12


@dataclass(frozen=True)
class BeatFeatures:
    """Beat i lasts from times[i] to times[i + 1]. Together the beats cover the recording."""

    times: np.ndarray  # (beats + 1,) seconds
    chroma: np.ndarray  # (beats, 12) from A
    mfcc: np.ndarray  # (beats, 12)


def track_beats(spectra: Spectra) -> np.ndarray:
    """Find the beats by dynamic programming (Ellis 2007), around a tempo that may change.

    Args:
        spectra: One recording's spectrograms.

    Returns:
        (beats,) seconds. Where there is no pulse they carry on at the tempo, and so are always a grid.
    """
    onsets = _onset_strength(spectra.mel)
    previous = np.empty(len(onsets), np.int64)
    frames = [_link_beats(onsets.copy(), _beat_periods(onsets), previous)]
    while previous[frames[-1]] >= 0:
        frames.append(previous[frames[-1]])
    return np.array(frames[::-1]) / FRAME_RATE


def beat_features(spectra: Spectra) -> BeatFeatures:
    """Average chroma and MFCCs over each beat.

    Args:
        spectra: One recording's spectrograms.

    Returns:
        The beats and their features. There is always at least one.
    """
    beats = track_beats(spectra)
    inner = beats[(beats > SHORTEST_END) & (beats < spectra.duration - SHORTEST_END)]
    times = np.r_[0, inner, spectra.duration]

    pitch = np.log1p(_per_beat(spectra.pitch, times * RATE / PITCH_HOP))
    chroma = pitch.reshape(len(pitch), -1, PITCH_CLASSES).sum(1)
    chroma /= np.linalg.norm(chroma, axis=1, keepdims=True) + 0.1

    cosines = np.cos(np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(MFCCS)) * np.pi / MEL_BANDS)
    cepstra = np.maximum(spectra.mel, FLOOR) @ (cosines / MEL_BANDS).astype(np.float32)
    return BeatFeatures(times, chroma, _per_beat(cepstra, times * FRAME_RATE))


def _per_beat(frames: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of the frames that are centred inside each beat, whose `edges` are in frames."""
    whole_frames = np.append(np.ceil(edges[:-1]), len(frames))
    return average_frames(frames, whole_frames).astype(float)


def _onset_strength(mel: np.ndarray) -> np.ndarray:
    """The rise in log power at each frame, less its local mean, with unit variance."""
    # Low bands count for more: drums and bass mark the beat, and cymbals often fall between.
    weights = (1 / (np.arange(MEL_BANDS) + 8)).astype(np.float32)
    flux = np.zeros(len(mel))
    for start in range(0, len(mel), CHUNK):
        end = start + CHUNK + 1
        rise = np.diff(np.maximum(mel[start:end], FLOOR), axis=0)
        flux[start + 1 : end] = np.maximum(rise, 0) @ weights
    span = 2 * LOCAL_REACH + 1
    flux -= np.convolve(flux, np.full(span, 1 / span))[LOCAL_REACH:-LOCAL_REACH]
    return flux / (flux.std() + 1e-3)


def _beat_periods(onsets: np.ndarray) -> np.ndarray:
    """The beat's length in frames, at each frame: the best path through windowed autocorrelations."""
    windows = sliding_window_view(np.pad(onsets, WINDOW // 2), WINDOW)[::WINDOW_HOP] * np.hanning(WINDOW)
    # Twice the resolution, because few periods are a whole number of frames.
    correlation = np.fft.irfft(np.abs(np.fft.rfft(windows, 2 * WINDOW)) ** 2, 4 * WINDOW)
    correlation /= correlation[:, :1] + 1
    periods = 60 * FRAME_RATE / TEMPI
    lags = np.rint(2 * periods[:, None] * [0.5, 1, 2, 4]).astype(int)
    salience = correlation[:, lags].mean(2).clip(0) + 0.01
    octaves = np.log2(TEMPI / USUAL_TEMPO)
    scores = np.log(salience) - 0.5 * (octaves / TEMPO_SPREAD) ** 2

    changes = -np.minimum(CHANGE_COST * np.abs(octaves[:, None] - octaves), MOST_CHANGE_COST)
    free = np.zeros(len(TEMPI))
    path = viterbi(markov_chain(free, changes, free), scores)
    nearest = (np.arange(len(onsets)) + WINDOW_HOP // 2) // WINDOW_HOP
    return periods[[step.cluster for step in path]].take(nearest, mode="clip")


@kernel
def _link_beats(scores: np.ndarray, periods: np.ndarray, previous: np.ndarray) -> int:
    """Add to each onset the best run of beats before it, and note its last. Returns the final beat."""
    last = len(scores) - 1
    for t in range(len(scores)):
        period = periods[t]
        best = 0.0 if t < period else -np.inf  # only the first period may hold the first beat
        previous[t] = -1
        for lag in range(int(0.6 * period), int(1.5 * period)):
            if lag <= t:
                score = scores[t - lag] - TIGHTNESS * ((lag - period) / period) ** 2
                if score > best:
                    best = score
                    previous[t] = t - lag
        scores[t] += best
    for t in range(len(scores)):
        if t + periods[-1] >= len(scores) and scores[t] > scores[last]:
            last = t
    return last
