"""A detector's scores on its evaluation sets. Each takes pairs of true and found events."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sonoform.captions import UNKNOWN
from sonoform.results import Event, Span

ONSET_TOLERANCE = 0.5  # seconds, for a sound whose start a background may hide
TIE_BREAK = 1e-3  # seconds that a confidence of 1 adds to an event's length
BANDS = 5  # of confidence, in the reliability table

Pairs = Sequence[tuple[Sequence[Event], Sequence[Event]]]


def _shared_seconds(one: Span, other: Span) -> float:
    return max(min(one.end, other.end) - max(one.start, other.start), 0.0)


def dominant_label(events: Sequence[Event]) -> str:
    """The label that covers most time in `events`, the more confident at a tie, or else `UNKNOWN`."""
    seconds: dict[str, float] = defaultdict(float)
    for event in events:
        seconds[event.label] += event.end - event.start + TIE_BREAK * event.confidence
    return max(seconds, key=seconds.__getitem__, default=UNKNOWN)


def whole_clip_scores(pairs: Pairs) -> dict[str, float]:
    """The accuracy, the coverage (not `UNKNOWN`) and the precision of the dominant labels in `pairs`."""
    said = np.array([dominant_label(found) for _, found in pairs])
    right = said == np.array([truth[0].label for truth, _ in pairs])
    named = said != UNKNOWN
    return {
        "main_label": float(right.mean()),
        "named": float(named.mean()),
        "right_when_named": float(right.sum() / max(named.sum(), 1)),
    }


def background_scores(pairs: Pairs) -> dict[str, float]:
    """The shares of `pairs` with the sound's onset found, half the background found, and no false class."""
    rows = []
    for (background, sound), found in pairs:
        onsets = [event.start for event in found if event.label == sound.label]
        background_seconds = sum(
            _shared_seconds(event, background) for event in found if event.label == background.label
        )
        rows.append(
            {
                "sound_found": any(abs(onset - sound.start) <= ONSET_TOLERANCE for onset in onsets),
                "bed_named": background_seconds >= (background.end - background.start) / 2,
                "nothing_else": all(
                    event.label in (background.label, sound.label, UNKNOWN) for event in found
                ),
            }
        )
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def is_right(event: Span, truth: Sequence[Span]) -> bool:
    """Whether a found `event` overlaps one of its label in `truth`, for half of the shorter of the two."""
    for true in truth:
        shorter = min(event.end - event.start, true.end - true.start)
        if true.label == event.label and _shared_seconds(event, true) >= shorter / 2:
            return True
    return False


def reliability(pairs: Pairs) -> list[dict[str, float]]:
    """By band of confidence: the named events in `pairs`, their mean confidence, and the share right."""
    named = [(event, truth) for truth, found in pairs for event in found if event.label != UNKNOWN]
    confidences = np.array([event.confidence for event, _ in named])
    right = np.array([is_right(event, truth) for event, truth in named])
    bands = np.minimum(confidences * BANDS, BANDS - 1).astype(int)
    return [
        {
            "events": int(inside.sum()),
            "confidence": float(confidences[inside].mean()),
            "right": float(right[inside].mean()),
        }
        for inside in (bands == band for band in np.unique(bands))
    ]
