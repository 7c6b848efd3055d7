"""The built-in front ends, "form" (chroma, timbre and singing) and "mel", with a frame every 0.2 s."""

from functools import cache

import numpy as np

from sonoform.sections.features.frames import HOP, PART, average_frames, frame_count, on_grid
from sonoform.sections.features.spectra import (
    BINS_PER_SEMITONE,
    MEL_BANDS,
    MEL_HOP,
    PITCH_HOP,
    PITCHES,
    RATE,
    Spectra,
)

PITCH_CLASSES = 12  # from A
REGISTERS = 2  # bass, then treble
LEVEL_BANDS = 32
ONSET_BANDS = 8

# Columns of the "form" front end. What a data set lacks is zero.
CHROMA = slice(0, REGISTERS * PITCH_CLASSES)
TIMBRE = slice(CHROMA.stop, CHROMA.stop + LEVEL_BANDS + ONSET_BANDS)  # levels, then onset strengths
VOICE = TIMBRE.stop  # from -1 (nobody sings) to 1
FORM_COLUMNS = VOICE + 1

LEVEL_FLOOR = -11.5  # 50 dB below the mean; it hides what codecs and dither do to nearly empty bands
MEL_FRAMES = round(HOP * RATE / MEL_HOP)  # in a frame
TIMBRE_CHUNK = 200  # frames, whose mel frames stay in a CPU's cache


# Mauch and Dixon's chroma.
WHITENING_REACH = 9  # thirds of semitones on either side
HARMONICS = 20
HARMONIC_DECAY = 0.7  # from each to the next
REGISTER_SPANS = (37, 84)  # semitones above A0 that the bass and the treble windows cover
NNLS_STEPS = 12


def note_chroma(thirds: np.ndarray) -> np.ndarray:
    """Bass and treble chroma after Mauch and Dixon (2010), which is all that Billboard gives of its songs.

    The spectrum is whitened, then explained as a non-negative sum of notes with their overtones.

    Args:
        thirds: (frames, 3 * PITCHES), as in `Spectra`.

    Returns:
        (frames, 24): twelve pitch classes from A in the bass, then twelve in the treble.
    """
    return np.vstack([_chroma_of_part(thirds[start : start + PART]) for start in range(0, len(thirds), PART)])


def _chroma_of_part(thirds: np.ndarray) -> np.ndarray:
    smoothing = _smoothing()
    peaks = thirds - thirds @ smoothing
    local_deviation = np.sqrt(np.square(peaks) @ smoothing)
    whitened = np.maximum(peaks, 0) / (local_deviation + 1e-4)

    # Non-negative least squares, by projected gradient descent on all frames at once.
    templates = _note_templates()
    correlations = whitened @ templates
    gram = templates.T @ templates
    step = 1.5 / gram.sum(0).max()
    notes = correlations / 4
    for _ in range(NNLS_STEPS):
        notes = np.maximum(notes + step * (correlations - notes @ gram), 0)
    return notes @ _folding()


@cache
def _smoothing() -> np.ndarray:
    """(thirds, thirds): a running mean over frequency, under a Hamming window."""
    thirds = np.arange(BINS_PER_SEMITONE * PITCHES)
    distance = thirds[:, None] - thirds
    hamming = 0.54 + 0.46 * np.cos(np.pi * distance / WHITENING_REACH)
    weights = np.where(abs(distance) <= WHITENING_REACH, hamming, 0)
    return (weights / weights.sum(0)).astype(np.float32)


@cache
def _note_templates() -> np.ndarray:
    """(thirds, PITCHES): the spectrum of each note, with a peak one semitone wide at each harmonic."""
    harmonics = np.arange(1, HARMONICS + 1)
    fundamentals = BINS_PER_SEMITONE * np.arange(PITCHES) + 1
    centres = fundamentals[:, None] + 12 * BINS_PER_SEMITONE * np.log2(harmonics)
    distance = np.arange(BINS_PER_SEMITONE * PITCHES)[:, None, None] - centres
    bumps = np.cos(np.pi * distance / BINS_PER_SEMITONE) ** 2
    peaks = np.where(abs(distance) < BINS_PER_SEMITONE / 2, bumps, 0)
    return (peaks @ HARMONIC_DECAY ** (harmonics - 1)).astype(np.float32)


@cache
def _folding() -> np.ndarray:
    """(PITCHES, 24): each note's weight in its pitch class, under a Hann window for each register."""
    notes = np.arange(PITCHES)
    above_a0 = notes + 12.5  # to the middle of each semitone
    pitch_classes = np.eye(PITCH_CLASSES)[notes % PITCH_CLASSES]
    registers = []
    for span in REGISTER_SPANS:
        window = np.sin(np.pi * np.minimum(above_a0 / span, 1)) ** 2
        registers.append(window[:, None] * pitch_classes)
    return np.hstack(registers).astype(np.float32)


def _summing(columns: int, groups: int) -> np.ndarray:
    """(columns, groups): sums neighbouring columns, far faster than a sum over a short axis does."""
    return np.repeat(np.eye(groups, dtype=np.float32), columns // groups, axis=0)


def _timbre(mel: np.ndarray, start: int, end: int) -> np.ndarray:
    """The levels of `LEVEL_BANDS` bands and the rises of `ONSET_BANDS`, in frames `start` to `end - 1`."""
    averaging = _summing(MEL_BANDS, LEVEL_BANDS) / (MEL_BANDS // LEVEL_BANDS)
    # A frame reaches from the middle of one mel frame to that of another. Rises also need the one before.
    rows = np.arange(start * MEL_FRAMES - 1, min(end * MEL_FRAMES + 1, len(mel)))
    levels = np.maximum(mel.take(rows, axis=0, mode="clip"), LEVEL_FLOOR) @ averaging
    rises = np.maximum(np.diff(levels, axis=0), 0) @ _summing(LEVEL_BANDS, ONSET_BANDS)
    return average_frames(np.hstack([levels[1:], rises]), np.arange(end - start + 1) * MEL_FRAMES + 0.5)


def form_features(spectra: Spectra, voice: np.ndarray) -> np.ndarray:
    """The "form" front end: chroma, timbre and singing.

    Args:
        spectra: One recording's spectrograms.
        voice: (frames or more,) a voice detector's probability of singing.

    Returns:
        (frames, FORM_COLUMNS), with the columns `CHROMA`, `TIMBRE` and `VOICE`.
    """
    frames = np.empty((frame_count(spectra.duration), FORM_COLUMNS), np.float32)
    frames[:, CHROMA] = on_grid(note_chroma(spectra.thirds), PITCH_HOP / RATE, spectra.duration)
    for start in range(0, len(frames), TIMBRE_CHUNK):
        end = min(start + TIMBRE_CHUNK, len(frames))
        frames[start:end, TIMBRE] = _timbre(spectra.mel, start, end)
    frames[:, VOICE] = 2 * voice[: len(frames)] - 1
    return frames


def mel_features(spectra: Spectra) -> np.ndarray:
    """The "mel" front end, which the published labeler reads.

    Args:
        spectra: One recording's spectrograms.

    Returns:
        (frames, MEL_BANDS): the natural log of power, relative to the song's mean.
    """
    return on_grid(spectra.mel, MEL_HOP / RATE, spectra.duration)
