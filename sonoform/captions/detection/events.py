"""From the decoder's candidates to the events that users see, with calibrated confidences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonoform.captions import UNKNOWN
from sonoform.captions.detection.decoding import RUNNERS_UP, Candidate, runs
from sonoform.captions.detection.postprocessing import SECOND, is_faint, stands_out, without_room_tone
from sonoform.captions.network import FRAME_SECONDS
from sonoform.results import Event, RunnerUp

UNKNOWN_PAUSE = 0.8  # seconds over which two unknown sounds are one
CLEAR_ONSET = 0.3  # the probability of an onset that makes an unknown sound inside a named one an event
NEARBY = 5 * SECOND  # frames on either side against which the prominence of an unknown sound is judged
SAME_ONSET = 2  # frames within which two sounds start together


@dataclass(frozen=True)
class Calibration:
    """How a candidate's scores become the probability that its name is right.

    Attributes:
        weights: Of a logistic regression on `confidence_features`. The default gives the network's own
            probability.
        threshold: The confidence under which a sound is unknown.
        prominence: An unknown sound is an event only if it comes within so many dB of the loudest frame
            near it, and no named sound covers it. With None, its own onset is also enough.
        faint_threshold: The confidence under which a faint sound is dropped. With 0, a faint background
            is dropped whatever its confidence, and any other faint sound is kept.
    """

    weights: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0, 0.0)
    threshold: float = 0.2
    prominence: float | None = None
    faint_threshold: float = 0.0

    def confidence(self, candidate: Candidate) -> float:
        """The probability that the name of `candidate` is right."""
        return 1 / (1 + math.exp(-float(np.dot(self.weights, confidence_features(candidate)))))


def confidence_features(candidate: Candidate) -> list[float]:
    """The inputs of the logistic regression for a `candidate`'s confidence, after a constant.

    Its own logit and its rivals', its log length, and how far it coincides with another sound: two names
    with the same times are mostly two guesses at one sound.
    """
    seconds = min(candidate.frames * FRAME_SECONDS, 8.0)
    return [1.0, candidate.logit, candidate.rival, math.log(seconds), candidate.overlap]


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
    is_named_onset = np.zeros(len(levels), bool)
    for candidate in without_room_tone(candidates, levels, keep_faint=calibration.faint_threshold > 0):
        confidence = calibration.confidence(candidate)
        if confidence < calibration.faint_threshold and is_faint(candidate, levels):
            continue
        if labels[candidate.label] == UNKNOWN:  # surely none of the classes that the model names
            unsure.append((candidate, max(confidence, 1 - confidence)))
        elif confidence >= calibration.threshold:
            named.append(_event(candidate, labels[candidate.label], confidence, labels))
            is_named[candidate.start : candidate.end] = True
            is_named_onset[max(candidate.start - SAME_ONSET, 0) : candidate.start + SAME_ONSET + 1] = True
        else:
            unsure.append((candidate, 1 - confidence))

    unknown = []
    is_covered = is_named.copy()
    for candidate, confidence in unsure:
        # An unsure candidate that only duplicates a named one is dropped.
        has_own_onset = candidate.onset >= CLEAR_ONSET and not is_named_onset[candidate.start]
        is_uncovered = is_named[candidate.start : candidate.end].mean() < 0.5
        if calibration.prominence is None or labels[candidate.label] == UNKNOWN:
            is_event = has_own_onset or is_uncovered
        else:
            is_event = is_uncovered and _depth(candidate, levels) <= calibration.prominence
        if is_event:
            unknown.append(_event(candidate, UNKNOWN, confidence, labels))
            is_covered[candidate.start : candidate.end] = True
    for start, end in runs(stands_out(levels) & ~is_covered):
        if end - start >= SECOND:
            unknown.append(Event(start * FRAME_SECONDS, end * FRAME_SECONDS, UNKNOWN, 1.0))
    return sorted([*named, *_join_unknowns(unknown)], key=lambda event: (event.start, -event.end))


def _depth(candidate: Candidate, levels: np.ndarray) -> float:
    """How many dB the loudest frame of a `candidate` is under the loudest frame near it."""
    nearby = levels[max(candidate.start - NEARBY, 0) : candidate.end + NEARBY]
    return float(nearby.max() - levels[candidate.start : candidate.end].max())


def _event(candidate: Candidate, label: str, confidence: float, labels: Sequence[str]) -> Event:
    start = candidate.start * FRAME_SECONDS
    end = candidate.end * FRAME_SECONDS
    own = (candidate.label, 1 / (1 + math.exp(-candidate.logit)))  # the best guess at an unknown sound
    others = sorted([own, *candidate.runners_up], key=lambda pair: -pair[1])
    runners_up = [
        RunnerUp(labels[index], chance) for index, chance in others if labels[index] not in (label, UNKNOWN)
    ]
    return Event(start, end, label, confidence, candidate.direction, tuple(runners_up[:RUNNERS_UP]))


def _join_unknowns(events: list[Event]) -> list[Event]:
    joined: list[Event] = []
    for event in sorted(events, key=lambda event: event.start):
        if joined and event.start - joined[-1].end <= UNKNOWN_PAUSE:
            longer = max(joined[-1], event, key=lambda part: part.end - part.start)
            joined[-1] = replace(longer, start=joined[-1].start, end=max(joined[-1].end, event.end))
        else:
            joined.append(event)
    return joined
