"""Post-processing of decoded events with the recording's levels, which the network does not see.

Repeats of a sound are merged, and silence, hum and faint room tone are dropped.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.captions.detection.decoding import Candidate
from sonoform.captions.network import FRAME_SECONDS

SECOND = round(1 / FRAME_SECONDS)  # frames
SAME_SOURCE = 25.0  # degrees; the same sound from further apart is two events
LONG_BACKGROUND = 6 * SECOND  # frames; such a sound goes on after another has hidden it
SHORTEST_STEADY = SECOND  # frames; a shorter sound is never extended by its level alone
LONGEST_DROPOUT = 30 * SECOND  # frames over which a longer one may be
DIP = 4.0  # dB by which the level may fall meanwhile


def join_repeats(
    candidates: Sequence[Candidate], levels: np.ndarray, longest_pause: float
) -> list[Candidate]:
    """Join like sounds that have only a short pause between them, or no pause that the level shows.

    Steady rain is much like room tone, and the network may miss it for a while. If the level
    holds, it has not stopped. The same goes for a dropout at either end of the recording.

    Args:
        candidates: In order of onset.
        levels: (T,) the level of each frame of the recording, in dB.
        longest_pause: In seconds.

    Returns:
        Candidates in order of onset.
    """
    joined: list[Candidate] = []
    latest: dict[int, int] = {}  # for each label, the place in `joined` of its last candidate
    for candidate in candidates:
        place = latest.get(candidate.label)
        if place is not None and _continues(joined[place], candidate, joined[-1], levels, longest_pause):
            joined[place] = joined[place].joined(candidate)
        else:
            latest[candidate.label] = len(joined)
            joined.append(candidate)
    if not joined:
        return joined

    first = joined[0]
    if first.start < first.frames and _level_holds(levels, first, 0, first.start):
        joined[0] = replace(first, start=0)
    place = max(range(len(joined)), key=lambda place: joined[place].end)
    last = joined[place]
    if len(levels) - last.end < last.frames and _level_holds(levels, last, last.end, len(levels)):
        joined[place] = replace(last, end=len(levels))
    return joined


def _continues(
    earlier: Candidate, later: Candidate, newest: Candidate, levels: np.ndarray, longest_pause: float
) -> bool:
    """Whether `later` continues `earlier`. `newest` is the last sound of any class to have started."""
    if later.start <= earlier.end:  # only the decoder's chunks have cut it
        return True
    if _degrees_apart(earlier, later) >= SAME_SOURCE:
        return False
    is_brief = (later.start - earlier.end) * FRAME_SECONDS <= longest_pause
    if newest is not earlier and earlier.end - 1 <= newest.start:
        # A background may be hidden for a moment. Two short sounds around a third are a sequence.
        return is_brief and min(earlier.frames, later.frames) > LONG_BACKGROUND
    return is_brief or all(_level_holds(levels, part, earlier.end, later.start) for part in (earlier, later))


def _degrees_apart(one: Candidate, other: Candidate) -> float:
    if one.direction is None or other.direction is None:
        return 0.0
    return abs(one.direction - other.direction)


def _level_holds(levels: np.ndarray, sound: Candidate, start: int, end: int) -> bool:
    """Whether nearly all of frames `start` to `end - 1` are about as loud as `sound`."""
    if sound.frames < SHORTEST_STEADY or not 0 < end - start <= LONGEST_DROPOUT:
        return False
    return bool(np.percentile(levels[start:end], 20) > np.median(levels[sound.start : sound.end]) - DIP)


SILENT = -130.0  # dBFS
FAINT = 55.0  # dB under a recording's loudest frame; anything fainter is dither, or a codec's noise
LOUD = -50.0  # dBFS, which room tone stays under
QUIET = -45.0  # dBFS, which it stays under for most of the time even with people in the room
ROOM_TONE_MARGIN = 15.0  # dB by which it is under the events in the room
AUDIBLE_RISE = 1.0  # dB by which a brief sound raises the level
SHORTEST = 3 * SECOND  # frames; nothing shorter is taken for room tone or hum
HIGHEST_HUM = 400.0  # Hz; a constant sound above this is a siren or a beep
FLAT = 0.3  # dB within which the level of hum stays
NEAR_LOUDEST = 10.0  # dB under the loudest frame, down to which a noise that comes or goes is an event
OVER_QUIETEST = 25.0  # dB by which it must be over the quietest half second


def without_room_tone(
    candidates: Sequence[Candidate], levels: np.ndarray, keep_faint: bool = False
) -> list[Candidate]:
    """Drop candidates in silence, hum, and a faint background under other sounds, whatever their class.

    Args:
        candidates: All that were found in a recording.
        levels: (T,) the level of each of its frames, in dBFS.
        keep_faint: Keep faint backgrounds, for a caller that judges them by their confidence.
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
        is_too_faint = during.max() < floor or (not keep_faint and _is_faint_background(during, alone))
        if not is_hum and not is_too_faint:
            kept.append(candidate)
    return kept


def _is_constant(alone: np.ndarray, quietest: float) -> bool:
    """Whether a sound's levels, where it is `alone`, never move and are as quiet as its recording gets."""
    if len(alone) < SHORTEST:
        return False
    low, high = np.percentile(alone, [10, 70])
    return bool(high - low < FLAT and high < quietest + FLAT)


def _is_faint_background(during: np.ndarray, alone: np.ndarray) -> bool:
    """Whether a sound has others in it, and is faint where it is `alone`, as a room's rumble is."""
    if len(during) < SHORTEST or not SECOND <= len(alone) < len(during):
        return False
    return bool(np.percentile(alone, 80) < min(LOUD, during.max() - ROOM_TONE_MARGIN))


def is_faint(candidate: Candidate, levels: np.ndarray) -> bool:
    """Whether a `candidate` is mostly as quiet as a room, and far under the louder moments near it.

    So is a brief one that does not raise the level, which is often only the start of steady noise.
    """
    nearby = levels[max(candidate.start - LONGEST_DROPOUT, 0) : candidate.end + LONGEST_DROPOUT]
    during = levels[candidate.start : candidate.end]
    if candidate.frames < min(SECOND, len(levels) - 1) and during.max() < np.median(nearby) + AUDIBLE_RISE:
        return True
    return bool(np.median(during) < min(QUIET, nearby.max() - ROOM_TONE_MARGIN))


def stands_out(levels: np.ndarray) -> np.ndarray:
    """(T,) which of (T,) `levels`, in dBFS, are loud in a recording that is not loud throughout.

    The network takes steady noise for room tone. Noise that starts or stops is an event.
    """
    return levels > max(LOUD, levels.max(initial=SILENT) - NEAR_LOUDEST, _quietest(levels) + OVER_QUIETEST)


def _quietest(levels: np.ndarray) -> float:
    """The level of the quietest half second. A recording of under a second has none."""
    if len(levels) < SECOND:
        return np.inf
    return float(sliding_window_view(levels, SECOND // 2).max(1).min())
