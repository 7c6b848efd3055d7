"""From the decoder's candidates to the events that users see, with honest confidences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonoform.captions.decoding import Candidate, runs
from sonoform.captions.joining import SECOND
from sonoform.captions.network import FRAME_SECONDS
from sonoform.captions.sentences import UNKNOWN
from sonoform.results import Event

UNKNOWN_PAUSE = 0.8  # seconds over which two unknown sounds are one
CLEAR_ONSET = 0.3  # the probability of an onset that makes an unknown sound inside a named one worth telling
SILENT = -130.0  # dBFS
FAINT = 55.0  # dB under a recording's loudest frame; anything fainter is dither, or a codec's noise
LOUD = -50.0  # dBFS above which a noise that comes or goes is an event
NEAR_LOUDEST = 10.0  # dB under its recording's loudest frame that such a noise may be
OVER_QUIETEST = 25.0  # and that it must be over the quietest half second
FLAT = 1.0  # dB; an unknown sound that stays this near its recording's quietest for seconds is hum


@dataclass(frozen=True)
class Calibration:
    """How a candidate's scores become the probability that its name is right.

    Attributes:
        weights: Of a logistic regression on `cues`. The default passes on the network's own probability.
        threshold: The confidence under which a sound is unknown.
    """

    weights: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0, 0.0)
    threshold: float = 0.2

    def confidence(self, candidate: Candidate) -> float:
        """The probability that the name of `candidate` is right."""
        return 1 / (1 + math.exp(-float(np.dot(self.weights, cues(candidate)))))


def cues(candidate: Candidate) -> list[float]:
    """What tells a right name from a wrong one for a `candidate`, after a constant.

    Its own logit and its rivals', its log length, and how far it coincides with another sound: two names
    with the same times are mostly two guesses at one sound.
    """
    seconds = min(candidate.frames * FRAME_SECONDS, 8.0)
    return [1.0, candidate.logit, candidate.rival, math.log(seconds), candidate.twin]


def name_events(
    candidates: Sequence[Candidate], levels: np.ndarray, labels: Sequence[str], calibration: Calibration
) -> list[Event]:
    """Name the candidates that are sure enough, and call the others unknown.

    Args:
        candidates: In order of onset.
        levels: (T,) the level of each frame of the recording, in dBFS.
        labels: The names of the classes.
        calibration: What gives the confidences.

    Returns:
        Events in order of onset. An unknown one's confidence is that its best name would be wrong.
    """
    named = []
    unsure = []
    is_named = np.zeros(len(levels), bool)
    floor = max(SILENT, levels.max(initial=SILENT) - FAINT)
    for candidate in candidates:
        if levels[candidate.start : candidate.end].max() < floor:
            continue
        confidence = calibration.confidence(candidate)
        if labels[candidate.label] == UNKNOWN:  # surely none of the classes that are told
            unsure.append((candidate, max(confidence, 1 - confidence)))
        elif confidence >= calibration.threshold:
            named.append(_event(candidate, labels[candidate.label], confidence))
            is_named[candidate.start : candidate.end] = True
        else:
            unsure.append((candidate, 1 - confidence))

    quietest = _quietest(levels)
    unknown = []
    is_told = is_named.copy()
    for candidate, confidence in unsure:
        if _is_hum(levels[candidate.start : candidate.end], quietest):
            continue
        # A doubtful second opinion of a named sound is no event.
        if candidate.onset >= CLEAR_ONSET or is_named[candidate.start : candidate.end].mean() < 0.5:
            unknown.append(_event(candidate, UNKNOWN, confidence))
            is_told[candidate.start : candidate.end] = True
    for start, end in runs(_stands_out(levels, quietest) & ~is_told):
        if end - start >= SECOND:
            unknown.append(Event(start * FRAME_SECONDS, end * FRAME_SECONDS, UNKNOWN, 1.0))
    return sorted([*named, *_join_unknowns(unknown)], key=lambda event: (event.start, -event.end))


def _event(candidate: Candidate, label: str, confidence: float) -> Event:
    start = candidate.start * FRAME_SECONDS
    end = candidate.end * FRAME_SECONDS
    return Event(start, end, label, confidence, candidate.direction)


def _is_hum(levels: np.ndarray, quietest: float) -> bool:
    """Whether a sound's (T,) `levels` stay at its recording's `quietest`, but for what happens over it."""
    return len(levels) >= 3 * SECOND and bool(np.percentile(levels, 70) < quietest + FLAT)


def _quietest(levels: np.ndarray) -> float:
    """The level of the quietest half second among (T,) `levels`. With fewer frames, there is no quiet."""
    if len(levels) < SECOND:
        return np.inf
    return float(np.lib.stride_tricks.sliding_window_view(levels, SECOND // 2).max(1).min())


def _stands_out(levels: np.ndarray, quietest: float) -> np.ndarray:
    """(T,) the frames that are loud in a recording which is not loud throughout.

    The network takes steady noise for room tone. Noise that is switched on or off is something happening.
    """
    return levels > max(LOUD, levels.max(initial=SILENT) - NEAR_LOUDEST, quietest + OVER_QUIETEST)


def _join_unknowns(events: list[Event]) -> list[Event]:
    joined: list[Event] = []
    for event in sorted(events, key=lambda event: event.start):
        if joined and event.start - joined[-1].end <= UNKNOWN_PAUSE:
            longer = max(joined[-1], event, key=lambda part: part.end - part.start)
            joined[-1] = replace(longer, start=joined[-1].start, end=max(joined[-1].end, event.end))
        else:
            joined.append(event)
    return joined
