"""What a recording's levels say of what is an event. The network cannot, as it hears every level alike."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.captions.decoding import Candidate
from sonoform.captions.joining import SECOND

SILENT = -130.0  # dBFS
FAINT = 55.0  # dB under a recording's loudest frame; anything fainter is dither, or a codec's noise
LOUD = -50.0  # dBFS, which a room's own sound stays under
UNDER_THE_REST = 15.0  # dB by which it is under what happens in the room
SHORTEST = 3 * SECOND  # frames; nothing shorter is taken for room tone or hum
HIGHEST_HUM = 400.0  # Hz; a constant sound above this is a siren or a beep
FLAT = 0.3  # dB within which the level of hum stays
NEAR_LOUDEST = 10.0  # dB under the loudest frame, down to which a noise that comes or goes is an event
OVER_QUIETEST = 25.0  # dB by which it must be over the quietest half second


def without_room_tone(candidates: Sequence[Candidate], levels: np.ndarray) -> list[Candidate]:
    """Drop what is heard in silence, hum, and a faint bed under other sounds, whatever they are called.

    Args:
        candidates: All that were found in a recording.
        levels: (T,) the level of each of its frames, in dBFS.
    """
    sounds = np.zeros(len(levels), int)
    for candidate in candidates:
        sounds[candidate.start : candidate.end] += 1
    floor = max(SILENT, levels.max(initial=SILENT) - FAINT)
    quietest = _quietest(levels)

    kept = []
    for candidate in candidates:
        during = levels[candidate.start : candidate.end]
        alone = during[sounds[candidate.start : candidate.end] == 1]
        is_hum = candidate.hertz < HIGHEST_HUM and _is_constant(alone, quietest)
        if during.max() >= floor and not is_hum and not _is_faint_bed(during, alone):
            kept.append(candidate)
    return kept


def _is_constant(alone: np.ndarray, quietest: float) -> bool:
    """Whether a sound's levels, where it is `alone`, never move and are as quiet as its recording gets."""
    if len(alone) < SHORTEST:
        return False
    low, high = np.percentile(alone, [10, 70])
    return bool(high - low < FLAT and high < quietest + FLAT)


def _is_faint_bed(during: np.ndarray, alone: np.ndarray) -> bool:
    """Whether a sound has others in it, and is faint where it is `alone`, as a room's rumble is."""
    if len(during) < SHORTEST or not SECOND <= len(alone) < len(during):
        return False
    return bool(np.percentile(alone, 80) < min(LOUD, during.max() - UNDER_THE_REST))


def stands_out(levels: np.ndarray) -> np.ndarray:
    """(T,) which of (T,) `levels`, in dBFS, are loud in a recording that is not loud throughout.

    The network takes steady noise for room tone. Noise that is switched on or off is something happening.
    """
    return levels > max(LOUD, levels.max(initial=SILENT) - NEAR_LOUDEST, _quietest(levels) + OVER_QUIETEST)


def _quietest(levels: np.ndarray) -> float:
    """The level of the quietest half second. A recording of under a second has none."""
    if len(levels) < SECOND:
        return np.inf
    return float(sliding_window_view(levels, SECOND // 2).max(1).min())
