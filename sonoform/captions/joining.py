"""Joining the decoder's candidates over a whole recording: a bout of barks is one event, and so is a bed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sonoform.captions.decoding import Candidate
from sonoform.captions.network import FRAME_SECONDS

SECOND = round(1 / FRAME_SECONDS)  # frames
SAME_SOURCE = 25.0  # degrees; the same sound from further apart is two events
LONG_BED = 6 * SECOND  # frames; such a sound goes on after another has hidden it
SHORTEST_STEADY = SECOND  # frames; a shorter sound is never carried on by its level alone
LONGEST_DOUBT = 30 * SECOND  # frames over which one may be
DIP = 4.0  # dB by which the level may fall meanwhile


def join_repeats(
    candidates: Sequence[Candidate], levels: np.ndarray, longest_pause: float
) -> list[Candidate]:
    """Join like sounds that have only a short pause between them, or no pause that the level shows.

    Steady rain is much like room tone, and the network may doubt for a while that it is there. If the level
    holds, it has not stopped. The same goes for a doubt at either end of the recording.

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
        if place is not None and _goes_on(joined[place], candidate, joined[-1], levels, longest_pause):
            joined[place] = joined[place].joined(candidate)
        else:
            latest[candidate.label] = len(joined)
            joined.append(candidate)
    if not joined:
        return joined

    first = joined[0]
    if first.start < first.frames and _holds(levels, first, 0, first.start):
        joined[0] = replace(first, start=0)
    place = max(range(len(joined)), key=lambda place: joined[place].end)
    last = joined[place]
    if len(levels) - last.end < last.frames and _holds(levels, last, last.end, len(levels)):
        joined[place] = replace(last, end=len(levels))
    return joined


def _goes_on(
    earlier: Candidate, later: Candidate, newest: Candidate, levels: np.ndarray, longest_pause: float
) -> bool:
    """Whether `later` is more of `earlier`. `newest` is the last sound of any class to have started."""
    if later.start <= earlier.end:  # only the decoder's stretches have cut it
        return True
    if _degrees_apart(earlier, later) >= SAME_SOURCE:
        return False
    is_brief = (later.start - earlier.end) * FRAME_SECONDS <= longest_pause
    if newest is not earlier and earlier.end - 1 <= newest.start:
        # A bed may be hidden for a moment. Two short sounds around a third are a sequence.
        return is_brief and min(earlier.frames, later.frames) > LONG_BED
    return is_brief or all(_holds(levels, part, earlier.end, later.start) for part in (earlier, later))


def _degrees_apart(one: Candidate, other: Candidate) -> float:
    if one.direction is None or other.direction is None:
        return 0.0
    return abs(one.direction - other.direction)


def _holds(levels: np.ndarray, sound: Candidate, start: int, end: int) -> bool:
    """Whether nearly all of frames `start` to `end - 1` are about as loud as `sound`."""
    if sound.frames < SHORTEST_STEADY or not 0 < end - start <= LONGEST_DOUBT:
        return False
    return bool(np.percentile(levels[start:end], 20) > np.median(levels[sound.start : sound.end]) - DIP)
