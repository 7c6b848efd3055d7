"""Where a sound is in a stereo field, from the differences in level and time between the channels."""

import numpy as np

from sonoform.captions import RATE

EAR_DELAY = 0.00066  # seconds between the channels for a sound at 90 degrees
FRAME = 512  # samples
WINDOW = np.hanning(FRAME).astype(np.float32)
CODEC_ERROR = 1e-3  # the share of its power by which a codec may set two copies of a channel apart
FAINT_CUE = 3.0  # degrees under which a cue is taken to be missing, as the delay is from a mixing desk
WHITENING = 0.7  # 0 is plain cross-correlation, and 1 is GCC-PHAT
TIE_BREAK = 0.02  # the correlation that a delay loses for each unit by which it disagrees with the level
MIN_CORRELATION = 0.5  # under which the delay is ignored
MIN_FOCUS = 0.5  # the share of a sound's power that must come from one place for it to have a direction
TINY = 1e-30

# The delays that are tried, in units of EAR_DELAY, and the phase that each gives to each frequency.
DELAYS = np.linspace(-1.5, 1.5, 601)
STEERING = np.exp(2j * np.pi * EAR_DELAY * DELAYS[:, None] * np.fft.rfftfreq(FRAME, 1 / RATE))


def is_stereo(samples: np.ndarray) -> bool:
    """Whether a recording has directional cues.

    Args:
        samples: (channels, samples).

    Returns:
        True if there are two channels that are more than copies of each other, of either sign.
    """
    if len(samples) < 2:
        return False
    left, right = samples
    total = np.dot(left, left) + np.dot(right, right)
    shared = 2 * np.dot(left, right)
    mid, side = total + shared, total - shared  # the energies of their sum and of their difference
    return bool(min(mid, side) > CODEC_ERROR * max(mid, side))


def direction_of(samples: np.ndarray) -> float:
    """The direction of one sound: the mean of the estimates from the level difference and the delay.

    Args:
        samples: (2, samples) at `RATE`, left and then right.

    Returns:
        Degrees, from -90 (left) to 90 (right).
    """
    left, right = _spectra(samples)
    cross_spectrum = (left * right.conj()).sum(0)

    by_level = _angle_by_level(left, right, cross_spectrum)
    by_delay = _angle_by_delay(cross_spectrum, by_level)
    cues = [cue for cue in np.degrees([by_level, by_delay]) if abs(cue) > FAINT_CUE]
    if not cues:
        return float(np.degrees(by_level))
    return float(np.mean(cues))


def is_diffuse(samples: np.ndarray) -> bool:
    """Whether (2, samples) `samples` come from all around, as rain does, and so have no direction."""
    left, right = _spectra(samples)
    powers = [np.square(np.abs(channel)).sum() for channel in (left, right)]
    shared = np.abs((left * right.conj()).sum(0)).sum()
    return bool(np.hypot(powers[0] - powers[1], 2 * shared) < MIN_FOCUS * sum(powers))


def _spectra(samples: np.ndarray) -> np.ndarray:
    """(2, samples) to (2, frames, frequencies)."""
    padded = np.pad(samples, ((0, 0), (0, -samples.shape[1] % FRAME)))
    return np.fft.rfft(padded.reshape(2, -1, FRAME) * WINDOW)


def _angle_by_level(left: np.ndarray, right: np.ndarray, cross_spectrum: np.ndarray) -> float:
    """Radians, from the channels' principal axis. Noise and echoes, equal in both and unrelated, drop out."""
    excess_on_the_right = np.square(np.abs(right)).sum() - np.square(np.abs(left)).sum()
    return np.arctan2(excess_on_the_right, 2 * np.abs(cross_spectrum).sum())


def _angle_by_delay(cross_spectrum: np.ndarray, by_level: float) -> float:
    """Radians, from the peak of the generalised cross-correlation; 0 if there is no clear peak."""
    # Partial whitening sharpens the peak, without letting bands that hold only noise dominate.
    whitened = cross_spectrum / (np.abs(cross_spectrum) ** WHITENING + TINY)
    correlation = (STEERING @ whitened).real / (np.abs(whitened).sum() + TINY)
    # A tone fits several delays equally well, so the level breaks the tie.
    best = np.argmax(correlation - TIE_BREAK * np.abs(DELAYS - np.sin(by_level)))
    if correlation[best] <= MIN_CORRELATION:
        return 0.0
    return np.arcsin(np.clip(DELAYS[best], -1, 1))
